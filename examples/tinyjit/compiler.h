/* Turns one function's syntax tree into machine code, and describes that code to jitsym. */
#ifndef TINY_COMPILER_H
#define TINY_COMPILER_H

#include "code_arena.h"
#include "program.h"

#include <jitsym/variables.h>

struct compiler {
    struct code_arena arena;
    jitsym_types *types;
    jitsym_type *integer;

    /* For the function being compiled. */
    struct emitter *emitter;
    struct position position;
    jitsym_scope scope;
    int block_depth;
    int first_slot; /* that of the inlined call being compiled, or 0 */

    uintptr_t compile_stub;
    uintptr_t stack_limit;
    bool counts_calls;
};

/* Generated code reports an overflow when the stack pointer falls below `stack_limit`. */
void compiler_start(struct compiler *compiler, const struct program *program,
                    uintptr_t stack_limit);

/* Sets function->entry. */
void compile_function(struct compiler *compiler, struct function *function);

/* Frees all the code. */
void compiler_stop(struct compiler *compiler);

#endif
