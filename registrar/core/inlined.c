/* The listeners' view of inlined calls. */
#include "format/inlines.h"
#include "registrar/core/function.h"
#include "registrar/core/shared.h"

#include <jitsym/variables.h>

struct walk {
    const jitsym_function *function;
    struct jsym_inlines inlines;
    const uint32_t *file_ids;
    jitsym_inlined_visitor *visit;
    void *context;
    uint32_t depth;
    uint32_t ends[JITSYM_MAX_NESTING]; /* the rows at which the open stretches end */
};

static uint32_t offset_of_row(const struct walk *walk, uint32_t row)
{
    return row < walk->inlines.row_count ? jsym_inline_row(&walk->inlines, row).offset
                                         : walk->function->size;
}

static bool row_is_inside(const struct walk *walk, uint32_t row, uint32_t first, uint32_t last)
{
    return jsym_inline_row(&walk->inlines, row).call - first <= last - first;
}

/* The first row after `row` that is outside the calls [first, last]. */
static uint32_t end_of_stretch(const struct walk *walk, uint32_t row, uint32_t first, uint32_t last)
{
    const uint8_t *calls = walk->inlines.rows + offsetof(struct jsym_inline_row, call);

    while (++row < walk->inlines.row_count) {
        uint32_t call;
        memcpy(&call, calls + row * sizeof(struct jsym_inline_row), sizeof call);
        if (call - first > last - first)
            break;
    }
    return row;
}

/* Visits the stretches that begin at `row`, of this call and its callers. Returns its depth. */
static uint32_t visit_chain(struct walk *walk, uint32_t row, uint32_t number)
{
    struct jsym_inlined_call call;

    while (walk->depth && walk->ends[walk->depth - 1] <= row)
        walk->depth--;
    if (!jsym_get_call(&walk->inlines, number, &call))
        return 0;
    if (row && row_is_inside(walk, row - 1, number, call.last_inside))
        return walk->depth;

    uint32_t depth = visit_chain(walk, row, call.caller) + 1;
    uint32_t end = end_of_stretch(walk, row, number, call.last_inside);
    walk->ends[depth - 1] = end;
    walk->depth = depth;
    struct jsym_source_file site = jsym_shared_file(walk->file_ids[call.call_file]);
    jitsym_inlined_row stretch = {.offset = offset_of_row(walk, row),
                                  .end = offset_of_row(walk, end),
                                  .depth = depth,
                                  .declared_line = call.declared_line,
                                  .call_line = call.call_line,
                                  .call_column = call.call_column,
                                  .name = jsym_call_name(&walk->inlines, &call),
                                  .call_file = site.path,
                                  .call_directory = site.directory};
    if (call.declared_line)
        stretch.declared_file = jsym_shared_file(walk->file_ids[call.declared_file]).path;
    walk->visit(walk->context, &stretch);
    return depth;
}

void jitsym_function_inlined(const jitsym_function *function, jitsym_inlined_visitor *visit,
                             void *context)
{
    if (!(function->flags & JSYM_HAS_SECTIONS))
        return;
    struct jsym_record record = jsym_function_record(function);
    uint32_t file_ids[record.file_count + 1];
    struct walk walk = {.function = function,
                        .inlines = jsym_read_inlines(record.sections),
                        .file_ids = file_ids,
                        .visit = visit,
                        .context = context};

    jsym_record_file_ids(&record, file_ids);
    for (uint32_t row = 0; row < walk.inlines.row_count; row++)
        visit_chain(&walk, row, jsym_inline_row(&walk.inlines, row).call);
}
