/* Seeded numbers that are the same on every machine. */
#ifndef UNIT_RANDOM_H
#define UNIT_RANDOM_H

#include <stdbool.h>
#include <stdint.h>

static inline uint64_t scramble(uint64_t value)
{
    for (int round = 0; round < 3; round++)
        value = (value ^ value >> 31) * UINT64_C(0x9e3779b97f4a7c15);
    return value ^ value >> 32;
}

static inline uint64_t random_below(uint64_t *state, uint64_t bound)
{
    return scramble(++*state) % bound;
}

static inline bool one_in(uint64_t *state, uint64_t odds)
{
    return random_below(state, odds) == 0;
}

/* Below 2^bits, with each length equally likely, so that every width of an encoding comes up. */
static inline uint64_t random_magnitude(uint64_t *state, unsigned bits)
{
    uint64_t length = random_below(state, bits + 1);
    return random_below(state, UINT64_C(1) << length);
}

#endif
