/* Rewrites a run of symfiles from the registry's records. */
#ifndef JSYM_REGROUP_H
#define JSYM_REGROUP_H

#include "registrar/partition/slots.h"

struct jsym_regrouping {
    bool warm;
    /* For code about to arrive: leave room for it, or else cut the symfiles so that it will have
     * its place to itself once the functions there are freed. */
    const jitsym_function *make_room_for;
    struct jsym_range cut_around;
    uint64_t touched_at;
};

/* Reads the lowest few of the range's functions that belong in symfiles, and takes their part off
 * the range. Returns how many it read, which may be none. */
size_t jsym_read_included(struct jsym_range *range, jitsym_function *functions, size_t most);

/* Returns false, and leaves the run as it is, if memory has run out. */
bool jsym_regroup(struct jsym_partition *partition, struct jsym_run run,
                  struct jsym_regrouping options);

/* A run that is being rewritten anyway takes in the small symfiles beside it. */
struct jsym_run jsym_with_small_neighbours(struct jsym_partition *partition, struct jsym_run run);

#endif
