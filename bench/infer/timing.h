/* The processor time that inference takes, against that of decoding alone. */
#ifndef BENCH_INFER_TIMING_H
#define BENCH_INFER_TIMING_H

#include "bench/infer/corpus.h"

/* Prints it for the functions that are no fragments, which have `instructions` in all. */
void time_library(const struct corpus *corpus, const bool *is_fragment, size_t instructions);

#endif
