/* Symfiles cover disjoint spans of addresses. A debugger pays for their number at each event, and
 * for the size of one whenever it changes. Hence:
 *
 * - A function outside every span gets a symfile of its own. Small neighbours merge in tiers, up to
 *   a size at which a million functions need some sixty symfiles.
 * - A function inside a span is appended, and a freed one erased, in place. A symfile that keeps
 *   being touched like this is *warm*, and is held to the size that balances the two costs, which
 *   grows with the square root of the number of functions.
 *
 * Every rearrangement writes new symfiles from the registry's records, and leaves the old ones as
 * they are if memory runs out. */
#include "registrar/debugger/partition.h"

#include "registrar/debugger/regroup.h"
#include "registrar/debugger/tiers.h"
#include "registrar/debugger/tracer.h"

#include <stdlib.h>

/* The symfile with a text section around the function, or NULL. */
static struct jsym_symfile *find_host(const struct jsym_partition *partition,
                                      struct jsym_run overlaps, const jitsym_function *function)
{
    if (overlaps.end - overlaps.first != 1)
        return NULL;
    struct jsym_symfile *symfile = jsym_symfile_at(partition, overlaps.first);
    return jsym_image_covers(&symfile->image, function) ? symfile : NULL;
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

static bool reserve_alone(struct jsym_partition *partition, const jitsym_function *function)
{
    if (jsym_reserve_slots(partition, 1))
        partition->own = jsym_symfile_create(
            partition->format, (struct jsym_image_contents){.functions = function, .count = 1});
    return partition->own != NULL;
}

bool jsym_partition_reserve(struct jsym_partition *partition, const jitsym_function *function)
{
    struct jsym_range range = jsym_function_range(function);

    if (partition->never_merges)
        return reserve_alone(partition, function);

    /* Merging now, and not when the last symfile came, lets this one double as the re-set. While
     * the JIT goes on in one place, there is no need to look before a tier's worth has gathered. */
    struct jsym_run overlaps = jsym_find_overlaps(partition, range);
    if (partition->unmerged_weight && (partition->unmerged_weight >= JSYM_FIRST_TIER ||
                                       !is_just_beside(partition, overlaps, partition->unmerged))) {
        jsym_merge_tiers(partition, partition->unmerged, function->start);
        partition->unmerged_weight = 0;
        overlaps = jsym_find_overlaps(partition, range);
    }

    struct jsym_symfile *host = find_host(partition, overlaps, function);
    /* Under LLDB, a function's successor must not inherit its span, for others to join it in. */
    if (host && !host->image.lookup && host->usage.count == 1 && jsym_is_debugged_by_lldb())
        host = NULL;
    if (host && !jsym_image_has_room(&host->image, function)) {
        struct jsym_regrouping job = {
            .warm = true, .make_room_for = function, .touched_at = partition->clock};
        if (!jsym_regroup(partition, jsym_with_small_neighbours(partition, overlaps), job))
            return false;
        overlaps = jsym_find_overlaps(partition, range);
        host = find_host(partition, overlaps, function);
    }
    partition->host = host;
    if (host)
        return true;

    if (overlaps.first < overlaps.end &&
        !jsym_regroup(partition, jsym_with_small_neighbours(partition, overlaps),
                      (struct jsym_regrouping){.cut_around = function}))
        return false;
    if (overlaps.first < overlaps.end)
        jsym_note_cut(partition, jsym_find_slot(partition, function->start));
    if (jsym_reserve_slots(partition, 1))
        partition->own =
            jsym_symfile_for_one(&partition->announcer.spares, partition->format, function);
    return partition->own != NULL;
}

void jsym_partition_place(struct jsym_partition *partition, const jitsym_function *function)
{
    struct jsym_symfile *host = partition->host;

    if (host) {
        jsym_image_append(&host->image, function);
        host->usage.count++;
        host->usage.weight += jsym_weight(function);
        jsym_touch(partition, host);
    } else {
        size_t slot = jsym_find_slot(partition, function->start);
        jsym_replace_run(partition, (struct jsym_run){slot, slot}, partition->own, 1);
        partition->announcer.newcomer = partition->own;
        partition->unmerged = function->start;
        partition->unmerged_weight += jsym_weight(function);
    }
    partition->host = partition->own = NULL;
    partition->weight += jsym_weight(function);
    jsym_announcer_note_arrival(&partition->announcer, function);
}

void jsym_partition_erase(struct jsym_partition *partition, const jitsym_function *function)
{
    size_t slot = jsym_find_slot(partition, function->start);
    struct jsym_symfile *symfile = jsym_symfile_at(partition, slot);
    size_t weight = jsym_weight(function);

    partition->weight -= weight;
    symfile->usage.weight -= weight;
    symfile->usage.erased_weight += weight;
    if (--symfile->usage.count || symfile == partition->host) {
        jsym_image_erase(&symfile->image, function);
        jsym_touch(partition, symfile);
    } else {
        jsym_replace_run(partition, (struct jsym_run){slot, slot + 1}, NULL, 0);
    }
}

static bool needs_tidying(struct jsym_partition *partition, const struct jsym_symfile *symfile)
{
    const struct jsym_usage *usage = &symfile->usage;

    if (symfile->listing.retired || !symfile->listing.listed)
        return false;
    return usage->erased_weight > usage->weight / 2 ||
           (usage->count > 1 && jsym_is_warm(partition, symfile) &&
            usage->weight > 2 * jsym_warm_weight(partition));
}

static void tidy(struct jsym_partition *partition)
{
    for (struct jsym_symfile *symfile = partition->announcer.queue; symfile;) {
        if (!needs_tidying(partition, symfile)) {
            symfile = symfile->listing.next_queued;
            continue;
        }
        size_t slot = jsym_find_slot(partition, symfile->span.start);
        struct jsym_run run =
            jsym_with_small_neighbours(partition, (struct jsym_run){slot, slot + 1});
        if (!jsym_regroup(partition, run, (struct jsym_regrouping){0}))
            return;
        symfile = partition->announcer.queue;
    }
}

static void free_all_if_empty(struct jsym_partition *partition)
{
    if (partition->count)
        return;
    jsym_spare_symfiles_clear(&partition->announcer.spares);
    free(partition->slots);
    partition->slots = NULL;
    partition->capacity = 0;
}

void jsym_partition_unreserve(struct jsym_partition *partition)
{
    if (partition->own)
        jsym_symfile_destroy(partition->own);
    partition->host = partition->own = NULL;
}

void jsym_partition_settle(struct jsym_partition *partition)
{
    jsym_partition_unreserve(partition);
    tidy(partition);
    jsym_announcer_run_round(&partition->announcer, partition->weight);
    free_all_if_empty(partition);
    partition->clock++;
}

void jsym_partition_clear(struct jsym_partition *partition)
{
    jsym_replace_run(partition, (struct jsym_run){0, partition->count}, NULL, 0);
    jsym_partition_settle(partition);
}
