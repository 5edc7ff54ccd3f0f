/* What the parts of the exceptions program share. */
#ifndef TEST_EXCEPTIONS_H
#define TEST_EXCEPTIONS_H

extern "C" {
#include "testsuite/lib/jit.h"
void __register_frame(void *fde);
}

enum { SLOT = 128 };

long thrower(long value);

/* Two generated frames above `callee`. */
jit_function *chain_to(jit_function *callee);

/* Returns the thrown value, or -1. */
long catch_from(jit_function *function);

uint8_t *register_own_fde(uint8_t *start, size_t size, bool has_routine = true);

/* A function that such an FDE describes. */
jit_function *add_trace(uint8_t *place, jit_function *callee = thrower);

void test_catch();
void test_cleanup();
void test_own_fde();
void test_mixed();

#endif
