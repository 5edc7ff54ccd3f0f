/* What the registry and the groups have counted. */
#ifndef JSYM_STATS_H
#define JSYM_STATS_H

#include <jitsym/stats.h>

/* Needs the library's lock. */
jitsym_stats jsym_current_stats(void);

#endif
