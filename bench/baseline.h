/* What most JITs do: one ELF file, and one debugger event, for each function. */
#ifndef BENCH_BASELINE_H
#define BENCH_BASELINE_H

#include <jitsym.h>

/* Replaces jitsym's outputs with the baseline. It never removes a function. */
jitsym_status baseline_start(void);

#endif
