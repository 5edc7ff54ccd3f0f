/* Runs functions that are not hot yet, and describes their frames to jitsym. */
#ifndef TINY_INTERPRETER_H
#define TINY_INTERPRETER_H

#include "program.h"

/* The interpreter reports an overflow when the stack pointer falls below `stack_limit`. */
void interpreter_start(uintptr_t stack_limit);

/* Runs the function, and those of its callees that have no machine code. */
int64_t interpret(struct function *function, const int64_t *arguments);

void interpreter_stop(void);

#endif
