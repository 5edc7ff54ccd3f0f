/* Other copies of the library in this process, such as those inside two plugins. They can share the
 * debugger's list and the names of files, so they share one lock for these. */
#ifndef JSYM_PEERS_H
#define JSYM_PEERS_H

#include "registrar/core/lock.h"

/* Needs the library's own lock, which keeps a fork from coming between the two calls. Run none of
 * the JIT's code in between. */
void jsym_lock_peers(void);
void jsym_unlock_peers(void);

/* For hot paths. Returns whether to unlock. */
static inline bool jsym_lock_peers_if_threaded(void)
{
    if (JSYM_IS_ONLY_THREAD)
        return false;
    jsym_lock_peers();
    return true;
}

/* For a copy that is being unloaded. Needs the library's lock. */
void jsym_leave_peers(void);

#endif
