/* outer calls C, which registers so many neighbours that their symfiles merge.
 * The argument is their number. After it, "over" has them registered over a live neighbour. */
#include "testsuite/lib/jit.h"
#include "testsuite/lib/jit_list.h"

#include <stdio.h>
#include <stdlib.h>

static jit_function *outer_code;
static int neighbour_count;
static void *overwritten;
static size_t group_size; /* how many functions share a symfile with outer */

static void add_neighbours(void)
{
    for (; neighbour_count; neighbour_count--)
        jit_filler(overwritten);
    group_size = list_group_size(outer_code);
}

static long callee(long x)
{
    checkpoint();
    add_neighbours();
    return x * 2;
}

int main(int argc, char **argv)
{
    require(argc >= 2, "a number");
    neighbour_count = (int)strtol(argv[1], NULL, 10);
    jit_fillers(WARM_UP_FILLERS);
    outer_code = jit_sample("outer", OUTER_LINE, callee, NULL);
    group_size = list_group_size(outer_code);
    if (argc > 2)
        overwritten = (void *)jit_filler(NULL);

    long total = 0;
    for (long x = 1; x <= 3; x++)
        total += outer_code(x);
    printf("total %ld\n", total);
    return 0;
}
