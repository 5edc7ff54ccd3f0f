/* Runs a program, and compiles each function when it is hot or compiled code needs it. */
#ifndef TINY_RUNTIME_H
#define TINY_RUNTIME_H

#include "program.h"

/* Calls the program's main, then frees its code. */
void runtime_run(struct program *program);

/* The address of the function's code, which is compiled now if it has none. */
uintptr_t runtime_entry(struct function *function);

/* The same for one call that may be interpreted. Returns 0 if it is to be. */
uintptr_t runtime_entry_if_hot(struct function *function);

/* Generated code calls this when it cannot go on. */
_Noreturn void runtime_fail(const struct position *position, const char *cause);

#endif
