/* What the interpreter, the compiler and the code cache know of each other. */
#ifndef TRACER_TRACER_H
#define TRACER_TRACER_H

#include "program.h"

#include <jitsym.h>
#include <stdbool.h>

enum { MAX_PATH_LENGTH = 32, MAX_STUB_SIZE = 64, MAX_TRACE_SIZE = 32 * (MAX_PATH_LENGTH + 1) };

/* The instructions that the interpreter ran while it recorded. pcs[length] is where it went on. */
struct path {
    unsigned length;
    unsigned pcs[MAX_PATH_LENGTH + 1];
};

/* It returns `pc` to the interpreter until it is linked, and then jumps to the trace for `pc`. */
struct trace_exit {
    uint32_t offset;
    unsigned pc;
    bool is_linked;
};

struct trace {
    unsigned pc;
    uint8_t *code;
    uint32_t size;
    unsigned exit_count;
    struct trace_exit exits[MAX_PATH_LENGTH + 1];
};

/* Runs the trace at `code`, and returns the pc at which the interpreter goes on. */
typedef unsigned entry_stub(tagged *slots, const uint8_t *code);

/* interpreter.c. Returns false, with errno set, if there is no memory for code. */
bool interpret(print_function *print);

/* compiler.c. compile_stub returns the address of the stub's jump into a trace. `entered_from` is
 * that, or the address of a side exit. */
const uint8_t *compile_stub(uint8_t *code);
void compile_trace(struct trace *trace, const struct path *path, const uint8_t *entered_from,
                   print_function *print);
void warn_on_error(jitsym_status status);

/* cache.c. cache_open returns NULL on failure. cache_add may drop and move other traces. */
entry_stub *cache_open(void);
void cache_close(void);
const struct trace *cache_find(unsigned pc);
void cache_add(const struct path *path, print_function *print);
void cache_link_exits(void);

#endif
