/* The record: the one immutable description of a function, free of its address. What functions
 * share (source files and rule shapes) it names by id. docs/compact-format.md has the layout. */
#ifndef JSYM_RECORD_H
#define JSYM_RECORD_H

#include "format/lines.h"

/* The number after the name: has_line_zero in bit 0, then the count of files, then the flags. With
 * the flags on top, a plain function spends no byte on them. */
enum { JSYM_FLAGS_SHIFT = 14, JSYM_FILE_COUNT_MASK = (1 << (JSYM_FLAGS_SHIFT - 1)) - 1 };

/* There is room for 16. Readers ignore those that they do not know. */
enum jsym_record_flag {
    JSYM_HAS_SECTIONS = 1 << 0,
    JSYM_HAS_SCOPES = 1 << 1,     /* it has a JSYM_SECTION_VARIABLES */
    JSYM_IS_PIECE = 1 << 2,       /* one of several records of one function */
    JSYM_IS_LATER_PIECE = 1 << 3, /* and not the one with its entry */
    JSYM_HAS_OWN_FDE = 1 << 4,    /* or the JIT may register one: jitsym_omit_from_unwind */
    JSYM_HAS_EXACT_LINES = 1 << 5,
};

/* Added to the name wherever a debugger would take a later piece for the entry. */
#define JSYM_LATER_PIECE_SUFFIX ".cold"

/* An optional section is its tag, its length and its bytes. Readers skip unknown tags. */
enum jsym_section_tag {
    JSYM_SECTION_INLINES = 1,
    JSYM_SECTION_VARIABLES = 2,
    JSYM_SECTION_PERSONALITY = 3,
    JSYM_SECTION_STATEMENTS = 4, /* a line program whose rows can share an offset */
};

struct jsym_personality {
    uint64_t routine, lsda;
};

/* A record taken apart. It points into the record's bytes. */
struct jsym_record {
    const char *name;
    uint32_t name_length;
    uint32_t flags;
    struct jsym_cursor sections; /* empty without JSYM_HAS_SECTIONS */
    uint32_t file_count;
    struct jsym_cursor file_ids; /* one ULEB128 each; a file's *number* is its place here */
    uint32_t declared_line;      /* 0: not given */
    uint32_t declared_file;
    uint32_t shape_id; /* 0: no unwind rules */
    struct jsym_cursor gaps;
    struct jsym_cursor lines; /* a lone zero if there are no rows */
    bool has_line_zero;
};

/* The most that a record takes besides its name, sections, file ids, gaps and lines. */
enum { JSYM_MAX_RECORD_OVERHEAD = 1 + 7 * JSYM_MAX_LEB };

static inline uint8_t *jsym_put_span(uint8_t *out, struct jsym_cursor span)
{
    return jsym_put_bytes(out, span.at, jsym_left(&span));
}

static inline uint8_t *jsym_put_record(uint8_t *out, const struct jsym_record *record)
{
    out = jsym_put_bytes(out, record->name, record->name_length + 1);
    out = jsym_put_uleb(out, record->flags << JSYM_FLAGS_SHIFT | record->file_count << 1 |
                                 record->has_line_zero);
    if (record->flags & JSYM_HAS_SECTIONS) {
        out = jsym_put_uleb(out, jsym_left(&record->sections));
        out = jsym_put_span(out, record->sections);
    }
    out = jsym_put_span(out, record->file_ids);
    out = jsym_put_uleb(out, record->declared_line);
    if (record->declared_line)
        out = jsym_put_uleb(out, record->declared_file);
    out = jsym_put_uleb(out, record->shape_id);
    if (record->shape_id) {
        out = jsym_put_uleb(out, jsym_left(&record->gaps));
        out = jsym_put_span(out, record->gaps);
    }
    return jsym_put_span(out, record->lines);
}

/* `length` may reach past the record's end, and `lines` then does too. Returns false on damage. */
static inline bool jsym_parse_record(const uint8_t *bytes, size_t length,
                                     struct jsym_record *record)
{
    struct jsym_cursor cursor = jsym_cursor_over(bytes, length);

    record->name = jsym_get_string(&cursor);
    record->name_length = (uint32_t)(cursor.at - bytes - 1);
    uint32_t files = jsym_get_uleb(&cursor);
    record->flags = files >> JSYM_FLAGS_SHIFT;
    record->file_count = files >> 1 & JSYM_FILE_COUNT_MASK;
    record->has_line_zero = files & 1;
    record->sections =
        jsym_get_span(&cursor, record->flags & JSYM_HAS_SECTIONS ? jsym_get_uleb(&cursor) : 0);
    const uint8_t *ids = cursor.at;
    for (uint32_t i = 0; i < record->file_count && !cursor.failed; i++)
        jsym_get_uleb(&cursor);
    record->file_ids = jsym_cursor_over(ids, (size_t)(cursor.at - ids));
    record->declared_line = jsym_get_uleb(&cursor);
    record->declared_file = record->declared_line ? jsym_get_uleb(&cursor) : 0;
    record->shape_id = jsym_get_uleb(&cursor);
    record->gaps = jsym_get_span(&cursor, record->shape_id ? jsym_get_uleb(&cursor) : 0);
    record->lines = cursor;
    return !cursor.failed;
}

/* The bytes of the section with this tag; empty if there is none. */
static inline struct jsym_cursor jsym_find_section(struct jsym_cursor sections,
                                                   enum jsym_section_tag tag)
{
    while (jsym_left(&sections)) {
        uint32_t found = jsym_get_uleb(&sections);
        struct jsym_cursor bytes = jsym_get_span(&sections, jsym_get_uleb(&sections));
        if (found == (uint32_t)tag)
            return bytes;
    }
    return sections;
}

/* The state from which a record's line program starts. */
static inline struct jsym_line jsym_first_line_state(uint32_t declared_line)
{
    return (struct jsym_line){.line = declared_line ? declared_line : 1};
}

static inline struct jsym_line_reader jsym_read_lines(const struct jsym_record *record)
{
    return (struct jsym_line_reader){record->lines, jsym_first_line_state(record->declared_line)};
}

/* `ids` must have room for `file_count`. */
static inline void jsym_record_file_ids(const struct jsym_record *record, uint32_t *ids)
{
    struct jsym_cursor cursor = record->file_ids;
    for (uint32_t i = 0; i < record->file_count; i++)
        ids[i] = jsym_get_uleb(&cursor);
}

/* A source file as records share it: the path and a NUL, then its directory and a NUL. */
struct jsym_source_file {
    const char *path;
    const char *directory; /* what a relative path counts from; else, or if unknown, "" */
};

/* Returns false on damage. */
static inline bool jsym_parse_source_file(struct jsym_cursor bytes, struct jsym_source_file *file)
{
    file->path = jsym_get_string(&bytes);
    file->directory = jsym_get_string(&bytes);
    return !bytes.failed;
}

#endif
