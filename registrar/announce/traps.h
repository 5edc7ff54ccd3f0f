/* Finds a debugger's breakpoints in generated code. That need be neither readable nor mapped, so it
 * is read through /proc. Only for use under JSYM_DEBUGGER, and with the library's lock. */
#ifndef JSYM_TRAPS_H
#define JSYM_TRAPS_H

#include "registrar/symfile/image.h"

/* Whether one of the function's lines starts with a trap. */
bool jsym_has_breakpoint(const jitsym_function *function);

/* Whether any instruction of the function is a trap, other than padding. */
bool jsym_has_trap(const jitsym_function *function);

/* Counts all that looks like a lone trap, operands included. So only a rise means something. */
size_t jsym_count_traps(struct jsym_range range);

/* The address of the first trap in the range that may be a breakpoint, or 0. A run of traps is
 * taken for padding, except where a line starts: GDB may have a breakpoint there. It has none by
 * name or line in `parked`, so that exception does not apply in it. */
uintptr_t jsym_find_breakpoint(struct jsym_range range, struct jsym_range parked);

#endif
