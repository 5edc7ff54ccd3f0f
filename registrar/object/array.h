/* Arrays from malloc that keep no capacity: they double whenever the count is a power of two. */
#ifndef JSYM_ARRAY_H
#define JSYM_ARRAY_H

#include <stdbool.h>
#include <stdlib.h>

/* Returns the array with room for one more, or else NULL, and then sets `*failed`. */
static inline void *jsym_with_room(void *items, size_t count, size_t item_size, bool *failed)
{
    if (count & (count - 1))
        return items;
    items = realloc(items, (count ? 2 * count : 1) * item_size);
    *failed |= !items;
    return items;
}

#endif
