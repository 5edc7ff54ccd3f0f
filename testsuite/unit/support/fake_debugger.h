/* Plays the debugger: linking this replaces __jit_debug_register_code. It reads a symfile's
 * functions when it is registered and never again, as GDB and LLDB do. */
#ifndef UNIT_FAKE_DEBUGGER_H
#define UNIT_FAKE_DEBUGGER_H

#include "testsuite/unit/support/model.h"

struct debugger_counts {
    size_t events;
    size_t functions_read;
    size_t symfiles; /* known now */
};

extern struct debugger_counts debugger_counts;

/* Performs the change, applies it to the model if it succeeds, and checks what the debugger saw. */
jitsym_status watched_change(struct model *model, const struct change *change);

/* `formats` is how many debugger outputs are on if the call succeeds; it starts as 1. */
jitsym_status watched_configure(const char *outputs, unsigned formats);

#endif
