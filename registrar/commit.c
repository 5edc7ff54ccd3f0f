/* From a builder to a record in the registry. Only the last step needs the lock. */
#include "registrar/builder.h"
#include "registrar/core/registry.h"
#include "registrar/core/shared.h"
#include "registrar/entry.h"

#include <stdlib.h>

enum { STACK_WORKSPACE = 2048 };

_Static_assert(offsetof(struct jsym_line, offset) == 0 && offsetof(struct jsym_rule, offset) == 0,
               "rows are sorted by their first four bytes");

/* A radix sort by offset: linear, and stable, so that the later of two calls stays later. */
static bool sort_rows(struct jsym_array *rows, size_t row_size)
{
    uint8_t *scratch = malloc(rows->count * row_size);
    uint8_t *from = rows->items;
    uint8_t *to = scratch;

    if (!scratch)
        return false;
    for (size_t digit = 0; digit < sizeof(uint32_t); digit++) {
        uint32_t next[UINT8_MAX + 2] = {0};
        for (size_t i = 0; i < rows->count; i++)
            next[from[i * row_size + digit] + 1]++;
        for (size_t i = 1; i <= UINT8_MAX; i++)
            next[i] += next[i - 1];
        for (size_t i = 0; i < rows->count; i++)
            memcpy(to + next[from[i * row_size + digit]]++ * row_size, from + i * row_size,
                   row_size);
        uint8_t *sorted = to;
        to = from;
        from = sorted;
    }
    free(scratch);
    return true;
}

static uint8_t *encode_lines(const jitsym_builder *b, uint32_t size, uint8_t *out,
                             bool *has_line_zero)
{
    const struct jsym_line *row = b->lines.items;
    const struct jsym_line *end = row + b->lines.count;
    struct jsym_line state = jsym_first_line_state(b->declared_line);
    const uint8_t *start = out;

    /* GDB steps over a function that has no line at its first instruction. */
    if (b->declared_line && (row == end || row->offset))
        out = jsym_put_line(
            out, &state, &(struct jsym_line){.line = b->declared_line, .file = b->declared_file});
    for (; row < end && row->offset < size; row++) {
        if (row + 1 < end && row[1].offset == row->offset)
            continue;
        *has_line_zero |= !row->line;
        out = jsym_put_line(out, &state, row);
    }
    if (out != start)
        return jsym_put_line_end(out, &state, size);
    *out++ = 0;
    return out;
}

static size_t lines_bound(const jitsym_builder *b)
{
    return (b->lines.count + (size_t)1) * JSYM_MAX_LINE_ROW_BYTES + JSYM_MAX_LINE_END_BYTES;
}

/* The most that the file ids, gaps and lines take together. */
static size_t parts_bound(const jitsym_builder *b)
{
    return ((size_t)b->files.count + b->rules.count) * JSYM_MAX_LEB + lines_bound(b);
}

static size_t workspace_bound(const jitsym_builder *b)
{
    return (size_t)b->rules.count * JSYM_MAX_RULE_BYTES + 2 * parts_bound(b) + b->name_length +
           JSYM_MAX_RECORD_OVERHEAD;
}

static struct jsym_cursor span_of(const uint8_t *start, const uint8_t *end)
{
    return (struct jsym_cursor){start, end, false};
}

/* Takes the references to files and shape, and registers the record, which it writes at `out`. */
static jitsym_status share_and_register(const jitsym_builder *b, struct jsym_record *record,
                                        struct jsym_cursor shape, uint8_t *out,
                                        jitsym_function function)
{
    jitsym_status status = JITSYM_OK;
    const uint8_t *ids = out;

    for (uint32_t file = 0; file < b->files.count && !status; file++) {
        size_t size;
        const char *path = jsym_builder_path(b, file, &size);
        uint32_t id = jsym_shared_acquire(JSYM_SHARED_FILE, path, size);
        if (id)
            out = jsym_put_uleb(out, id);
        else
            status = JITSYM_ERROR_NO_MEMORY;
    }
    record->file_ids = span_of(ids, out);
    if (!status && jsym_left(&shape)) {
        record->shape_id = jsym_shared_acquire(JSYM_SHARED_SHAPE, shape.at, jsym_left(&shape));
        if (!record->shape_id)
            status = JITSYM_ERROR_NO_MEMORY;
    }
    if (!status) {
        function.record = out;
        function.record_length = (uint32_t)(jsym_put_record(out, record) - out);
        status = jsym_registry_add(&function);
    }
    if (status)
        jsym_shared_release(record->file_ids, record->shape_id);
    return status;
}

/* The workspace holds, in turn: the shape, the gaps, the lines, the file ids and the record. */
static jitsym_status encode_and_register(const jitsym_builder *b, jitsym_function function,
                                         uint8_t *workspace)
{
    struct jsym_record record = {.name = b->text.items,
                                 .name_length = b->name_length,
                                 .file_count = b->files.count,
                                 .declared_line = b->declared_line,
                                 .declared_file = b->declared_file};
    uint8_t *gaps = workspace + (size_t)b->rules.count * JSYM_MAX_RULE_BYTES;
    struct jsym_rule_writer writer = {workspace, gaps, .cfa_reg = jsym_host_arch->stack_pointer};
    const struct jsym_rule *rules = b->rules.items;

    for (uint32_t i = 0; i < b->rules.count && rules[i].offset < function.size; i++)
        jsym_put_rule(&writer, &rules[i]);
    record.gaps = span_of(gaps, writer.gaps);
    uint8_t *lines_end = encode_lines(b, function.size, writer.gaps, &record.has_line_zero);
    record.lines = span_of(writer.gaps, lines_end);

    jitsym_status status = jsym_enter();
    if (status)
        return status;
    if (!jsym_is_dormant())
        status =
            share_and_register(b, &record, span_of(workspace, writer.shape), lines_end, function);
    return jsym_leave(status);
}

static jitsym_status check_code(const void *code, size_t size)
{
    jitsym_status status = code ? jsym_check_range(code, size) : JITSYM_ERROR_NULL_ADDRESS;
    return !status && size > JITSYM_MAX_CODE_SIZE ? JITSYM_ERROR_CODE_TOO_LARGE : status;
}

static jitsym_status commit_open_builder(jitsym_builder *b, const void *code, size_t size)
{
    uint8_t stack_workspace[STACK_WORKSPACE];

    if (b->highest_line_offset > size || b->highest_rule_offset > size)
        return JITSYM_ERROR_OFFSET_PAST_END;
    if ((b->lines_unsorted && !sort_rows(&b->lines, sizeof(struct jsym_line))) ||
        (b->rules_unsorted && !sort_rows(&b->rules, sizeof(struct jsym_rule))))
        return JITSYM_ERROR_NO_MEMORY;

    size_t bound = workspace_bound(b);
    uint8_t *workspace = bound <= sizeof stack_workspace ? stack_workspace : malloc(bound);
    if (!workspace)
        return JITSYM_ERROR_NO_MEMORY;
    jitsym_status status = encode_and_register(
        b, (jitsym_function){.start = (uintptr_t)code, .size = (uint32_t)size}, workspace);
    if (workspace != stack_workspace)
        free(workspace);
    return status;
}

jitsym_status jitsym_commit(jitsym_builder *b, const void *code, size_t size)
{
    if (!b)
        return JITSYM_ERROR_NO_MEMORY;
    jitsym_status status = b->status ? b->status : check_code(code, size);
    if (!status && !b->closed)
        status = commit_open_builder(b, code, size);
    jitsym_discard(b);
    return status;
}

jitsym_status jitsym_add(const char *name, const void *code, size_t size)
{
    return jitsym_commit(jitsym_begin(name), code, size);
}
