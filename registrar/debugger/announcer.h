/* Brings the descriptor's list, and the debugger, up to date with the symfiles that were made,
 * changed or retired. They wait in a queue, so that one round covers a whole call. */
#ifndef JSYM_ANNOUNCER_H
#define JSYM_ANNOUNCER_H

#include "registrar/debugger/symfile.h"

struct jsym_announcer {
    struct jsym_symfile *queue;
    /* A symfile of one function that no other holds, if the queue has one. */
    struct jsym_symfile *newcomer;
    /* The ends of the chain of listed symfiles. */
    struct jsym_symfile *foremost, *rearmost;
    /* The functions added since the last round: how many, and the latest. */
    size_t arrival_count;
    jitsym_function arrival;
    struct jsym_spare_symfiles spares; /* where retired symfiles go */
};

/* The symfile is new, or its image has changed. */
void jsym_announcer_queue(struct jsym_announcer *announcer, struct jsym_symfile *symfile);

/* Takes the symfile over, and destroys it once the debugger has let go of it. */
void jsym_announcer_retire(struct jsym_announcer *announcer, struct jsym_symfile *symfile);

/* The function's record must last until the next round. */
void jsym_announcer_note_arrival(struct jsym_announcer *announcer, const jitsym_function *function);

void jsym_announcer_run_round(struct jsym_announcer *announcer, size_t live_functions);

/* Has the debugger take its breakpoints out of code that it no longer knows. */
void jsym_force_breakpoint_reset(void);

#endif
