/* Functions that are large in one respect each. The tests of the limits use them too. */
#ifndef BENCH_LARGE_FUNCTIONS_H
#define BENCH_LARGE_FUNCTIONS_H

#include <jitsym/variables.h>

struct dimension {
    const char *name;
    uint32_t usual; /* how many an ordinary function has */
    uint32_t limit;
    jitsym_status past_the_limit;
    /* Describes a function with `count` of them, in LARGE_FUNCTION_SIZE(count) bytes. */
    void (*describe)(jitsym_builder *b, jitsym_types *types, uint32_t count);
};

#define LARGE_FUNCTION_SIZE(count) (4 * (size_t)(count) + 64)

/* The last has no name. */
extern const struct dimension dimensions[];

/* Makes the types, describes the function as "large", and commits it. */
jitsym_status commit_large_function(const struct dimension *dimension, uint32_t count,
                                    const void *code);

/* Reads it back as a listener and a profiler would, and removes it. Lookup must be on. */
jitsym_status read_and_remove_large_function(const void *code);

#endif
