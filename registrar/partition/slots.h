/* A partition's table of symfiles by address, and what it knows of each one's use. */
#ifndef JSYM_SLOTS_H
#define JSYM_SLOTS_H

#include "registrar/announce/holds.h"
#include "registrar/core/store.h"
#include "registrar/partition/partition.h"

/* The weight at which the smallest symfiles merge, and the most that a merge may give. */
enum { JSYM_FIRST_TIER = 16, JSYM_LARGEST_WEIGHT = 32768 };

/* The slots [first, end). */
struct jsym_run {
    size_t first;
    size_t end;
};

static inline struct jsym_symfile *jsym_symfile_at(const struct jsym_partition *partition,
                                                   size_t slot)
{
    return partition->slots[slot].symfile;
}

/* The first slot whose span ends above `address`, or else `count`. */
static inline size_t jsym_find_slot(const struct jsym_partition *partition, uintptr_t address)
{
    size_t low = 0;

    if (!partition->count || partition->slots[partition->count - 1].end <= address)
        return partition->count;
    for (size_t count = partition->count; count > 1; count -= count / 2)
        low += partition->slots[low + count / 2 - 1].end <= address ? count / 2 : 0;
    return low;
}

static inline struct jsym_run jsym_find_overlaps(const struct jsym_partition *partition,
                                                 struct jsym_range range)
{
    struct jsym_run run = {jsym_find_slot(partition, range.start), 0};

    for (run.end = run.first; run.end < partition->count; run.end++)
        if (jsym_symfile_at(partition, run.end)->span.start >= range.end)
            break;
    return run;
}

static inline struct jsym_range jsym_run_span(const struct jsym_partition *partition,
                                              struct jsym_run run)
{
    return (struct jsym_range){jsym_symfile_at(partition, run.first)->span.start,
                               partition->slots[run.end - 1].end};
}

static inline size_t jsym_weight_at(const struct jsym_partition *partition, size_t slot)
{
    return jsym_symfile_at(partition, slot)->usage.weight;
}

/* With fewer functions a debugger is fast enough, and safest with a symfile for each. Only tests
 * change it, to get merges without the wait. */
extern size_t jsym_fewest_to_merge;

static inline bool jsym_may_merge(const struct jsym_partition *partition)
{
    return !partition->never_merges && jsym_store_count() >= jsym_fewest_to_merge;
}

/* For any change to the registry or the symfiles in a range. An incremental merge there would write
 * other chunks than it has measured. */
static inline void jsym_invalidate_merge(struct jsym_partition *partition, struct jsym_range range)
{
    if (jsym_ranges_overlap(range, partition->merging))
        partition->merge_is_invalid = true;
}

bool jsym_reserve_slots(struct jsym_partition *partition, size_t more);

/* Retires a run, and puts in its place the `count` symfiles chained from `chain`. */
void jsym_replace_run(struct jsym_partition *partition, struct jsym_run run,
                      struct jsym_symfile *chain, size_t count);

/* The most that a warm symfile should weigh. */
size_t jsym_warm_weight(struct jsym_partition *partition);

/* A symfile cools in as many calls as there are functions. So merging it into a large one and
 * splitting that again costs a constant for each call, whatever the JIT does. */
static inline bool jsym_was_touched_lately(const struct jsym_partition *partition,
                                           const struct jsym_symfile *symfile)
{
    return symfile->usage.touched_at &&
           partition->clock - symfile->usage.touched_at <= partition->weight;
}

static inline void jsym_touch(struct jsym_partition *partition, struct jsym_symfile *symfile)
{
    if (symfile->usage.touched_at != partition->clock)
        symfile->usage.touched_twice = jsym_was_touched_lately(partition, symfile);
    symfile->usage.touched_at = partition->clock;
    jsym_invalidate_merge(partition, symfile->span);
    jsym_announcer_queue(&partition->announcer, symfile);
}

static inline bool jsym_is_warm(const struct jsym_partition *partition,
                                const struct jsym_symfile *symfile)
{
    return symfile->usage.touched_twice && jsym_was_touched_lately(partition, symfile);
}

#endif
