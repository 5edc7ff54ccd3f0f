/* What the process shows of its functions, through the library and through each output. */
#ifndef FAULTS_VIEWS_H
#define FAULTS_VIEWS_H

#include <stdbool.h>
#include <stdint.h>

extern struct views {
    const char *outputs; /* those that are on */
    bool has_lookup;
} views;

/* Requires every view to agree with the registry. Returns a digest of all that the JIT has said
 * about the live functions. */
uint64_t audit_views(void);

#endif
