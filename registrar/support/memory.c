#include "registrar/support/memory.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

static const jitsym_allocator libc_allocator; /* only its address counts */
static jitsym_allocator jit_allocator;
static _Atomic(const jitsym_allocator *) allocator_in_use;

/* Returns the allocator in use, which the first to ask decides. */
static const jitsym_allocator *settle_on(const jitsym_allocator *wanted)
{
    const jitsym_allocator *found = NULL;
    return atomic_compare_exchange_strong(&allocator_in_use, &found, wanted) ? wanted : found;
}

bool jsym_choose_allocator(const jitsym_allocator *allocator)
{
    static atomic_bool was_called;

    if (atomic_exchange(&was_called, true))
        return false;
    jit_allocator = *allocator;
    return settle_on(&jit_allocator) == &jit_allocator;
}

const jitsym_allocator *jsym_chosen_allocator(void)
{
    return allocator_in_use == &jit_allocator ? &jit_allocator : NULL;
}

static inline bool uses_libc(void)
{
    const jitsym_allocator *found = atomic_load_explicit(&allocator_in_use, memory_order_acquire);
    return (found ? found : settle_on(&libc_allocator)) == &libc_allocator;
}

/* Callers report errno, as malloc sets it. */
static void *allocate_from_jit(void *block, size_t size)
{
    size += !size;
    block = block ? jit_allocator.reallocate(jit_allocator.context, block, size)
                  : jit_allocator.allocate(jit_allocator.context, size);
    if (!block)
        errno = ENOMEM;
    return block;
}

void *jsym_malloc(size_t size)
{
    return uses_libc() ? malloc(size) : allocate_from_jit(NULL, size);
}

void *jsym_calloc(size_t count, size_t size)
{
    if (uses_libc())
        return calloc(count, size);
    void *block = __builtin_mul_overflow(count, size, &size) ? NULL : allocate_from_jit(NULL, size);
    return block ? memset(block, 0, size) : NULL;
}

void *jsym_realloc(void *block, size_t size)
{
    return uses_libc() ? realloc(block, size) : allocate_from_jit(block, size);
}

void jsym_free(void *block)
{
    if (!block)
        return;
    if (uses_libc())
        free(block);
    else
        jit_allocator.release(jit_allocator.context, block);
}
