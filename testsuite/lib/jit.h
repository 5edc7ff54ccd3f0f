/* A toy x86-64 JIT for the test programs. Any failure ends the program with a message.
 *
 * Its frames defeat a debugger's guesswork: there is no frame pointer, and rbp, rbx and r12 are
 * overwritten. Its code is position-independent, so it can be moved. */
#ifndef TEST_JIT_H
#define TEST_JIT_H

#include <jitsym.h>
#include <stdbool.h>

typedef long jit_function(long);

enum { JIT_PAGE = 4096, JIT_MAX_CODE = 256 };

/* Where the functions begin in sample.src. */
enum { OUTER_LINE = 1, INNER_LINE = 9 };

/* Enough calls for two merges, and for gdb-scripts/jitsym.py to start deferring. */
enum { WARM_UP_FILLERS = 40 };

void require(bool condition, const char *what);
void require_ok(jitsym_status status);

/* Does nothing; tests put a breakpoint on it. */
void checkpoint(void);

/* If `keep_waiting` is set, prints "ready" and waits for a debugger to clear it. */
extern volatile bool keep_waiting;
void wait_for_debugger(void);

/* Memory ---------------------------------------------------------------------------------------*/

/* Readable, writable and executable. */
uint8_t *jit_map(size_t size);

/* The next bytes of one arena, with no padding before them. */
uint8_t *jit_allocate(size_t size);

/* Instructions ---------------------------------------------------------------------------------*/

struct code {
    jitsym_builder *builder;
    uint32_t size;
    uint8_t bytes[JIT_MAX_CODE];
};

#define EMIT(code, text) code_emit(code, text, sizeof(text) - 1)

void code_begin(struct code *code, const char *name);
void code_emit(struct code *code, const void *bytes, size_t size);

/* A bare file name counts from testsuite/lib, which the variable TEST_LIB_DIR names. */
void code_line(struct code *code, const char *file, uint32_t line);

/* Fills rbp, rbx and r12 with `junk`. */
void code_prologue(struct code *code, uint8_t junk);

/* Returns rax. The rules after it are those of the body again. */
void code_epilogue(struct code *code);

void code_call(struct code *code, jit_function *callee);

/* A function of sample.src: 0 if x < 0, and else callee(x + 1) + 100. Its junk is `line`. */
void code_sample(struct code *code, uint32_t line, jit_function *callee);

/* Copies the code to `place`, or to the arena if that is NULL, and commits it. */
jit_function *code_install(struct code *code, void *place);

/* Whole functions ------------------------------------------------------------------------------*/

jit_function *jit_sample(const char *name, uint32_t line, jit_function *callee, void *place);

enum { FILLER_SIZE = 4 };

/* Named filler_0, filler_1 and so on. The first calls merge_early. */
jit_function *jit_filler(void *place);
void jit_fillers(int count);

#endif
