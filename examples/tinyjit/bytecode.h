/* A function as the interpreter runs it. The machine has an accumulator, numbered slots for
 * variables, and a stack for pending operands. */
#ifndef TINY_BYTECODE_H
#define TINY_BYTECODE_H

#include "program.h"

enum opcode {
    OP_CONSTANT,         /* number */
    OP_LOAD,             /* the slot `number` */
    OP_STORE,            /* the slot `number` */
    OP_PUSH,             /* the accumulator */
    OP_NEGATE,           /* the accumulator */
    OP_NOT,              /* the accumulator */
    OP_OPERATE,          /* operation; pops the left operand */
    OP_JUMP,             /* to the instruction `number` */
    OP_JUMP_IF_ZERO,     /* likewise */
    OP_JUMP_IF_NOT_ZERO, /* likewise */
    OP_CALL,             /* callee; pops the arguments */
    OP_RETURN            /* the accumulator */
};

struct instruction {
    enum opcode opcode;
    uint32_t line;
    union {
        int64_t number;
        const struct operation *operation;
        struct function *callee;
    };
};

/* Sets function->bytecode and function->bytecode_length. */
void translate_function(struct function *function);

#endif
