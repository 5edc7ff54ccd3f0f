/* Checks and memory for support code, which also runs without cmocka. */
#ifndef UNIT_REQUIRE_H
#define UNIT_REQUIRE_H

#include <stdio.h>
#include <stdlib.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* The message says what is wrong if the condition is false. */
#define REQUIRE(condition, ...)                             \
    do {                                                    \
        if (!(condition)) {                                 \
            fprintf(stderr, "%s:%d: ", __FILE__, __LINE__); \
            fprintf(stderr, __VA_ARGS__);                   \
            fprintf(stderr, " [%s]\n", #condition);         \
            abort();                                        \
        }                                                   \
    } while (0)

static inline void *zeroed(size_t count, size_t size)
{
    void *block = calloc(count ? count : 1, size);
    REQUIRE(block, "the test ran out of memory");
    return block;
}

/* Makes room for one more item in an array that only this function has sized. */
static inline void *with_room(void *items, size_t count, size_t size)
{
    if (items && count & (count - 1))
        return items;
    void *larger = realloc(items, (count ? 2 * count : 1) * size);
    REQUIRE(larger, "the test ran out of memory");
    return larger;
}

#endif
