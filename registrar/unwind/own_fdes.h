/* The FDEs that the JIT has given libgcc itself. One of ours would hide such an FDE, and its
 * personality routine with it. libgcc is asked without the library's lock (see libgcc.h), so its
 * answer waits here until the output hears of the function. All but the inline call need the lock.
 */
#ifndef JSYM_UNWIND_OWN_FDES_H
#define JSYM_UNWIND_OWN_FDES_H

#include "registrar/support/word_map.h"

#include <jitsym.h>
#include <stdatomic.h>

extern atomic_bool jsym_unwind_is_known_off;

static inline bool jsym_unwind_may_be_on(void)
{
    return !atomic_load_explicit(&jsym_unwind_is_known_off, memory_order_relaxed);
}

/* Before a commit at `start`, and before the output opens. Both let go of the lock meanwhile. */
jitsym_status jsym_look_for_own_fde(uintptr_t start);
void jsym_look_for_all_own_fdes(void);

/* `entries` are the output's, by start. Returns false if memory ran out while looking. */
bool jsym_own_fdes_open(const struct jsym_word_map *entries);
void jsym_own_fdes_close(void);

/* Returns the unwinders that must not get the function at `start`, once. */
unsigned jsym_take_own_fde(uintptr_t start);

#endif
