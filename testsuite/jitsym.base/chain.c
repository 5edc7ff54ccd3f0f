/* Calls main, outer, middle, inner and leaf in turn, where outer and inner are generated.
 * With the argument "wait", leaf waits for a debugger. With "crash", it crashes. */
#include "testsuite/lib/jit.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>

static jit_function *outer_code;
static jit_function *inner_code;
static bool crash;

static long leaf(long x)
{
    wait_for_debugger();
    if (crash)
        raise(SIGSEGV);
    return x * 2;
}

static long middle(long x)
{
    long middle_local = 77;
    return inner_code(x) + middle_local; /* middle: call */
}

int main(int argc, char **argv)
{
    long main_local = 55;

    keep_waiting = argc > 1 && strcmp(argv[1], "wait") == 0;
    crash = argc > 1 && strcmp(argv[1], "crash") == 0;
    /* outer ends up in a merged symfile, and inner in one of its own. */
    jit_fillers(WARM_UP_FILLERS);
    outer_code = jit_sample("outer", OUTER_LINE, middle, NULL);
    jit_fillers(WARM_UP_FILLERS);
    inner_code = jit_sample("inner", INNER_LINE, leaf, NULL);
    checkpoint();

    long total = outer_code(1); /* main: first call */
    total += outer_code(-1);    /* main: second call */
    total += outer_code(10);

    /* A debugger that has attached meanwhile must learn of this one. */
    jit_fillers(WARM_UP_FILLERS);
    total += jit_sample("latecomer", OUTER_LINE, inner_code, NULL)(-1);
    printf("total %ld\n", total + main_local);
    return 0;
}
