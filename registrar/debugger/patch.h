/* Keeps a debugger's breakpoints out of some bytes while the JIT writes them. Only under
 * JSYM_DEBUGGER. Needs the library's lock from one call to the other. */
#ifndef JSYM_PATCH_H
#define JSYM_PATCH_H

#include "registrar/symfile/image.h"

jitsym_status jsym_lift_breakpoints(struct jsym_range range);

/* Follows each jsym_lift_breakpoints. */
void jsym_restore_breakpoints(void);

#endif
