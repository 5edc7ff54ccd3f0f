#include "registrar/debugger/range_move.h"

#include "registrar/announce/script.h"
#include "registrar/announce/traps.h"
#include "registrar/partition/regroup.h"

/* Afterwards each symfile has only functions that touch the range, or none that does. */
static bool cut_at_ends(struct jsym_partition *partition, struct jsym_range range)
{
    for (unsigned end = 0; end < 2; end++) {
        struct jsym_run run = jsym_find_overlaps(partition, range);
        if (run.first == run.end)
            break;
        size_t slot = end ? run.end - 1 : run.first;
        const struct jsym_symfile *symfile = jsym_symfile_at(partition, slot);
        if (jsym_is_shared(symfile) &&
            (symfile->span.start < range.start || symfile->span.end > range.end) &&
            !jsym_regroup(partition, (struct jsym_run){slot, slot + 1},
                          (struct jsym_regrouping){.cut_around = range}))
            return false;
    }
    return true;
}

static void unpark_all(struct jsym_range_move *move)
{
    for (size_t i = 0; i < move->parked_count; i++)
        jsym_unpark(&move->parkings[i], jsym_partitions[i]);
    if (move->has_snapshot)
        jsym_snapshot_free(&move->snapshot);
}

bool jsym_begin_range_move(struct jsym_range_move *move)
{
    bool may_have_traps = jsym_debugger() == JSYM_DEBUGGER;
    bool is_ready = true;

    jsym_observe_debugger();
    for (size_t i = 0; i < jsym_partition_count && is_ready; i++) {
        may_have_traps |= jsym_partitions[i]->has_debugger;
        jsym_invalidate_merge(jsym_partitions[i], move->to);
        is_ready = cut_at_ends(jsym_partitions[i], move->from) &&
                   cut_at_ends(jsym_partitions[i], move->to);
    }
    move->parked_count = 0;
    move->has_snapshot = is_ready && may_have_traps && jsym_partition_count &&
                         jsym_snapshot_code(&move->snapshot, move->to.start, move->from.start,
                                            move->to.end - move->to.start);
    for (size_t i = 0; i < jsym_partition_count && is_ready && move->has_snapshot && move->count;
         i++) {
        is_ready = jsym_park(&move->parkings[i], jsym_partitions[i], move->functions, move->count);
        move->parked_count += is_ready;
    }
    if (!is_ready) {
        unpark_all(move);
        jsym_partitions_settle();
        return false;
    }
    /* This round cannot wait: the parked functions' records last only until the registry changes.
     */
    if (move->has_snapshot) {
        jsym_replant_traps(&move->snapshot);
        jsym_partitions_announce();
    }
    for (size_t i = 0; i < jsym_partition_count; i++) {
        jsym_announcer_note_code(&jsym_partitions[i]->announcer, move->to);
        jsym_partitions[i]->range_move_target = move->to;
    }
    return true;
}

/* The debugger has planted the function's breakpoints where it is parked. */
static bool had_breakpoint(const struct jsym_range_move *move, jitsym_function function)
{
    if (!move->parked_count)
        return false;
    if (jsym_script_is_in_charge())
        return jsym_script_awaits(&function);
    function.start += move->from.start - move->to.start + move->parkings->shift;
    return jsym_has_breakpoint(&function);
}

static void merge_unpinned(struct jsym_partition *partition, struct jsym_range range)
{
    while (jsym_may_merge(partition) && range.start < range.end) {
        struct jsym_run rest = jsym_find_overlaps(partition, range);
        struct jsym_run run = {rest.first, rest.first};
        while (run.end < rest.end && !jsym_is_pinned(jsym_symfile_at(partition, run.end)))
            run.end++;
        range.start = run.end < rest.end ? partition->slots[run.end].end : range.end;
        if (run.end - run.first > 1)
            jsym_regroup(partition, run, (struct jsym_regrouping){0});
    }
}

struct jsym_range jsym_add_moved_functions(struct jsym_range_move *move)
{
    struct jsym_range rest = move->to;
    jitsym_function function;

    if (move->has_snapshot) {
        for (size_t i = 0; i < move->count; i++)
            move->functions[i].start += move->to.start - move->from.start;
        jsym_partitions_announce();
        jsym_repair_code(&move->snapshot, move->functions, move->count);
    } else if (!jsym_debugger()) {
        jsym_partitions_announce(); /* or each new symfile would be compared with each old one */
    }
    while (jsym_partition_count && rest.start < rest.end) {
        if (!jsym_read_included(&rest, &function, 1))
            continue;
        if (!jsym_partitions_reserve(&function))
            return (struct jsym_range){function.start, rest.end};
        bool is_pinned = had_breakpoint(move, function);
        for (size_t i = 0; i < jsym_partition_count; i++)
            if (jsym_partitions[i]->reserved.own)
                jsym_partitions[i]->reserved.own->usage.has_breakpoint = is_pinned;
        jsym_partitions_place(&function);
    }
    return (struct jsym_range){0, 0};
}

void jsym_end_range_move(struct jsym_range_move *move)
{
    for (size_t i = 0; i < jsym_partition_count; i++) {
        jsym_partitions[i]->range_move_target = (struct jsym_range){0, 0};
        merge_unpinned(jsym_partitions[i], move->to);
    }
    unpark_all(move);
    jsym_partitions_settle();
}
