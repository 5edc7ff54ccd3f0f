/* The DWARF expressions that compilers, linkers and assembly code put into unwind rules. */
#ifndef JSYM_EVALUATE_H
#define JSYM_EVALUATE_H

#include "registrar/lookup/step.h"

/* Async-signal-safe. `*value` is on the stack at the start, and gets the result. The errors are
 * JITSYM_ERROR_BAD_FRAME for unreadable memory, and otherwise JITSYM_ERROR_NO_UNWIND_RULES. */
jitsym_status jsym_evaluate(struct jsym_cursor code, const jitsym_frame *frame,
                            struct jsym_pages *pages, uintptr_t *value);

#endif
