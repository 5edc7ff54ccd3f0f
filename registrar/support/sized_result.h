#ifndef JSYM_SIZED_RESULT_H
#define JSYM_SIZED_RESULT_H

#include <jitsym.h>
#include <string.h>

/* Copies `result` into a caller's structure, which begins with its size and may come from an
 * earlier or a later header. `first_size` is the size that the structure had when it was new. */
static inline jitsym_status jsym_hand_over(void *into, const void *result, size_t result_size,
                                           size_t first_size)
{
    enum { LARGEST_PLAUSIBLE = 1024 };
    size_t size = into ? *(size_t *)into : 0;

    if (!into || size < first_size || size > LARGEST_PLAUSIBLE)
        return JITSYM_ERROR_INVALID_ARGUMENT;
    memset(into, 0, size);
    memcpy(into, result, size < result_size ? size : result_size);
    *(size_t *)into = size;
    return JITSYM_OK;
}

#define JSYM_SIZE_THROUGH(type, field) (offsetof(type, field) + sizeof(((type *)0)->field))

#endif
