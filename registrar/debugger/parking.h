/* Makes a debugger take its breakpoints out of some functions for a while. GDB disables a
 * breakpoint whose function is missing at a re-set, so meanwhile a symfile shows the functions in
 * spare memory, where traps do no harm. Needs the library's lock. */
#ifndef JSYM_PARKING_H
#define JSYM_PARKING_H

#include "registrar/partition/partition.h"

struct jsym_parking {
    struct jsym_symfile *symfile;
    void *memory;
    uintptr_t shift; /* from a function's own address to its place in `memory` */
};

/* Queues that symfile. The caller then erases the functions and has a round run.
 * Takes them by rising address. Returns false if memory has run out. */
bool jsym_park(struct jsym_parking *parking, struct jsym_partition *partition,
               jitsym_function *functions, size_t count);

/* Once the functions have been placed again. Runs a round. */
void jsym_unpark(struct jsym_parking *parking, struct jsym_partition *partition);

#endif
