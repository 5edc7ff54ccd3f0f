/* Short ways to make and look at functions whose details do not matter. */
#ifndef UNIT_PLAIN_FUNCTIONS_H
#define UNIT_PLAIN_FUNCTIONS_H

#include "testsuite/unit/support/isolated.h"

#include <jitsym/listener.h>

#define assert_ok(call) assert_int_equal(call, JITSYM_OK)

/* Nothing is mapped here. */
#define CODE_BASE UINT64_C(0x200000000000)

static inline const void *at(uintptr_t offset)
{
    return (const void *)(CODE_BASE + offset);
}

static inline void count_function(void *count, const jitsym_function *function)
{
    (void)function;
    ++*(size_t *)count;
}

static inline size_t count_functions(void)
{
    size_t count = 0;

    assert_ok(jitsym_for_each(NULL, SIZE_MAX, count_function, &count));
    return count;
}

#endif
