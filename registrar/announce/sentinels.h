/* Whether a debugger has read a symfile's variables, as it does for a watchpoint.
 *
 * A sentinel is a page that the process never touches, and that the location of each variable reads
 * in passing. The debugger's read makes the kernel map the page, and the process can ask whether it
 * has. Symfiles may share one. Needs the library's lock. */
#ifndef JSYM_SENTINELS_H
#define JSYM_SENTINELS_H

#include <stdbool.h>
#include <stdint.h>

/* Returns 0 if none can be mapped. */
uintptr_t jsym_choose_sentinel(bool is_for_several_functions);

/* These two are only for use under JSYM_DEBUGGER. The first is to follow each look for stops. */
void jsym_update_sentinels(void);
bool jsym_may_be_watched(uintptr_t sentinel);

#endif
