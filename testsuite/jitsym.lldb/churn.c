/* Waits for a debugger. Then changes the merged symfile that holds outer, and calls that each time.
 */
#include "testsuite/lib/jit.h"

enum { HOLE_COUNT = 4, TURNOVER = 100 };

static long leaf(long x)
{
    return x * 2;
}

int main(void)
{
    jit_function *outer = jit_sample("outer", OUTER_LINE, leaf, NULL);
    uint8_t *holes = jit_allocate((size_t)HOLE_COUNT * JIT_MAX_CODE);

    jit_fillers(WARM_UP_FILLERS); /* merges */
    keep_waiting = true;
    wait_for_debugger();
    outer(1);

    jit_filler(holes);
    jit_filler(holes + FILLER_SIZE);
    jit_function *inner = jit_sample("inner", INNER_LINE, leaf, holes + JIT_MAX_CODE);
    outer(2);
    inner(2);

    require_ok(jitsym_remove(inner));
    outer(3);

    for (int i = 0; i < TURNOVER; i++) {
        require_ok(jitsym_remove(holes));
        jit_filler(holes);
    }
    outer(4);

    require_ok(jitsym_remove_range(NULL, SIZE_MAX));
    checkpoint();
    return 0;
}
