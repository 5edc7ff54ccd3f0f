#include "format/inlines.h"

struct jsym_inlines jsym_read_inlines(struct jsym_cursor sections)
{
    struct jsym_cursor bytes = jsym_find_section(sections, JSYM_SECTION_INLINES);
    struct jsym_inlines inlines;
    uint32_t counts[2];

    if (jsym_left(&bytes) < sizeof counts)
        return (struct jsym_inlines){0};
    memcpy(counts, jsym_get_span(&bytes, sizeof counts).at, sizeof counts);
    inlines.row_count = counts[0];
    inlines.call_count = counts[1];
    inlines.rows = jsym_get_span(&bytes, counts[0] * sizeof(struct jsym_inline_row)).at;
    inlines.calls = jsym_get_span(&bytes, counts[1] * sizeof(struct jsym_inlined_call)).at;
    inlines.names = bytes;
    return bytes.failed ? (struct jsym_inlines){0} : inlines;
}

struct jsym_inline_row jsym_inline_row(const struct jsym_inlines *inlines, uint32_t index)
{
    struct jsym_inline_row row;

    memcpy(&row, inlines->rows + index * sizeof row, sizeof row);
    return row;
}

uint32_t jsym_innermost_call(const struct jsym_inlines *inlines, uint32_t offset)
{
    uint32_t index = 0;

    if (!inlines->row_count || offset < jsym_inline_row(inlines, 0).offset)
        return 0;
    for (uint32_t count = inlines->row_count; count > 1; count -= count / 2)
        index += jsym_inline_row(inlines, index + count / 2).offset <= offset ? count / 2 : 0;
    return jsym_inline_row(inlines, index).call;
}

bool jsym_get_call(const struct jsym_inlines *inlines, uint32_t number,
                   struct jsym_inlined_call *call)
{
    if (!number || number > inlines->call_count)
        return false;
    memcpy(call, inlines->calls + (number - 1) * sizeof *call, sizeof *call);
    return call->caller < number && call->name < jsym_left(&inlines->names);
}

const char *jsym_call_name(const struct jsym_inlines *inlines, const struct jsym_inlined_call *call)
{
    struct jsym_cursor name = inlines->names;

    jsym_get_span(&name, call->name);
    return jsym_get_string(&name);
}
