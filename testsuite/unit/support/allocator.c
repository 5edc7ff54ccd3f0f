#include "testsuite/unit/support/allocator.h"

#include <malloc.h>
#include <stdlib.h>

struct allocator allocator;

static bool fails(void)
{
    allocator.calls++;
    bool failing =
        allocator.fail_at && (allocator.keep_failing ? allocator.calls >= allocator.fail_at
                                                     : allocator.calls == allocator.fail_at);
    allocator.failures += failing;
    return failing;
}

static void *counted(void *block, int sign)
{
    if (block) {
        allocator.live_blocks += (size_t)sign;
        allocator.live_bytes += (size_t)sign * malloc_usable_size(block);
    }
    return block;
}

void *__wrap_malloc(size_t size)
{
    return fails() ? NULL : counted(malloc(size), 1);
}

void *__wrap_calloc(size_t count, size_t size)
{
    return fails() ? NULL : counted(calloc(count, size), 1);
}

void *__wrap_realloc(void *block, size_t size)
{
    return fails() ? NULL : counted(realloc(counted(block, -1), size), 1);
}

void __wrap_free(void *block)
{
    free(counted(block, -1));
}
