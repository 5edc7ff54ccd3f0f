/* Its files come from jitsym's own outputs, as JITSYM says. */
#include "testsuite/lib/jit.h"

static long leaf(long x)
{
    return x;
}

int main(void)
{
    jit_function *inner = jit_sample("inner", INNER_LINE, leaf, NULL);

    return jit_sample("outer", OUTER_LINE, inner, NULL)(0) != 202;
}
