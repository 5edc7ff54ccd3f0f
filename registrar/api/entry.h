/* What every public call does first and last. */
#ifndef JSYM_ENTRY_H
#define JSYM_ENTRY_H

#include <jitsym.h>
#include <stdatomic.h>
#include <stdbool.h>

/* Nothing listens and nothing is registered, so nothing is worth recording. */
extern atomic_bool jsym_dormant;

static inline bool jsym_is_dormant(void)
{
    return atomic_load_explicit(&jsym_dormant, memory_order_relaxed);
}

/* Takes the lock and, the first time, starts the outputs. Only a success needs jsym_leave. */
jitsym_status jsym_enter(void);

/* Releases the lock and returns `status`. */
jitsym_status jsym_leave(jitsym_status status);

static inline jitsym_status jsym_check_range(const void *start, size_t size)
{
    if (!size)
        return JITSYM_ERROR_ZERO_SIZE;
    return size > UINTPTR_MAX - (uintptr_t)start ? JITSYM_ERROR_RANGE_WRAPS : JITSYM_OK;
}

#endif
