/* Runs inner, moves it with memmove, as a compacting JIT would, and runs it again.
 * Usage: move DISTANCE [read-only] */
#include "testsuite/lib/jit.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { REGION_SIZE = 4 * JIT_PAGE };

static uint8_t *from;
static uint8_t *to;

static long leaf(long x)
{
    return x * 2;
}

int main(int argc, char **argv)
{
    uint8_t *region = jit_map(REGION_SIZE);
    struct code code;

    require(argc > 1, "a distance");
    from = region + JIT_PAGE;
    to = from + strtol(argv[1], NULL, 10);

    /* Neighbours on both sides, so that inner is merged, and a short move stays in its symfile. */
    for (int i = 0; i < WARM_UP_FILLERS; i++)
        jit_filler(region + i * FILLER_SIZE);
    code_begin(&code, "inner");
    code_sample(&code, INNER_LINE, leaf);
    code_install(&code, from);
    for (int i = 0; i < WARM_UP_FILLERS; i++)
        jit_filler(from + JIT_PAGE / 2 + i * FILLER_SIZE);
    checkpoint();
    long first = ((jit_function *)from)(1);

    jit_fillers(WARM_UP_FILLERS);
    memmove(to, from, code.size);
    if (argc > 2)
        require(mprotect(region, REGION_SIZE, PROT_READ | PROT_EXEC) == 0, "mprotect");
    require_ok(jitsym_move(from, to));
    long second = ((jit_function *)to)(2);

    /* By now the tests have deleted their breakpoints, and GDB has put back what it saved. */
    checkpoint();
    printf("%ld %ld, %s\n", first, second,
           memcmp(to, code.bytes, code.size) ? "damaged" : "intact");
    return 0;
}
