#ifndef JSYM_RANGE_H
#define JSYM_RANGE_H

#include <stdbool.h>
#include <stdint.h>

/* The addresses from `start` up to, but not including, `end`. */
struct jsym_range {
    uintptr_t start;
    uintptr_t end;
};

static inline bool jsym_ranges_overlap(struct jsym_range a, struct jsym_range b)
{
    return a.start < b.end && b.start < a.end;
}

#endif
