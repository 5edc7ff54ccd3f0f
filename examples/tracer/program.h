/* The bytecode, and the one program that is written in it. */
#ifndef TRACER_PROGRAM_H
#define TRACER_PROGRAM_H

#include <stdint.h>

/* A relative path counts from the working directory. */
#define SOURCE_FILE "examples/tracer/program.src"

/* An integer, shifted left by 1. A larger language would set the low bit for pointers. */
typedef int64_t tagged;
#define TAG(integer) (2 * (tagged)(integer))
#define UNTAG(value) ((value) / 2)

/* Nothing recurses, so each variable and each constant has one slot for good. */
enum slot { TOTAL, I, X, VALUE, RESULT, MINUS_100, MINUS_2, ONE, TWO, THREE, LIMIT, SLOT_COUNT };

/* `b` and `c` are slots. */
enum opcode {
    OP_MOVE,     /* slot a = b */
    OP_ADD,      /* slot a = b + c */
    OP_MULTIPLY, /* slot a = b * c */
    OP_IF_LESS,  /* go to a unless b < c */
    OP_IF_AND,   /* go to a unless b & c */
    OP_JUMP,     /* go to a */
    OP_LOOP,     /* a loop's header: every backward jump goes to one */
    OP_LABEL,    /* does nothing, but has a line */
    OP_CALL,     /* call functions[a] with b */
    OP_RETURN,
    OP_PRINT, /* call the host's print function with b */
    OP_HALT
};

struct instruction {
    unsigned line;
    enum opcode op;
    unsigned a;
    enum slot b, c;
};

/* Only main branches or calls, so a trace never starts or exits inside one of these. */
struct function {
    const char *name;
    unsigned line;
    unsigned start;
    const char *parameter;
    enum slot slot;
};

typedef void print_function(int64_t value);

enum { PROGRAM_SIZE = 30 };

extern const struct instruction program[PROGRAM_SIZE];
extern const struct function functions[];
extern const tagged initial_slots[SLOT_COUNT];

#endif
