#include "pool.h"

#include "source.h"

#include <stdlib.h>
#include <string.h>

struct allocation {
    struct allocation *previous;
    max_align_t contents[];
};

static struct allocation *newest;

void *pool_allocate(size_t size)
{
    struct allocation *allocation = calloc(1, sizeof *allocation + size);
    if (!allocation)
        fail("out of memory");
    allocation->previous = newest;
    newest = allocation;
    return allocation->contents;
}

char *pool_copy_string(const char *text, size_t length)
{
    return memcpy(pool_allocate(length + 1), text, length);
}

void pool_free_all(void)
{
    while (newest) {
        struct allocation *previous = newest->previous;
        free(newest);
        newest = previous;
    }
}
