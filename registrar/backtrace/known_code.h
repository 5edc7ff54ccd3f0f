/* Native code that has no unwind rules, but whose instructions leave no doubt about its frame. All
 * of it is async-signal-safe. */
#ifndef JSYM_KNOWN_CODE_H
#define JSYM_KNOWN_CODE_H

#include "registrar/backtrace/walk.h"

/* Steps out of the return from a signal handler, or a call through a bad pointer. */
jitsym_status jsym_step_without_rules(struct jsym_walk *walk);

/* The same, and out of a PLT. */
jitsym_status jsym_step_in_object_without_rules(struct jsym_walk *walk);

/* The next instruction that does something. glibc's __memcpy_chk and its like fall through padding
 * that lies between two FDEs. */
uintptr_t jsym_skip_nops(uintptr_t pc, struct jsym_pages *pages);

#endif
