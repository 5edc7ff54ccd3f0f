/* DWARF has a tree of calls, each with ranges that may lie in several symbols, such as f and
 * f.cold. A builder has one symbol, and wants the innermost call for each stretch of it. */
#include "registrar/object/calls.h"

#include "registrar/object/array.h"
#include "registrar/object/ranges.h"

#include <jitsym/variables.h>
#include <stdlib.h>

struct jsym_call {
    struct jsym_declaration callee;
    struct jsym_position site;
    uint32_t column;
    unsigned depth; /* 0: in the function itself */
    size_t caller;
    const struct jsym_elf_function *home; /* whose builder `scope` is of */
    jitsym_scope scope;
};

struct jsym_call_range {
    uint64_t start, end;
    size_t call;
};

static void note_range(void *context, uint64_t start, uint64_t end)
{
    struct jsym_calls *calls = context;
    struct jsym_call_range *ranges =
        jsym_with_room(calls->ranges, calls->range_count, sizeof *ranges, &calls->is_out_of_memory);

    if (!ranges)
        return;
    calls->ranges = ranges;
    ranges[calls->range_count++] = (struct jsym_call_range){start, end, calls->call_count};
}

size_t jsym_note_call(struct jsym_calls *calls, const struct jsym_unit *unit, Dwarf_Die die,
                      size_t caller, struct jsym_position fallback)
{
    struct jsym_declaration callee = jsym_read_declaration(unit, die);
    const char *name = jsym_compilers_name(&callee);
    struct jsym_call call = {.callee = callee,
                             .depth = caller ? calls->calls[caller - 1].depth + 1 : 0,
                             .caller = caller};
    Dwarf_Unsigned file, line, column = 0;

    if (jsym_get_attribute(die, DW_AT_call_file, &file, NULL) &&
        jsym_get_attribute(die, DW_AT_call_line, &line, NULL))
        call.site = jsym_unit_position(unit, file, line);
    if (call.site.line)
        jsym_get_attribute(die, DW_AT_call_column, &column, NULL);
    else
        call.site = caller ? calls->calls[caller - 1].callee.position : fallback;
    call.column = (uint32_t)column;
    if (!call.site.line || call.depth >= JITSYM_MAX_NESTING || !name ||
        strnlen(name, JITSYM_MAX_NAME_LENGTH + 1) > JITSYM_MAX_NAME_LENGTH)
        return caller;

    struct jsym_call *all =
        jsym_with_room(calls->calls, calls->call_count, sizeof call, &calls->is_out_of_memory);
    if (!all)
        return caller;
    calls->calls = all;
    all[calls->call_count++] = call;
    jsym_entry_ranges(unit, die, note_range, calls);
    return calls->call_count;
}

/* Stretches come by rising address, so a call never goes back to an earlier function. */
static jitsym_scope scope_in(const struct jsym_elf_function *f, struct jsym_calls *calls,
                             size_t number)
{
    if (!number)
        return JITSYM_FUNCTION_SCOPE;
    struct jsym_call *call = &calls->calls[number - 1];
    if (call->home == f)
        return call->scope;
    call->home = f;
    jitsym_scope parent = scope_in(f, calls, call->caller);
    struct jsym_position declared = call->callee.position;
    call->scope =
        jitsym_inlined_call(f->builder, parent, jsym_inlined_name(&calls->names, &call->callee),
                            call->site.file, call->site.line, call->column);
    if (declared.line)
        jitsym_inlined_declared_at(f->builder, call->scope, declared.file, declared.line);
    return call->scope;
}

static void add_stretch(struct jsym_calls *calls, const struct jsym_unit *unit,
                        struct jsym_call_range stretch)
{
    const struct jsym_elf_function *f = jsym_function_from(unit->functions, stretch.start);

    if (f == unit->functions->items + unit->functions->count || f->link_address > stretch.start)
        return;
    jitsym_enter_scope(f->builder, (uint32_t)(stretch.start - f->link_address),
                       scope_in(f, calls, stretch.call));
    if (stretch.end - f->link_address < f->size)
        jitsym_enter_scope(f->builder, (uint32_t)(stretch.end - f->link_address),
                           JITSYM_FUNCTION_SCOPE);
}

static int compare_ranges(const void *left, const void *right)
{
    const struct jsym_call_range *a = left;
    const struct jsym_call_range *b = right;

    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return (a->call > b->call) - (a->call < b->call);
}

static void add_stretches(struct jsym_calls *calls, const struct jsym_unit *unit)
{
    struct jsym_call_range open[JITSYM_MAX_NESTING] = {0}; /* the latest range of each depth */
    const struct jsym_call_range *end = calls->ranges + calls->range_count;
    unsigned height = 0;

    qsort(calls->ranges, calls->range_count, sizeof *calls->ranges, compare_ranges);
    for (const struct jsym_call_range *range = calls->ranges; range < end; range++) {
        unsigned depth = calls->calls[range->call - 1].depth;
        uint64_t limit = range + 1 < end ? range[1].start : UINT64_MAX;
        open[depth] = *range;
        height = depth < height ? height : depth + 1;
        for (uint64_t at = range->start; height && at < limit;) {
            struct jsym_call_range stretch = open[height - 1];
            if (stretch.end <= at) {
                height--;
                continue;
            }
            stretch.start = at;
            at = stretch.end = stretch.end < limit ? stretch.end : limit;
            add_stretch(calls, unit, stretch);
        }
    }
}

jitsym_status jsym_finish_calls(struct jsym_calls *calls, const struct jsym_unit *unit)
{
    if (calls->range_count && !calls->is_out_of_memory)
        add_stretches(calls, unit);
    free(calls->calls);
    free(calls->ranges);
    calls->is_out_of_memory |= !jsym_finish_names(&calls->names);
    return calls->is_out_of_memory ? JITSYM_ERROR_NO_MEMORY : JITSYM_OK;
}
