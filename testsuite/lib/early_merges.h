#ifndef TEST_EARLY_MERGES_H
#define TEST_EARLY_MERGES_H

#include <stddef.h>

/* Only the static library shows it. */
extern __attribute__((weak)) size_t jsym_fewest_to_merge;

/* Has a small program's symfiles merge as a large one's do. */
static inline void merge_early(void)
{
    if (&jsym_fewest_to_merge)
        jsym_fewest_to_merge = 0;
}

#endif
