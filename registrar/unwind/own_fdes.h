/* The FDEs that the JIT has given libgcc itself. One of ours would hide such an FDE, and its
 * personality routine with it. libgcc is asked without the library's lock (see libgcc.h), so its
 * answer waits here until the output hears of the function. Needs the lock. */
#ifndef JSYM_UNWIND_OWN_FDES_H
#define JSYM_UNWIND_OWN_FDES_H

#include "registrar/support/word_map.h"

/* Before the output opens. It lets go of the lock meanwhile. */
void jsym_look_for_all_own_fdes(void);

/* `entries` are the output's, by start. Returns false if memory ran out while looking. */
bool jsym_own_fdes_open(const struct jsym_word_map *entries);
void jsym_own_fdes_close(void);

/* Returns the unwinders that must not get the function at `start`, once. */
unsigned jsym_take_own_fde(uintptr_t start);

#endif
