/* Where the data sections of original objects start. Needs the library's lock.
 *
 * LLDB takes an address to be in whatever it has loaded nearest below, so such a section would hide
 * the rest of a text section around it. The minimal build does without. */
#ifndef JSYM_DATA_STARTS_H
#define JSYM_DATA_STARTS_H

#include "registrar/support/switches.h"
#include "registrar/symfile/image.h"

#if JSYM_WITH_EXTRAS
/* If memory runs out, the address is left out. */
void jsym_add_data_start(uintptr_t address);
void jsym_remove_data_start(uintptr_t address);

/* Also true if some starts a few bytes outside the gap, or if that is very wide. */
bool jsym_may_hold_data(struct jsym_range gap);
#else
#define jsym_add_data_start(address) ((void)0)
#define jsym_remove_data_start(address) ((void)0)
#define jsym_may_hold_data(gap) false
#endif

#endif
