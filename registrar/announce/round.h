/* The order of a round, and why:
 *
 * 1. Register what is new or changed. Other threads run between events and may hit a breakpoint,
 *    and GDB disables a breakpoint whose function it cannot find, so no function may be missing.
 * 2. Unregister what that replaces. A symfile that the debugger may hold is kept instead, and its
 *    successors wait in the queue.
 * 3. Register an ELF file. Only that makes GDB re-set its breakpoints, which takes them out of
 *    freed code and rids them of pointers into the symfiles of step 2. A new symfile serves, and
 *    failing that an empty file. */
#ifndef JSYM_ROUND_H
#define JSYM_ROUND_H

#include "registrar/announce/announcer.h"
#include "registrar/announce/script.h"

// NOLINTBEGIN(bugprone-macro-parentheses): `symfile` is the name being declared
#define JSYM_FOR_EACH_SYMFILE(symfile, first) \
    for (struct jsym_symfile *symfile = (first); symfile; symfile = symfile->listing.next)
// NOLINTEND(bugprone-macro-parentheses)

struct jsym_round {
    struct jsym_announcer *announcer;
    uint64_t epoch; /* the script's, when the round began */
    enum jsym_policy policy;
    bool latest_is_awaited;
    bool needs_reset;
    bool has_reset;
};

#endif
