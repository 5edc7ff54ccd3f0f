/* Brings the descriptor's list, and the debugger, up to date with the symfiles that were made,
 * changed or retired. They wait in a queue, so that one round covers a whole call. */
#ifndef JSYM_ANNOUNCER_H
#define JSYM_ANNOUNCER_H

#include "registrar/announce/symfile.h"

struct jsym_announcer {
    struct jsym_symfile *queue; /* new or changed */
    /* To be unregistered, now or once the debugger lets go. The oldest goes first: GDB 16 to 18
     * fail an assertion if a breakpoint has its name from one that goes before that of its line. */
    struct jsym_symfile *retired, *last_retired;
    bool retired_have_functions; /* some of them may */
    bool needs_overrides;
    /* A symfile of one function that no other holds, if the queue has one. */
    struct jsym_symfile *new_symfile;
    /* The functions added since the last round: how many, and the latest. */
    size_t added_count;
    jitsym_function latest_added;
    struct jsym_spare_symfiles spares; /* where retired symfiles go */
};

/* The symfile is new, or its image has changed. */
void jsym_announcer_queue(struct jsym_announcer *announcer, struct jsym_symfile *symfile);

/* Takes the symfile over, and destroys it once the debugger has let go of it. */
void jsym_announcer_retire(struct jsym_announcer *announcer, struct jsym_symfile *symfile);

/* The function's record must last until the next round. */
void jsym_announcer_note_added(struct jsym_announcer *announcer, const jitsym_function *function);

/* Erases the function from `symfile`, if that is given, and from the retired ones. If its code is
 * intact, a breakpoint in it can be seen; if not, one must be assumed. */
void jsym_announcer_erase(struct jsym_announcer *announcer, struct jsym_symfile *symfile,
                          const jitsym_function *function, bool code_is_intact);

/* Notes that the JIT has written new code. Returns whether a kept symfile claims that place. */
bool jsym_announcer_note_code(struct jsym_announcer *announcer, struct jsym_range range);

void jsym_announcer_run_round(struct jsym_announcer *announcer);

/* A round for one entry that is no symfile of ours. */
void jsym_announce_entry(struct jsym_entry *entry, bool is_arriving);

/* Lists such an entry for the script to find at the next stop, and returns the epoch. Returns 0,
 * with the entry off the list, if nothing may be deferred now. */
uint64_t jsym_defer_entry(struct jsym_entry *entry);

/* Takes it off again, unless the debugger may have read it. */
bool jsym_withdraw_deferred_entry(struct jsym_entry *entry, uint64_t epoch);

#endif
