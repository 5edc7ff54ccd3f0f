/* The output for the unwinders in the process (docs/in-process.md). */
#ifndef JSYM_UNWIND_OUTPUT_H
#define JSYM_UNWIND_OUTPUT_H

#include "registrar/core/output.h"
#include "registrar/support/switches.h"

#include <stdatomic.h>

extern const struct jsym_output jsym_unwind_output;

extern atomic_bool jsym_unwind_is_known_off;

static inline bool jsym_unwind_may_be_on(void)
{
    return JITSYM_WITH_UNWIND &&
           !atomic_load_explicit(&jsym_unwind_is_known_off, memory_order_relaxed);
}

/* Before a commit at `start`: see own_fdes.h. Needs the lock, and lets go of it meanwhile. */
#if JITSYM_WITH_UNWIND
jitsym_status jsym_look_for_own_fde(uintptr_t start);
#else
#define jsym_look_for_own_fde(start) JITSYM_OK
#endif

#endif
