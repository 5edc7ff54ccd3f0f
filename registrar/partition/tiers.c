#include "registrar/partition/tiers.h"

#include "registrar/partition/incremental_merge.h"
#include "registrar/partition/regroup.h"

enum { TIER_COUNT = 3, SMALLEST_OPEN_GAP = 4096 };
static const size_t tier_weights[TIER_COUNT] = {JSYM_FIRST_TIER, 512, 16384};

static bool joins_tier(struct jsym_partition *partition, size_t slot, size_t tier_weight)
{
    const struct jsym_symfile *symfile = jsym_symfile_at(partition, slot);

    return symfile->usage.weight < tier_weight && !jsym_is_pinned(symfile) &&
           !jsym_ranges_overlap(symfile->span, partition->merging) &&
           !(jsym_is_warm(partition, symfile) &&
             symfile->usage.weight >= jsym_warm_weight(partition) / 2);
}

static struct jsym_range gap_below(const struct jsym_partition *partition, size_t slot)
{
    return (struct jsym_range){partition->slots[slot - 1].end,
                               jsym_symfile_at(partition, slot)->span.start};
}

/* Whether code is growing into the gap below the slot, as when a JIT fills several arenas in turn.
 * A merge across it would be cut again at once. */
static bool is_open_below(const struct jsym_partition *partition, size_t slot)
{
    struct jsym_range gap = gap_below(partition, slot);

    for (size_t i = 0; gap.end - gap.start >= SMALLEST_OPEN_GAP && i < JSYM_REMEMBERED_CUTS; i++)
        if (gap.start <= partition->cuts[i] && partition->cuts[i] < gap.end)
            return true;
    return false;
}

void jsym_note_cut(struct jsym_partition *partition, size_t slot)
{
    if (!slot || slot == partition->count)
        return;
    struct jsym_range gap = gap_below(partition, slot);
    if (gap.end - gap.start < SMALLEST_OPEN_GAP || is_open_below(partition, slot))
        return;
    unsigned oldest = partition->cut_count++ % JSYM_REMEMBERED_CUTS;
    partition->cuts[oldest] = gap.start + (gap.end - gap.start) / 2;
    partition->cut_at[oldest] = partition->clock;
}

bool jsym_has_many_arenas(const struct jsym_partition *partition)
{
    uint64_t oldest = partition->cut_at[partition->cut_count % JSYM_REMEMBERED_CUTS];
    return oldest && partition->clock - oldest <= partition->weight;
}

/* The slots around this one, which is in the tier, that are too. Returns their weight. */
static size_t find_run(struct jsym_partition *partition, size_t slot, size_t limit,
                       uintptr_t next_start, struct jsym_run *run)
{
    size_t barrier = jsym_find_slot(partition, next_start);
    size_t total = jsym_weight_at(partition, slot);
    size_t first = slot;
    size_t end = slot + 1;

    while (first && first != barrier && joins_tier(partition, first - 1, limit) &&
           !is_open_below(partition, first))
        total += jsym_weight_at(partition, --first);
    while (end < partition->count && end != barrier && joins_tier(partition, end, limit) &&
           !is_open_below(partition, end))
        total += jsym_weight_at(partition, end++);
    *run = (struct jsym_run){first, end};
    return total;
}

static void merge_into_largest(struct jsym_partition *partition, struct jsym_run run)
{
    if (partition->merge)
        partition->merge_is_wanted = true;
    else if (!jsym_start_merge(partition, run))
        jsym_regroup(partition, run, (struct jsym_regrouping){0});
}

static void merge_around(struct jsym_partition *partition, uintptr_t address, uintptr_t next_start)
{
    for (unsigned tier = 0; tier < TIER_COUNT; tier++) {
        size_t slot = jsym_find_slot(partition, address);
        size_t limit = tier_weights[tier];
        struct jsym_run run;
        if (slot == partition->count || !joins_tier(partition, slot, limit))
            continue;
        if (find_run(partition, slot, limit, next_start, &run) < limit)
            return;
        if (tier == TIER_COUNT - 1)
            merge_into_largest(partition, run);
        else if (!jsym_regroup(partition, run, (struct jsym_regrouping){0}))
            return;
    }
}

void jsym_merge_largest_tier(struct jsym_partition *partition, uintptr_t next_start)
{
    size_t limit = tier_weights[TIER_COUNT - 1];
    struct jsym_run run;

    for (size_t slot = 0; slot < partition->count; slot = run.end) {
        run.end = slot + 1;
        if (joins_tier(partition, slot, limit) &&
            find_run(partition, slot, limit, next_start, &run) >= limit) {
            merge_into_largest(partition, run);
            partition->merge_is_wanted = partition->merge;
            return;
        }
    }
    partition->merge_is_wanted = false;
}

/* `slot` may be off either end of the table. */
static void merge_if_small(struct jsym_partition *partition, size_t slot, uintptr_t next_start)
{
    if (slot < partition->count && jsym_weight_at(partition, slot) < JSYM_FIRST_TIER)
        merge_around(partition, jsym_symfile_at(partition, slot)->span.start, next_start);
}

void jsym_merge_tiers(struct jsym_partition *partition, uintptr_t address, uintptr_t next_start)
{
    merge_around(partition, address, next_start);

    /* The symfile at `address` may be gone, and code may be growing into the gap from both ends. */
    merge_if_small(partition, jsym_find_slot(partition, address) - 1, next_start);
    merge_if_small(partition, jsym_find_slot(partition, address) + 1, next_start);
}
