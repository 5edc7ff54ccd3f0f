#include "registrar/builder/encode.h"

#include "registrar/api/entry.h"
#include "registrar/builder/draft.h"
#include "registrar/support/memory.h"

_Static_assert(offsetof(struct jsym_line, offset) == 0 &&
                   offsetof(struct jsym_rule_call, offset) == 0,
               "rows are sorted by their first four bytes");

/* A radix sort by offset: linear, and stable, so that the later of two calls stays later. */
bool jsym_sort_rows(struct jsym_array *rows, size_t row_size)
{
    uint8_t *scratch = jsym_malloc(rows->count * row_size);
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
    jsym_free(scratch);
    return true;
}

bool jsym_builder_sort_rules(jitsym_builder *b)
{
    return jsym_sort_rows(&b->rules, sizeof(struct jsym_rule_call));
}

static struct jsym_cursor span_of(const uint8_t *start, const uint8_t *end)
{
    return (struct jsym_cursor){start, end, false};
}

/* What encoding finds out about the rows. Most come in order, so they are sorted only on demand. */
enum verdict { ROWS_FINE, ROWS_UNSORTED, ROWS_PAST_END };

static enum verdict encode_lines(const jitsym_builder *b, uint32_t size, uint8_t *start,
                                 struct jsym_record *record)
{
    const struct jsym_line *row = b->lines.items;
    const struct jsym_line *end = row + b->lines.count;
    struct jsym_line state = jsym_first_line_state(b->declared_line);
    bool has_line_zero = false;
    uint8_t *out = start;

    /* GDB steps over a function that has no line at its first instruction. */
    if (b->declared_line && (row == end || row->offset))
        out = jsym_put_line(
            out, &state, &(struct jsym_line){.line = b->declared_line, .file = b->declared_file});
    for (; row < end; row++) {
        if (row + 1 < end && row[1].offset <= row->offset) {
            if (row[1].offset < row->offset)
                return ROWS_UNSORTED;
        } else if (row->offset < size) {
            has_line_zero |= !row->line;
            out = jsym_put_line(out, &state, row);
        } else if (row->offset > size) {
            return ROWS_PAST_END;
        }
    }
    if (out == start)
        *out++ = 0;
    else
        out = jsym_put_line_end(out, &state, size);
    record->lines = span_of(start, out);
    record->has_line_zero = has_line_zero;
    return ROWS_FINE;
}

/* Splits the rules into the steps of their shape and their gaps. */
static enum verdict split_rules(const jitsym_builder *b, uint32_t size, struct jsym_cursor *steps,
                                uint8_t *workspace, struct jsym_record *record)
{
    const struct jsym_rule_call *rule = b->rules.items;
    const struct jsym_rule_call *end = rule + b->rules.count;
    uint8_t *step = workspace;
    uint8_t *gaps = workspace + b->rules.count * sizeof rule->step;
    uint8_t *gap = gaps;
    const struct jsym_rule_call *phrase_end = rule;
    uint32_t offset = 0;

    for (; rule < end && rule->offset < size; offset = rule++->offset) {
        uint64_t advance = (uint64_t)rule->offset - offset;
        if (advance > JSYM_MAX_ADVANCE_IN_PHRASE || rule == phrase_end) {
            if (rule->offset < offset)
                return ROWS_UNSORTED;
            gap = jsym_put_uleb(gap, advance);
            advance = JSYM_STARTS_PHRASE;
            phrase_end =
                end - rule > JSYM_MAX_RULES_IN_PHRASE ? rule + JSYM_MAX_RULES_IN_PHRASE : end;
        }
        step = jsym_put_u64(step, rule->step | advance);
    }
    for (; rule < end; rule++)
        if (rule->offset != size)
            return rule->offset < size ? ROWS_UNSORTED : ROWS_PAST_END;
    *steps = span_of(workspace, step);
    record->gaps = span_of(gaps, gap);
    return ROWS_FINE;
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
    return (size_t)b->rules.count * sizeof(uint64_t) + 2 * parts_bound(b) + b->name_length +
           b->sections_length + JSYM_MAX_RECORD_OVERHEAD;
}

/* The workspace holds, in turn: the steps, the gaps, the lines, and room for the installer. */
static jitsym_status encode_rows(jitsym_builder *b, uint8_t *workspace,
                                 struct jsym_encoded *encoded)
{
    struct jsym_record *record = &encoded->record;
    enum verdict verdict;

    while ((verdict = split_rules(b, encoded->size, &encoded->shape, workspace, record)) ==
           ROWS_UNSORTED)
        if (!jsym_builder_sort_rules(b))
            return JITSYM_ERROR_NO_MEMORY;
    if (verdict == ROWS_PAST_END)
        return JITSYM_ERROR_OFFSET_PAST_END;
    uint8_t *lines = workspace + (record->gaps.end - workspace);
    while ((verdict = encode_lines(b, encoded->size, lines, record)) == ROWS_UNSORTED)
        if (!jsym_sort_rows(&b->lines, sizeof(struct jsym_line)))
            return JITSYM_ERROR_NO_MEMORY;
    if (verdict == ROWS_PAST_END)
        return JITSYM_ERROR_OFFSET_PAST_END;
    encoded->room = lines + jsym_left(&record->lines);
    return JITSYM_OK;
}

jitsym_status jsym_check_code(const void *code, size_t size)
{
    jitsym_status status = code ? jsym_check_range(code, size) : JITSYM_ERROR_NULL_ADDRESS;
    return !status && size > JITSYM_MAX_CODE_SIZE ? JITSYM_ERROR_CODE_TOO_LARGE : status;
}

jitsym_status jsym_check_builder(const jitsym_builder *b, const void *code, size_t size)
{
    if (!b)
        return JITSYM_ERROR_NO_MEMORY;
    return b->status ? b->status : jsym_check_code(code, size);
}

jitsym_status jsym_encode(jitsym_builder *b, const void *code, size_t size,
                          uint8_t workspace[JSYM_USUAL_WORKSPACE], struct jsym_encoded *encoded)
{
    jitsym_status status = b->draft ? jsym_encode_scopes(b, (uint32_t)size) : JITSYM_OK;

    encoded->allocation = NULL;
    if (status)
        return status;
    encoded->start = (uintptr_t)code;
    encoded->size = (uint32_t)size;
    encoded->text = b->text.items;
    encoded->paths = b->files.items;
    encoded->record = (struct jsym_record){.name = b->text.items,
                                           .name_length = b->name_length,
                                           .flags = b->flags,
                                           .file_count = b->files.count,
                                           .declared_line = b->declared_line,
                                           .declared_file = b->declared_file};
    if (b->flags & JSYM_HAS_SECTIONS)
        encoded->record.sections = jsym_cursor_over(b->sections, b->sections_length);

    size_t bound = workspace_bound(b);
    if (!workspace || bound > JSYM_USUAL_WORKSPACE)
        workspace = encoded->allocation = jsym_malloc(bound);
    return workspace ? encode_rows(b, workspace, encoded) : JITSYM_ERROR_NO_MEMORY;
}
