/* A jitdump is a header and then records. Lines and unwind data come before the LOAD of their
 * function. registrar/listeners/jitdump_records.c has the layouts as structures. */
#include "command/inference.h"
#include "command/input.h"
#include "command/v8.h"
#include "format/arch.h"

#include <jitsym/eh_frame.h>

enum { LOAD = 0, MOVE = 1, DEBUG_INFO = 2, UNWINDING_INFO = 4 };
enum { HEADER_BYTES = 40, PREFIX_BYTES = 16, TABLE_ALIGNMENT = 8 };

/* What V8 puts in the header's padding. */
#define V8_MARK 0xdeadbeef

/* V8 and LLVM add this to each row's address, as perf wanted before Linux 5.8. */
enum { OLD_PERF_BIAS = 0x40 };

struct row {
    uint64_t offset;
    uint32_t line;
    const char *file;
};

static uint32_t get_u32(struct jsym_cursor *bytes)
{
    return (uint32_t)jsym_get_fixed(bytes, sizeof(uint32_t));
}

static uint64_t get_u64(struct jsym_cursor *bytes)
{
    return jsym_get_fixed(bytes, sizeof(uint64_t));
}

/* Lines ---------------------------------------------------------------------------------------- */

/* `row` holds the one before. */
static bool get_row(struct jsym_cursor *rows, uint64_t start, struct row *row)
{
    row->offset = get_u64(rows) - start;
    row->line = get_u32(rows);
    get_u32(rows); /* the discriminator */
    const char *file = jsym_get_string(rows);
    if (strcmp(file, "\xff") != 0) /* which means "the same again" */
        row->file = file;
    return !rows->failed;
}

static void add_lines(struct input *input, jitsym_builder *b, uint64_t start, uint64_t size)
{
    struct jsym_cursor rows = jsym_cursor_over(input->lines.bytes, input->lines.length);
    struct row row = {.file = ""};
    uint64_t lowest = UINT64_MAX;

    if (get_u64(&rows) != start)
        return;
    uint64_t count = get_u64(&rows);
    struct jsym_cursor ahead = rows;
    for (uint64_t i = 0; i < count && get_row(&ahead, start, &row); i++)
        lowest = row.offset < lowest ? row.offset : lowest;
    if (ahead.failed) {
        input_note_problem(input, "the lines of this function overrun their record");
        return;
    }
    /* LLVM has no mark, but its first row is at the function's start, and none is at the end. */
    bool is_biased =
        input->is_from_v8 ? lowest >= OLD_PERF_BIAS : lowest == OLD_PERF_BIAS && row.offset != size;
    uint64_t base = start + (is_biased ? OLD_PERF_BIAS : 0);

    row.file = "";
    for (uint64_t i = 0; i < count && get_row(&rows, base, &row); i++) {
        const char *file = printable(row.file, strlen(row.file), JITSYM_MAX_FILE_LENGTH);
        if (row.offset < size)
            jitsym_line(b, (uint32_t)row.offset, file,
                        *file && row.line <= JITSYM_MAX_LINE ? row.line : 0, 0);
    }
}

/* Unwinding ------------------------------------------------------------------------------------ */

/* The data is .eh_frame and then .eh_frame_hdr, encoded as if they followed the code. V8 writes
 * such a record even if it has no table. */
static bool add_given_rules(struct input *input, jitsym_builder *b, uint64_t start, uint64_t size)
{
    if (!input->unwinding.length)
        return false;
    struct jsym_cursor body = jsym_cursor_over(input->unwinding.bytes, input->unwinding.length);
    uint64_t total = get_u64(&body);
    uint64_t header = get_u64(&body);
    get_u64(&body); /* how much of it is mapped */
    if (body.failed || total > jsym_left(&body) || header > total) {
        input_note_problem(input, "the unwind data of this function overruns its record");
        return false;
    }
    uint64_t distance = (size + TABLE_ALIGNMENT - 1) / TABLE_ALIGNMENT * TABLE_ALIGNMENT;
    jitsym_eh_frame table = {.struct_size = sizeof table,
                             .bytes = body.at,
                             .length = total - header,
                             .base = (const void *)(start + distance)};
    return jitsym_read_eh_frame(b, &table, (const void *)start, size) == JITSYM_OK;
}

/* Records -------------------------------------------------------------------------------------- */

static void read_load(struct input *input, struct jsym_cursor body)
{
    jsym_get_span(&body, 2 * sizeof(uint32_t) + sizeof(uint64_t)); /* pid, tid and vma */
    uint64_t start = get_u64(&body);
    uint64_t size = get_u64(&body);
    uint64_t index = get_u64(&body);
    const char *name = jsym_get_string(&body);

    if (body.failed || size > jsym_left(&body)) {
        input_note_problem(input, "a function's name or code overruns its record");
        return;
    }
    /* jitsym's own output loads a function at a shadow address first, under the same index. */
    if (index && index == input->latest.index && size == input->latest.size)
        jitsym_remove((const void *)input->latest.start);
    input->latest.index = index;
    input->latest.start = start;
    input->latest.size = size;

    jitsym_builder *b =
        jitsym_begin(*name ? printable(name, strlen(name), JITSYM_MAX_NAME_LENGTH) : "<unnamed>");
    if (input->lines.length)
        add_lines(input, b, start, size);
    if (size && input->machine == jsym_host_arch->elf_machine &&
        !add_given_rules(input, b, start, size) && input->infers_rules) {
        if (v8_kind_of(name) == V8_BASELINE)
            assume_frame_pointer(b, 0);
        else
            infer_rules_or_guess(b, body.end - size, size);
    }
    input_commit(input, b, start, size);
}

static void read_move(struct input *input, struct jsym_cursor body)
{
    jsym_get_span(&body, 2 * sizeof(uint32_t) + sizeof(uint64_t)); /* pid, tid and vma */
    uint64_t from = get_u64(&body);
    uint64_t to = get_u64(&body);

    if (body.failed) {
        input_note_problem(input, "a move overruns its record");
        return;
    }
    jitsym_status status = jitsym_move((const void *)from, (const void *)to);
    if (status && status != JITSYM_ERROR_UNKNOWN_ADDRESS)
        input_note_problem(input, jitsym_strerror(status));
}

static void keep(struct jsym_buffer *kept, struct jsym_cursor body)
{
    jsym_buffer_clear(kept);
    jsym_buffer_put(kept, body.at, jsym_left(&body));
}

/* Other kinds of record are passed over, as perf does. */
static void read_record(struct input *input, uint32_t kind, struct jsym_cursor body)
{
    if (kind == LOAD) {
        read_load(input, body);
        input->lines.length = input->unwinding.length = 0;
    } else if (kind == MOVE) {
        read_move(input, body);
    } else if (kind == DEBUG_INFO) {
        keep(&input->lines, body);
    } else if (kind == UNWINDING_INFO) {
        keep(&input->unwinding, body);
    }
}

/* These two return the size of what is at the cursor, and read it if it is all there. Otherwise
 * they return 0. */

static size_t take_header(struct input *input, struct jsym_cursor bytes)
{
    size_t available = jsym_left(&bytes);

    if (available < HEADER_BYTES)
        return 0;
    get_u32(&bytes); /* the magic */
    uint32_t version = get_u32(&bytes);
    uint32_t size = get_u32(&bytes);
    input->machine = get_u32(&bytes);
    input->is_from_v8 = get_u32(&bytes) == V8_MARK;
    /* The specification's title says 2, for the same layout. */
    if (version != 1 && version != 2)
        input_abandon(input, "the jitdump's version is unknown");
    else if (size < HEADER_BYTES || size > LARGEST_RECORD)
        input_abandon(input, "the header's size is impossible");
    return input->format == JITDUMP && size <= available ? size : 0;
}

static size_t take_record(struct input *input, struct jsym_cursor bytes)
{
    size_t available = jsym_left(&bytes);

    if (available < PREFIX_BYTES)
        return 0;
    uint32_t kind = get_u32(&bytes);
    uint32_t size = get_u32(&bytes);
    get_u64(&bytes); /* the time */
    if (size < PREFIX_BYTES || size > LARGEST_RECORD)
        input_abandon(input, "a record's size is under 16 bytes or over 256 MiB");
    if (input->format != JITDUMP || size > available)
        return 0;
    read_record(input, kind, jsym_get_span(&bytes, size - PREFIX_BYTES));
    return size;
}

void read_jitdump(struct input *input, struct jsym_cursor *bytes)
{
    for (size_t size; (size = (input->position ? take_record : take_header)(input, *bytes));) {
        bytes->at += size;
        input->position += size;
    }
}
