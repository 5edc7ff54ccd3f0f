/* The output for the unwinders in the process (docs/in-process.md). */
#ifndef JSYM_UNWIND_OUTPUT_H
#define JSYM_UNWIND_OUTPUT_H

#include "registrar/core/output.h"

#include <stdatomic.h>

extern const struct jsym_output jsym_unwind_output;

/* An FDE of ours would hide one that the JIT has given libgcc, and its personality routine with it.
 * So a commit asks libgcc first, if these two say so. Only the second needs the library's lock. */
extern atomic_bool jsym_unwind_is_known_off;

static inline bool jsym_unwind_may_be_on(void)
{
    return !atomic_load_explicit(&jsym_unwind_is_known_off, memory_order_relaxed);
}

bool jsym_unwind_may_meet_own_fde(uintptr_t code);

#endif
