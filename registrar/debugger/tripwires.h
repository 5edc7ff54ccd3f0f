/* Whether a debugger has read a variable of a symfile.
 *
 * A watchpoint in GDB 13 to 18 keeps pointers to its variable's symbols, and GDB crashes on them
 * once their symfile has been unregistered. So each symfile with variables has a tripwire: a page
 * that the process never touches, and that the location of each variable reads in passing. The
 * debugger's read makes the kernel map the page, and the process can ask whether it has.
 *
 * A tripwire is its page's address. 0 is none, and never trips. All of these need the lock. */
#ifndef JSYM_TRIPWIRES_H
#define JSYM_TRIPWIRES_H

#include <stdbool.h>
#include <stdint.h>

/* Returns 0 if there is none to be had. */
uintptr_t jsym_tripwire_take(void);
void jsym_tripwire_give_back(uintptr_t tripwire);

/* These two do nothing unless a debugger is there. */
void jsym_tripwire_reset(uintptr_t tripwire);
bool jsym_tripwire_is_tripped(uintptr_t tripwire);

#endif
