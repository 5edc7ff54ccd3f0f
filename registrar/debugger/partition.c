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

#include "registrar/debugger/gdb_command.h"

#include <stdlib.h>

enum { TIER_COUNT = 3, LARGEST_WEIGHT = 32768, SMALLEST_OPEN_GAP = 4096 };
static const size_t tier_weights[TIER_COUNT] = {16, 512, 16384};

enum { WARM_WEIGHT_PER_ROOT = 5, SMALLEST_WARM_WEIGHT = 64, LARGEST_WARM_WEIGHT = 8192 };
_Static_assert(2 * LARGEST_WARM_WEIGHT <= JSYM_MAX_FUNCTIONS_WITH_ROOM, "warm images have room");

/* The slots [first, end). */
struct run {
    size_t first;
    size_t end;
};

static struct jsym_symfile *symfile_at(const struct jsym_partition *partition, size_t slot)
{
    return partition->slots[slot].symfile;
}

/* The first slot whose span ends above `address`, or else `count`. */
static size_t find_slot(const struct jsym_partition *partition, uintptr_t address)
{
    size_t low = 0;

    if (!partition->count || partition->slots[partition->count - 1].end <= address)
        return partition->count;
    for (size_t count = partition->count; count > 1; count -= count / 2)
        low += partition->slots[low + count / 2 - 1].end <= address ? count / 2 : 0;
    return low;
}

static struct run find_overlaps(const struct jsym_partition *partition, struct jsym_range range)
{
    struct run run = {find_slot(partition, range.start), 0};

    for (run.end = run.first; run.end < partition->count; run.end++)
        if (symfile_at(partition, run.end)->span.start >= range.end)
            break;
    return run;
}

static bool reserve_slots(struct jsym_partition *partition, size_t more)
{
    size_t capacity = 2 * (partition->count + more);

    if (partition->count + more <= partition->capacity)
        return true;
    void *slots = realloc(partition->slots, capacity * sizeof *partition->slots);
    if (!slots)
        return false;
    partition->slots = slots;
    partition->capacity = capacity;
    return true;
}

static uint64_t current_command(const struct jsym_partition *partition)
{
    return partition->watches_gdb_commands ? jsym_gdb_command() : 0;
}

static bool gdb_may_hold(const struct jsym_partition *partition, size_t slot)
{
    uint64_t command = current_command(partition);
    return command && symfile_at(partition, slot)->usage.made_in_command != command;
}

/* Retires a run, and puts in its place the `count` symfiles chained from `chain`. */
static void replace_run(struct jsym_partition *partition, struct run run,
                        struct jsym_symfile *chain, size_t count)
{
    for (size_t slot = run.first; slot < run.end; slot++)
        jsym_announcer_retire(&partition->announcer, symfile_at(partition, slot));
    if (run.end < partition->count)
        memmove(&partition->slots[run.first + count], &partition->slots[run.end],
                (partition->count - run.end) * sizeof *partition->slots);
    partition->count += count - (run.end - run.first);
    /* The chain runs from the highest down. */
    for (struct jsym_symfile *next; chain; chain = next) {
        next = chain->listing.next_queued;
        chain->usage.made_in_command = current_command(partition);
        partition->slots[run.first + --count] =
            (struct jsym_partition_slot){chain->span.end, chain};
        jsym_announcer_queue(&partition->announcer, chain);
    }
}

/* Warmth --------------------------------------------------------------------------------------- */

static size_t warm_weight(struct jsym_partition *partition)
{
    size_t root = partition->weight_root;

    while (root * root < partition->weight)
        root++;
    while (root * root > partition->weight)
        root--;
    partition->weight_root = root;
    root *= WARM_WEIGHT_PER_ROOT;
    if (root < SMALLEST_WARM_WEIGHT)
        return SMALLEST_WARM_WEIGHT;
    return root < LARGEST_WARM_WEIGHT ? root : LARGEST_WARM_WEIGHT;
}

/* A symfile cools in as many calls as there are functions. So merging it into a large one and
 * splitting that again costs a constant for each call, whatever the JIT does. */
static bool was_touched_lately(const struct jsym_partition *partition,
                               const struct jsym_symfile *symfile)
{
    return symfile->usage.touched_at &&
           partition->clock - symfile->usage.touched_at <= partition->weight;
}

static void touch(struct jsym_partition *partition, struct jsym_symfile *symfile)
{
    if (symfile->usage.touched_at != partition->clock)
        symfile->usage.touched_twice = was_touched_lately(partition, symfile);
    symfile->usage.touched_at = partition->clock;
    jsym_announcer_queue(&partition->announcer, symfile);
}

static bool is_warm(const struct jsym_partition *partition, const struct jsym_symfile *symfile)
{
    return symfile->usage.touched_twice && was_touched_lately(partition, symfile);
}

/* Regrouping ----------------------------------------------------------------------------------- */

struct regrouping {
    bool warm;
    /* A function about to arrive: leave room for it, or else cut the groups so that it will have
     * its place to itself once the functions there are freed. */
    const jitsym_function *make_room_for;
    const jitsym_function *cut_around;

    uint64_t touched_at;
    jitsym_function *functions;
    size_t count;
    struct jsym_symfile *chain;
    size_t chain_length;
};

static void collect_function(void *context, const jitsym_function *function)
{
    struct regrouping *job = context;
    job->functions[job->count++] = *function;
}

static bool build_piece(const struct jsym_partition *partition, struct regrouping *job,
                        size_t first, size_t end)
{
    struct jsym_image_contents contents = {
        .functions = job->functions + first, .count = end - first, .with_room = job->warm};
    struct jsym_range span = {job->functions[first].start,
                              jsym_function_end(&job->functions[end - 1])};

    if (job->make_room_for && jsym_ranges_overlap(span, jsym_function_range(job->make_room_for)))
        contents.expected = job->make_room_for;
    struct jsym_symfile *piece = jsym_symfile_create(partition->format, contents);
    if (!piece)
        return false;
    piece->usage.touched_at = job->touched_at;
    piece->usage.touched_twice = job->warm;
    piece->listing.next_queued = job->chain;
    job->chain = piece;
    job->chain_length++;
    return true;
}

/* Splits [first, end) into as few pieces of about equal weight as the limit allows. */
static bool build_pieces(struct jsym_partition *partition, struct regrouping *job, size_t first,
                         size_t end)
{
    size_t limit = job->warm ? warm_weight(partition) : LARGEST_WEIGHT;
    size_t remaining = 0;

    for (size_t i = first; i < end; i++)
        remaining += jsym_weight(&job->functions[i]);
    while (first < end) {
        size_t next = end;
        if (remaining > limit) {
            size_t after = remaining - remaining / ((remaining + limit - 1) / limit);
            next = first;
            do /* a function that is heavy by itself gets a piece to itself */
                remaining -= jsym_weight(&job->functions[next++]);
            while (remaining > after && jsym_weight(&job->functions[next]) <= limit);
        }
        if (!build_piece(partition, job, first, next))
            return false;
        first = next;
    }
    return true;
}

static bool build_groups(struct jsym_partition *partition, struct regrouping *job)
{
    size_t below = 0;

    if (!job->cut_around)
        return build_pieces(partition, job, 0, job->count);
    while (below < job->count &&
           jsym_function_end(&job->functions[below]) <= job->cut_around->start)
        below++;
    size_t above = below;
    while (above < job->count && job->functions[above].start < jsym_function_end(job->cut_around))
        above++;
    return build_pieces(partition, job, 0, below) && build_pieces(partition, job, below, above) &&
           build_pieces(partition, job, above, job->count);
}

static bool regroup(struct jsym_partition *partition, struct run run, struct regrouping job)
{
    uintptr_t start = symfile_at(partition, run.first)->span.start;
    size_t function_count = 0;

    for (size_t slot = run.first; slot < run.end; slot++) {
        const struct jsym_symfile *symfile = symfile_at(partition, slot);
        function_count += symfile->usage.count;
        job.warm |= is_warm(partition, symfile);
        if (symfile->usage.touched_at > job.touched_at)
            job.touched_at = symfile->usage.touched_at;
    }
    job.functions = malloc((function_count + 1) * sizeof *job.functions);
    if (!job.functions)
        return false;
    jitsym_for_each((const void *)start, partition->slots[run.end - 1].end - start,
                    collect_function, &job);
    bool built = build_groups(partition, &job) && reserve_slots(partition, job.chain_length);
    free(job.functions);

    if (built)
        replace_run(partition, run, job.chain, job.chain_length);
    for (struct jsym_symfile *next; !built && job.chain; job.chain = next) {
        next = job.chain->listing.next_queued;
        jsym_symfile_destroy(job.chain);
    }
    return built;
}

static size_t weight_at(const struct jsym_partition *partition, size_t slot)
{
    return symfile_at(partition, slot)->usage.weight;
}

static bool is_scrap(struct jsym_partition *partition, size_t slot, size_t total)
{
    size_t weight = weight_at(partition, slot);
    return (weight < tier_weights[0] || weight + total <= warm_weight(partition)) &&
           !gdb_may_hold(partition, slot);
}

/* A run that is being rewritten anyway takes in the scraps beside it. */
static struct run with_small_neighbours(struct jsym_partition *partition, struct run run)
{
    size_t total = 0;

    for (size_t slot = run.first; slot < run.end; slot++)
        total += weight_at(partition, slot);
    while (run.first && is_scrap(partition, run.first - 1, total))
        total += weight_at(partition, --run.first);
    while (run.end < partition->count && is_scrap(partition, run.end, total))
        total += weight_at(partition, run.end++);
    return run;
}

/* Tiers ---------------------------------------------------------------------------------------- */

static bool joins_tier(struct jsym_partition *partition, size_t slot, size_t tier_weight)
{
    const struct jsym_symfile *symfile = symfile_at(partition, slot);

    return symfile->usage.weight < tier_weight && !gdb_may_hold(partition, slot) &&
           !(is_warm(partition, symfile) && symfile->usage.weight >= warm_weight(partition) / 2);
}

static struct jsym_range gap_below(const struct jsym_partition *partition, size_t slot)
{
    return (struct jsym_range){partition->slots[slot - 1].end,
                               symfile_at(partition, slot)->span.start};
}

static void note_cut(struct jsym_partition *partition, size_t slot)
{
    if (!slot || slot == partition->count)
        return;
    struct jsym_range gap = gap_below(partition, slot);
    if (gap.end - gap.start >= SMALLEST_OPEN_GAP)
        partition->cuts[partition->cut_count++ % JSYM_REMEMBERED_CUTS] =
            gap.start + (gap.end - gap.start) / 2;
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

/* Merges around the symfile at `address`, but never across the place of the function to come. */
static void merge_tiers(struct jsym_partition *partition, uintptr_t address, uintptr_t coming)
{
    for (unsigned tier = 0; tier < TIER_COUNT; tier++) {
        size_t slot = find_slot(partition, address);
        size_t barrier = find_slot(partition, coming);
        size_t limit = tier_weights[tier];
        if (slot == partition->count || !joins_tier(partition, slot, limit))
            continue;

        struct run run = {slot, slot + 1};
        size_t total = weight_at(partition, slot);
        while (run.first && run.first != barrier && joins_tier(partition, run.first - 1, limit) &&
               !is_open_below(partition, run.first))
            total += weight_at(partition, --run.first);
        while (run.end < partition->count && run.end != barrier &&
               joins_tier(partition, run.end, limit) && !is_open_below(partition, run.end))
            total += weight_at(partition, run.end++);
        if (total < limit || !regroup(partition, run, (struct regrouping){0}))
            return;
    }
}

/* The partition's calls ------------------------------------------------------------------------ */

/* The symfile with a text section around the function, or NULL. */
static struct jsym_symfile *find_host(const struct jsym_partition *partition, struct run overlaps,
                                      const jitsym_function *function)
{
    if (overlaps.end - overlaps.first != 1)
        return NULL;
    struct jsym_symfile *symfile = symfile_at(partition, overlaps.first);
    return jsym_image_covers(&symfile->image, function) ? symfile : NULL;
}

/* Whether `place` is a gap next to the symfile that starts at `address`. */
static bool is_just_beside(const struct jsym_partition *partition, struct run place,
                           uintptr_t address)
{
    return place.first == place.end &&
           ((place.first && symfile_at(partition, place.first - 1)->span.start == address) ||
            (place.end < partition->count &&
             symfile_at(partition, place.end)->span.start == address));
}

bool jsym_partition_reserve(struct jsym_partition *partition, const jitsym_function *function)
{
    struct jsym_range range = jsym_function_range(function);

    /* Merging now, and not when the last symfile came, lets this one double as the re-set. While
     * the JIT goes on in one place, there is no need to look before a tier's worth has gathered. */
    struct run overlaps = find_overlaps(partition, range);
    if (partition->unmerged_weight && (partition->unmerged_weight >= tier_weights[0] ||
                                       !is_just_beside(partition, overlaps, partition->unmerged))) {
        merge_tiers(partition, partition->unmerged, function->start);
        partition->unmerged_weight = 0;
        overlaps = find_overlaps(partition, range);
    }

    struct jsym_symfile *host = find_host(partition, overlaps, function);
    if (host && !jsym_image_has_room(&host->image, function)) {
        struct regrouping job = {
            .warm = true, .make_room_for = function, .touched_at = partition->clock};
        if (!regroup(partition, with_small_neighbours(partition, overlaps), job))
            return false;
        overlaps = find_overlaps(partition, range);
        host = find_host(partition, overlaps, function);
    }
    partition->host = host;
    if (host)
        return true;

    if (overlaps.first < overlaps.end &&
        !regroup(partition, with_small_neighbours(partition, overlaps),
                 (struct regrouping){.cut_around = function}))
        return false;
    if (overlaps.first < overlaps.end)
        note_cut(partition, find_slot(partition, function->start));
    if (reserve_slots(partition, 1))
        partition->own =
            jsym_symfile_for_one(&partition->announcer.spares, partition->format, function);
    return partition->own != NULL;
}

bool jsym_partition_reserve_alone(struct jsym_partition *partition, const jitsym_function *function)
{
    if (reserve_slots(partition, 1))
        partition->own = jsym_symfile_create(
            partition->format, (struct jsym_image_contents){.functions = function, .count = 1});
    return partition->own != NULL;
}

void jsym_partition_place(struct jsym_partition *partition, const jitsym_function *function)
{
    struct jsym_symfile *host = partition->host;

    if (host) {
        jsym_image_append(&host->image, function);
        host->usage.count++;
        host->usage.weight += jsym_weight(function);
        touch(partition, host);
    } else {
        size_t slot = find_slot(partition, function->start);
        replace_run(partition, (struct run){slot, slot}, partition->own, 1);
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
    size_t slot = find_slot(partition, function->start);
    struct jsym_symfile *symfile = symfile_at(partition, slot);
    size_t weight = jsym_weight(function);

    partition->weight -= weight;
    symfile->usage.weight -= weight;
    symfile->usage.erased_weight += weight;
    if (--symfile->usage.count || symfile == partition->host) {
        jsym_image_erase(&symfile->image, function);
        touch(partition, symfile);
    } else {
        replace_run(partition, (struct run){slot, slot + 1}, NULL, 0);
    }
}

static bool needs_tidying(struct jsym_partition *partition, const struct jsym_symfile *symfile)
{
    const struct jsym_usage *usage = &symfile->usage;

    if (symfile->listing.retired || !symfile->listing.listed)
        return false;
    return usage->erased_weight > usage->weight / 2 ||
           (usage->count > 1 && is_warm(partition, symfile) &&
            usage->weight > 2 * warm_weight(partition));
}

static void tidy(struct jsym_partition *partition)
{
    for (struct jsym_symfile *symfile = partition->announcer.queue; symfile;) {
        if (!needs_tidying(partition, symfile)) {
            symfile = symfile->listing.next_queued;
            continue;
        }
        size_t slot = find_slot(partition, symfile->span.start);
        struct run run = with_small_neighbours(partition, (struct run){slot, slot + 1});
        if (!regroup(partition, run, (struct regrouping){0}))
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

void jsym_partition_settle(struct jsym_partition *partition)
{
    if (partition->own)
        jsym_symfile_destroy(partition->own);
    partition->host = partition->own = NULL;
    tidy(partition);
    jsym_announcer_run_round(&partition->announcer, partition->weight);
    free_all_if_empty(partition);
    partition->clock++;
}

void jsym_partition_clear(struct jsym_partition *partition)
{
    replace_run(partition, (struct run){0, partition->count}, NULL, 0);
    jsym_partition_settle(partition);
}
