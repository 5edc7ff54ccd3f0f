/* The outputs for profilers (docs/profiling.md). */
#ifndef JSYM_LISTENER_OUTPUTS_H
#define JSYM_LISTENER_OUTPUTS_H

#include "registrar/core/output.h"

extern const struct jsym_output jsym_perf_map_output;
extern const struct jsym_output jsym_jitdump_output;
extern const struct jsym_output jsym_vtune_output;
extern const struct jsym_output jsym_oprofile_output;
extern const struct jsym_output jsym_pprof_output;
extern const struct jsym_output jsym_folded_output;
extern const struct jsym_output jsym_gprof_output;
extern const struct jsym_output jsym_symbol_table_output;
extern const struct jsym_output jsym_dump_output;
extern const struct jsym_output jsym_stats_output;

#endif
