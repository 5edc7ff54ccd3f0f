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

/* Whether a trap in the range is where an instruction starts, as far as that can be told. */
bool jsym_may_have_breakpoint_in(struct jsym_range range);

#endif
