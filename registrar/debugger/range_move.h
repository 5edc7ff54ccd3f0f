/* What debuggers hear when a whole range moves: the old symfiles go, and new ones come, in one
 * round or two. Needs the library's lock. */
#ifndef JSYM_RANGE_MOVE_H
#define JSYM_RANGE_MOVE_H

#include "registrar/debugger/parking.h"
#include "registrar/debugger/partitions.h"
#include "registrar/debugger/stray_breakpoints.h"

struct jsym_range_move {
    struct jsym_range from, to;
    jitsym_function
        *functions; /* those in `from`; only their ranges last once the registry changes */
    size_t count;

    /* The work in progress. */
    bool has_snapshot;
    struct jsym_code_snapshot snapshot;
    size_t parked_count;
    struct jsym_parking parkings[JSYM_MAX_PARTITIONS];
};

/* Before the registry changes. Returns false, and needs no further call, if memory has run out. */
bool jsym_begin_range_move(struct jsym_range_move *move);

/* After it has. Returns the part of `to` that memory did not suffice for, and that the registry
 * must forget before jsym_end_range_move. */
struct jsym_range jsym_add_moved_functions(struct jsym_range_move *move);

void jsym_end_range_move(struct jsym_range_move *move);

#endif
