/* Symfiles cover disjoint spans of addresses. A debugger pays for their number at each event, and
 * for the size of one whenever it changes. Hence:
 *
 * - A function outside every span gets a symfile of its own. Small neighbours merge in tiers, up to
 *   a size at which a million functions need some sixty symfiles.
 * - A function inside a span is appended, and a freed one erased, in place, unless a debugger has
 *   loaded that symfile. One that keeps being touched is *warm*, and is held to the size that
 *   balances the two costs, which grows with the square root of the number of functions.
 * - A JIT that fills many arenas in turn would need tiers for each. There, a function just past the
 *   end of a text section is appended too, and the section grows.
 *
 * Every rearrangement writes new symfiles from the registry's records, and leaves the old ones as
 * they are if memory runs out. */
#include "registrar/partition/partition.h"

#include "registrar/announce/overrides.h"
#include "registrar/announce/stops.h"
#include "registrar/partition/incremental_merge.h"
#include "registrar/partition/regroup.h"
#include "registrar/partition/tiers.h"
#include "registrar/support/memory.h"

/* Makes the symfile below the function cover it, if only a narrow gap lies between them. */
static struct jsym_symfile *extend_symfile(struct jsym_partition *partition,
                                           struct jsym_run overlaps, struct jsym_range range)
{
    if (!overlaps.end)
        return NULL;
    struct jsym_partition_slot *slot = &partition->slots[overlaps.end - 1];
    struct jsym_image *image = &slot->symfile->image;
    uint32_t index = jsym_image_text_below(image, range.end - 1);
    struct jsym_range gap = {jsym_image_text(image, index).end, range.start};

    /* Past the end of a symfile that is not being appended to, the tiers do better. */
    if (gap.start > gap.end || !jsym_is_narrow_gap(gap) ||
        (range.end > slot->end && !image->lookup))
        return NULL;
    jsym_image_end_text_at(image, index, range.end);
    if (range.end > slot->end)
        slot->end = slot->symfile->span.end = range.end;
    return slot->symfile;
}

/* The symfile that the function can join, or NULL. */
static struct jsym_symfile *find_or_grow_host(struct jsym_partition *partition,
                                              struct jsym_run overlaps,
                                              const jitsym_function *function)
{
    if (overlaps.end - overlaps.first > 1 || !jsym_may_merge(partition))
        return NULL;
    if (overlaps.first < overlaps.end) {
        struct jsym_symfile *symfile = jsym_symfile_at(partition, overlaps.first);
        if (!jsym_is_shared(symfile) || jsym_is_loaded(symfile))
            return NULL;
        if (jsym_image_covers(&symfile->image, function))
            return symfile;
    }
    /* A symfile that grew into a range being moved would be rewritten with functions that are in
     * the registry, but have yet to be placed. */
    return jsym_has_many_arenas(partition) && !jsym_debugger() && !partition->range_move_target.end
               ? extend_symfile(partition, overlaps, jsym_function_range(function))
               : NULL;
}

/* Whether `place` is a gap next to the symfile that starts at `address`. */
static bool is_just_beside(const struct jsym_partition *partition, struct jsym_run place,
                           uintptr_t address)
{
    return place.first == place.end &&
           ((place.first && jsym_symfile_at(partition, place.first - 1)->span.start == address) ||
            (place.end < partition->count &&
             jsym_symfile_at(partition, place.end)->span.start == address));
}

/* A symfile of one function needs no cutting: it goes when that is overwritten. */
static bool needs_cutting(const struct jsym_partition *partition, struct jsym_run overlaps)
{
    return overlaps.first < overlaps.end &&
           (jsym_is_shared(jsym_symfile_at(partition, overlaps.first)) ||
            jsym_is_shared(jsym_symfile_at(partition, overlaps.end - 1)));
}

bool jsym_partition_reserve(struct jsym_partition *partition, const jitsym_function *function)
{
    struct jsym_range range = jsym_function_range(function);

    if (partition->merge) {
        jsym_invalidate_merge(partition, range);
        jsym_continue_merge(partition);
    } else if (partition->merge_is_wanted) {
        jsym_merge_largest_tier(partition, function->start);
    }
    /* Merging just before a symfile is added lets one re-set of GDB's breakpoints serve both. While
     * the JIT goes on in one place, nothing is due until the smallest tier can be filled. */
    struct jsym_run overlaps = jsym_find_overlaps(partition, range);
    if (partition->unmerged_weight && jsym_may_merge(partition) &&
        (partition->unmerged_weight >= JSYM_FIRST_TIER ||
         !is_just_beside(partition, overlaps, partition->last_added_at))) {
        jsym_merge_tiers(partition, partition->last_added_at, function->start);
        partition->unmerged_weight = 0;
        overlaps = jsym_find_overlaps(partition, range);
    }

    struct jsym_symfile *host = find_or_grow_host(partition, overlaps, function);
    if (host && !jsym_image_has_room(&host->image, function)) {
        struct jsym_regrouping options = {
            .warm = true, .make_room_for = function, .touched_at = partition->clock};
        overlaps = jsym_find_overlaps(partition, range);
        if (!jsym_regroup(partition, jsym_with_small_neighbours(partition, overlaps), options))
            return false;
        host = find_or_grow_host(partition, jsym_find_overlaps(partition, range), function);
        if (host && !jsym_image_has_room(&host->image, function))
            host = NULL;
        overlaps = jsym_find_overlaps(partition, range);
    }
    partition->reserved.host = host;
    if (host)
        return true;

    if (needs_cutting(partition, overlaps)) {
        if (!jsym_regroup(partition, jsym_with_small_neighbours(partition, overlaps),
                          (struct jsym_regrouping){.cut_around = range}))
            return false;
        jsym_note_cut(partition, jsym_find_slot(partition, function->start));
    }
    if (jsym_reserve_slots(partition, 1))
        partition->reserved.own =
            jsym_symfile_for_one(&partition->announcer.spares, partition->format, function);
    return partition->reserved.own != NULL;
}

void jsym_partition_place(struct jsym_partition *partition, const jitsym_function *function)
{
    struct jsym_symfile *host = partition->reserved.host;

    if (host) {
        jsym_image_append(&host->image, function);
        host->usage.count++;
        host->usage.weight += jsym_weight(function);
        jsym_touch(partition, host);
    } else {
        size_t slot = jsym_find_slot(partition, function->start);
        jsym_replace_run(partition, (struct jsym_run){slot, slot}, partition->reserved.own, 1);
        partition->announcer.new_symfile = partition->reserved.own;
        partition->last_added_at = function->start;
        partition->unmerged_weight += jsym_weight(function);
    }
    partition->reserved = (struct jsym_reservation){0};
    partition->weight += jsym_weight(function);
    jsym_announcer_note_added(&partition->announcer, function);
}

bool jsym_partition_holds(const struct jsym_partition *partition, const jitsym_function *function)
{
    size_t slot = jsym_find_slot(partition, function->start);
    return slot < partition->count &&
           jsym_image_holds(&jsym_symfile_at(partition, slot)->image, function);
}

void jsym_partition_erase(struct jsym_partition *partition, const jitsym_function *function,
                          bool code_is_intact)
{
    size_t slot = jsym_find_slot(partition, function->start);
    struct jsym_symfile *symfile = jsym_symfile_at(partition, slot);
    size_t weight = jsym_weight(function);
    bool stays = symfile->usage.count > 1 || symfile == partition->reserved.host;

    partition->weight -= weight;
    symfile->usage.weight -= weight;
    symfile->usage.erased_weight += weight;
    jsym_announcer_erase(&partition->announcer, stays ? symfile : NULL, function, code_is_intact);
    if (stays) {
        jsym_touch(partition, symfile);
    } else {
        symfile->usage.count = 0;
        jsym_replace_run(partition, (struct jsym_run){slot, slot + 1}, NULL, 0);
    }
}

static bool needs_tidying(struct jsym_partition *partition, const struct jsym_symfile *symfile)
{
    const struct jsym_usage *usage = &symfile->usage;

    return usage->erased_weight > usage->weight / 2 ||
           (usage->count > 1 && jsym_is_warm(partition, symfile) &&
            usage->weight > 2 * jsym_warm_weight(partition));
}

/* Rewrites the changed symfiles that a debugger has loaded, and at the end of a call the untidy
 * ones too. Without the memory for that, they are registered again as they are. */
static void rewrite_changed(struct jsym_partition *partition, bool ends_call)
{
    for (struct jsym_symfile *symfile = partition->announcer.queue; symfile;) {
        if (!symfile->listing.listed || symfile == partition->reserved.host ||
            !(jsym_is_loaded(symfile) || (ends_call && needs_tidying(partition, symfile)))) {
            symfile = symfile->listing.next;
            continue;
        }
        size_t slot = jsym_find_slot(partition, symfile->span.start);
        struct jsym_run run = {slot, slot + 1};
        if (!jsym_regroup(partition, ends_call ? jsym_with_small_neighbours(partition, run) : run,
                          (struct jsym_regrouping){0}))
            return;
        symfile = partition->announcer.queue;
    }
}

void jsym_partition_announce(struct jsym_partition *partition)
{
    rewrite_changed(partition, false);
    jsym_announcer_run_round(&partition->announcer);
}

static void free_all_if_empty(struct jsym_partition *partition)
{
    if (partition->count)
        return;
    jsym_end_looking_for_stops();
    jsym_spare_symfiles_clear(&partition->announcer.spares);
    jsym_free(partition->slots);
    partition->slots = NULL;
    partition->capacity = 0;
}

void jsym_partition_unreserve(struct jsym_partition *partition)
{
    if (partition->reserved.own)
        jsym_symfile_destroy(partition->reserved.own);
    partition->reserved = (struct jsym_reservation){0};
}

void jsym_partition_settle(struct jsym_partition *partition)
{
    jsym_partition_unreserve(partition);
    rewrite_changed(partition, true);
    jsym_announcer_run_round(&partition->announcer);
    if (partition->merge_is_invalid)
        jsym_cancel_merge(partition);
    free_all_if_empty(partition);
    partition->clock++;
}

void jsym_partition_clear(struct jsym_partition *partition)
{
    jsym_retire_overrides(&partition->announcer, JSYM_ALL_CODE);
    jsym_replace_run(partition, (struct jsym_run){0, partition->count}, NULL, 0);
    for (struct jsym_symfile *old = partition->announcer.retired; old; old = old->listing.next)
        old->usage.count = 0; /* so that none is kept */
    jsym_partition_settle(partition);
}
