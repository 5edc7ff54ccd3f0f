/* Seeded changes in three phases: grow to a population, churn, and shrink to nothing. */
#ifndef UNIT_WORKLOAD_H
#define UNIT_WORKLOAD_H

#include "testsuite/unit/support/model.h"

/* Where new code goes. */
enum layout {
    LAYOUT_DENSE,      /* anywhere in a crowded arena, so that overlaps are common */
    LAYOUT_SPARSE,     /* pages apart */
    LAYOUT_EVERYWHERE, /* on both sides of the program and its libraries */
    LAYOUT_UPWARD,
    LAYOUT_DOWNWARD,
    LAYOUT_STREAMS /* several arenas at once, some filled up and some down */
};

enum { STREAM_COUNT = 6, REMEMBERED_HOLES = 64 };

struct workload {
    enum layout layout;
    size_t population;
    size_t churn_steps;
    uint64_t random;    /* the seed */
    unsigned wild_odds; /* one function in so many is wild */
    /* If given, workload_arena_size bytes. The library treats code that it can read differently. */
    void *arena;

    enum { PHASE_GROW, PHASE_CHURN, PHASE_SHRINK } phase;
    size_t steps_in_phase;
    uint32_t last_id;
    size_t stream_used[STREAM_COUNT];
    struct function holes[REMEMBERED_HOLES]; /* where functions were; `size` 0 if unused */
};

/* Not for LAYOUT_EVERYWHERE. */
size_t workload_arena_size(const struct workload *workload);

/* Returns false when the work is over. */
bool workload_next(struct workload *workload, const struct model *model, struct change *change);

#endif
