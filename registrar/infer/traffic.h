/* What one block does with some callee-saved registers, and with their places in a->slots. */
#ifndef JSYM_INFER_TRAFFIC_H
#define JSYM_INFER_TRAFFIC_H

#include "registrar/infer/analysis.h"

/* Sets of registers. */
struct jsym_traffic {
    uint64_t saved_first, restored_first, saved_last, restored_last;
    uint64_t used_first; /* read or written, with no save before */
    uint64_t written;    /* other than by a restore */
    uint64_t moved;      /* saved or restored, or the slot is overwritten */
    uint64_t unsaved;    /* at the end, neither in place nor saved */
    bool leaves;         /* by a return or a tail call */
};

/* The block must have a state. */
struct jsym_traffic jsym_traffic_of(const struct jsym_analysis *a, uint32_t block,
                                    uint64_t registers);

#endif
