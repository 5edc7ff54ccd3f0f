/* Public structures that begin with their size, so that later releases can add fields. */
#ifndef JSYM_SIZED_RESULT_H
#define JSYM_SIZED_RESULT_H

#include <jitsym.h>
#include <stdbool.h>
#include <string.h>

static inline bool jsym_has_known_size(const void *structure, size_t first_size)
{
    enum { LARGEST_PLAUSIBLE = 1024 };
    const size_t *size = structure;

    return size && *size >= first_size && *size <= LARGEST_PLAUSIBLE;
}

/* A caller built against a later header passes a longer structure. That is fine as long as it asks
 * for nothing that this release lacks. */
static inline bool jsym_is_understood(const void *structure, size_t our_size)
{
    if (!jsym_has_known_size(structure, our_size))
        return false;
    for (size_t i = our_size; i < *(const size_t *)structure; i++)
        if (((const char *)structure)[i])
            return false;
    return true;
}

/* Copies `result` into a caller's structure, which begins with its size and may come from an
 * earlier or a later header. `first_size` is the size that the structure had when it was new. */
static inline jitsym_status jsym_hand_over(void *into, const void *result, size_t result_size,
                                           size_t first_size)
{
    if (!jsym_has_known_size(into, first_size))
        return JITSYM_ERROR_INVALID_ARGUMENT;
    size_t size = *(size_t *)into;
    memset(into, 0, size);
    memcpy(into, result, size < result_size ? size : result_size);
    *(size_t *)into = size;
    return JITSYM_OK;
}

#define JSYM_SIZE_THROUGH(type, field) (offsetof(type, field) + sizeof(((type *)0)->field))

#endif
