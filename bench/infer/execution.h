/* Runs a function in an emulator, to see which rules really lead back to its caller. Nothing here
 * uses the analysis.
 *
 * Branches are forced both ways, so each instruction runs once, on one path. Calls are stepped
 * over, and memory outside the stack always holds a small number. A path ends at an indirect jump,
 * and at an instruction that writes a general register but cannot be emulated. */
#ifndef BENCH_INFER_EXECUTION_H
#define BENCH_INFER_EXECUTION_H

#include "registrar/infer/state.h"

struct execution;

struct observer {
    void (*before_instruction)(void *context, const struct execution *e, uint32_t offset);
    /* Whether the path may go on after the call at `offset`. */
    bool (*returns)(void *context, uint32_t offset);
    void *context;
};

void execute(const struct jsym_machine *machine, void *decoder, struct jsym_code code,
             struct observer observer);

/* Whether the rules give the CFA, the return address and the callee-saved registers that the
 * function was called with. A register that they call lost must be in no general register and
 * nowhere on the stack. */
bool recovers_caller(const struct execution *e, const struct jsym_row *row);

#endif
