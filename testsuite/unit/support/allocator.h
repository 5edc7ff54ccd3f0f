/* Counts and fails the library's allocations, in a test that is linked with UNIT_WRAPPED_LIBRARY.
 * The test's own allocations do not come here. */
#ifndef UNIT_ALLOCATOR_H
#define UNIT_ALLOCATOR_H

#include <stdbool.h>
#include <stddef.h>

extern struct allocator {
    size_t calls;
    size_t fail_at;    /* the value of `calls` that fails; 0: none */
    bool keep_failing; /* and all later ones */
    size_t failures;
    size_t live_blocks;
    size_t live_bytes;
} allocator;

#endif
