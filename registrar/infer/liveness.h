/* Sets of registers that flow backwards along the `next` and `target` edges. */
#ifndef JSYM_INFER_LIVENESS_H
#define JSYM_INFER_LIVENESS_H

#include "registrar/infer/analysis.h"

/* From the registers that are live after an instruction to those before it. */
typedef uint64_t jsym_transfer(const struct jsym_machine *machine, struct jsym_instruction *is,
                               uint64_t live);

/* The registers that are live at each block's start, for the caller to free. NULL if memory has run
 * out. Each block is visited at most once for each register. */
uint64_t *jsym_find_live(const struct jsym_analysis *a, jsym_transfer *transfer);

#endif
