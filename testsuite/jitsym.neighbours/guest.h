/* A JIT that host.c can have linked in, or load. */
#ifndef TEST_GUEST_H
#define TEST_GUEST_H

#include "testsuite/lib/jit.h"

#include <stdio.h>
#include <stdlib.h>

struct guest {
    /* Registers a function that calls `callee`. */
    jit_function *(*compile)(const char *name, jit_function *callee);
    /* Registers and removes some other functions. */
    void (*churn)(void);
    /* The rest are optional. */
    void (*remove_all)(void);
    /* Registers and removes a function, and calls `pause` at the worst moment of each. */
    void (*churn_slowly)(void (*pause)(void));
    /* Turns on all that has state of its own, and leaves it on. */
    void (*use_everything)(void);
};

#define GUEST __attribute__((visibility("default"))) const struct guest

/* Unlike `require`, it brings no jitsym into a program. */
static inline void insist(bool condition, const char *what)
{
    if (condition)
        return;
    fprintf(stderr, "test program failed: %s\n", what);
    _Exit(EXIT_FAILURE);
}

#endif
