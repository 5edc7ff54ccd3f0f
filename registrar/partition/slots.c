#include "registrar/partition/slots.h"

#include "registrar/announce/stops.h"
#include "registrar/support/memory.h"

enum { WARM_WEIGHT_PER_ROOT = 5, SMALLEST_WARM_WEIGHT = 64, LARGEST_WARM_WEIGHT = 8192 };
_Static_assert(2 * LARGEST_WARM_WEIGHT <= JSYM_MAX_FUNCTIONS_WITH_ROOM, "warm images have room");

size_t jsym_fewest_to_merge = 256;

bool jsym_reserve_slots(struct jsym_partition *partition, size_t more)
{
    size_t capacity = 2 * (partition->count + more);

    if (partition->count + more <= partition->capacity)
        return true;
    void *slots = jsym_realloc(partition->slots, capacity * sizeof *partition->slots);
    if (!slots)
        return false;
    partition->slots = slots;
    partition->capacity = capacity;
    return true;
}

void jsym_replace_run(struct jsym_partition *partition, struct jsym_run run,
                      struct jsym_symfile *chain, size_t count)
{
    for (size_t slot = run.first; slot < run.end; slot++) {
        jsym_invalidate_merge(partition, jsym_symfile_at(partition, slot)->span);
        jsym_announcer_retire(&partition->announcer, jsym_symfile_at(partition, slot));
    }
    if (run.end < partition->count)
        memmove(&partition->slots[run.first + count], &partition->slots[run.end],
                (partition->count - run.end) * sizeof *partition->slots);
    partition->count += count - (run.end - run.first);
    /* The chain runs from the highest down. */
    for (struct jsym_symfile *next; chain; chain = next) {
        next = chain->listing.next;
        chain->usage.made_after_stop = jsym_stops.count;
        partition->slots[run.first + --count] =
            (struct jsym_partition_slot){chain->span.end, chain};
        jsym_announcer_queue(&partition->announcer, chain);
    }
}

size_t jsym_warm_weight(struct jsym_partition *partition)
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
