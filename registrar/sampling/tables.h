/* The process's tables. A forked child finds them reset. */
#ifndef JSYM_TABLES_H
#define JSYM_TABLES_H

#include "registrar/sampling/counts.h"

#include <jitsym/profile.h>

/* Calls, by caller and callee. */
extern struct jsym_counts jsym_arcs;

/* Nanoseconds, by address; the second end is 0. */
extern struct jsym_counts jsym_samples;

/* Nanoseconds, by stack: see stacks.h. */
extern struct jsym_counts jsym_stacks;
extern _Atomic uint64_t jsym_nanoseconds_truncated;

/* Set by whoever writes a profile. */
extern _Atomic uint64_t jsym_calls_skipped;

/* These need the library's lock. */
void jsym_reset_arcs(void);
void jsym_reset_samples(void);
jitsym_profile_totals jsym_profile_totals(void);

#endif
