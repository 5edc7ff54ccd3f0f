/* The builder's state: builder.c fills it, and encode.c reads it. */
#ifndef JSYM_BUILDER_H
#define JSYM_BUILDER_H

#include "format/record.h"
#include "format/rules.h"
#include "registrar/api/install.h"

#include <jitsym.h>

/* An array that starts in storage inside the builder, so that most functions cost one malloc. */
struct jsym_array {
    void *items;
    uint32_t count;
    uint32_t capacity;
};

struct jsym_rule_call {
    uint32_t offset;
    uint64_t step;
} __attribute__((packed, aligned(4)));

struct jitsym_builder {
    jitsym_status status;
    /* It takes no more rows: it has failed, or the library is dormant. Its row arrays then look
     * full, so that the usual path need not ask. */
    bool closed;
    uint32_t name_length;
    uint32_t declared_line;
    uint32_t declared_file;
    uint32_t latest_file;
    const char *latest_path; /* NULL while there is no file */
    uint16_t *file_index;    /* a hash table, once there are many files */
    uint32_t flags;          /* of enum jsym_record_flag */
    uint32_t sections_length;
    uint8_t *sections;
    struct jsym_draft *draft; /* scopes and variables, with JSYM_HAS_SCOPES */
    struct jsym_array text;   /* the name, then the paths */
    struct jsym_array files;
    struct jsym_array lines;
    struct jsym_array rules;

    /* In all, the builder stays small enough for glibc's per-thread cache. */
    char first_text[192];
    struct jsym_path first_files[4];
    struct jsym_line first_lines[16];
    struct jsym_rule_call first_rules[32];
};

/* Makes `status` the builder's error. Returns false. The builder must not be closed. */
bool jsym_builder_fail(jitsym_builder *b, jitsym_status status);

/* Checks a source position and makes its file the latest. The builder must not be closed, and has
 * failed if this returns false. */
bool jsym_builder_take_position(jitsym_builder *b, const char *path, uint32_t line);

/* Sorts rows by their first four bytes, stably. Returns false if memory has run out. */
bool jsym_sort_rows(struct jsym_array *rows, size_t row_size);

/* Gives the record an optional section, once for each tag. The builder must not be closed, and
 * has failed if this returns false. */
bool jsym_builder_add_section(jitsym_builder *b, enum jsym_section_tag tag, const void *bytes,
                              size_t length);

/* Adds a rule, or fails the builder if `verdict` is an error. `b` may be NULL or closed. */
void jsym_builder_add_step(jitsym_builder *b, uint32_t offset, uint64_t step,
                           jitsym_status verdict);

/* By offset, and stable. Returns false if memory has run out. */
bool jsym_builder_sort_rules(jitsym_builder *b);

static inline const char *jsym_builder_path(const jitsym_builder *b, uint32_t file, size_t *size)
{
    const struct jsym_path *path = (const struct jsym_path *)b->files.items + file;
    *size = path->size;
    return (const char *)b->text.items + path->offset;
}

#endif
