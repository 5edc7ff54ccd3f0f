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
