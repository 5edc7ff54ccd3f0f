/* Runs inner, then puts other code in its place and runs that. The argument says how inner goes:
 * remove, remove-range, or overwrite (by the commit alone). With "recompile" it is overwritten by a
 * new inner, whose instructions lie elsewhere. */
#include "testsuite/lib/jit.h"

#include <stdio.h>
#include <string.h>

static uint8_t *place;

static long leaf(long x)
{
    return x * 2;
}

/* Shares no byte with inner at any offset where a breakpoint may be, and returns 42. */
static void emit_successor(struct code *code)
{
    code_begin(code, "successor");
    code_line(code, "other.src", 2);
    EMIT(code, "\x29\xc0"); /* sub eax, eax */
    for (int i = 0; i < 42; i++)
        EMIT(code, "\x04\x01"); /* add al, 1 */
    EMIT(code, "\xc3");         /* ret */
}

static void emit_shifted_inner(struct code *code)
{
    code_begin(code, "inner");
    code_line(code, "sample.src", INNER_LINE);
    EMIT(code, "\x0f\x1f\x00"); /* nop */
    code_sample(code, INNER_LINE, leaf);
}

int main(int argc, char **argv)
{
    struct code code;

    require(argc == 2, "one argument");
    jit_fillers(WARM_UP_FILLERS);
    place = jit_allocate(JIT_MAX_CODE);
    jit_function *function = jit_sample("inner", INNER_LINE, leaf, place);
    jit_fillers(WARM_UP_FILLERS);
    checkpoint();
    function(1);

    jit_fillers(WARM_UP_FILLERS);
    if (strcmp(argv[1], "remove") == 0)
        require_ok(jitsym_remove(place));
    if (strcmp(argv[1], "remove-range") == 0)
        require_ok(jitsym_remove_range(NULL, SIZE_MAX));
    if (strcmp(argv[1], "recompile") == 0)
        emit_shifted_inner(&code);
    else
        emit_successor(&code);
    code_install(&code, place);
    long result = function(1);

    /* By now the tests have deleted their breakpoints, and GDB has put back what it saved. */
    checkpoint();
    printf("%ld, %s\n", result, memcmp(place, code.bytes, code.size) ? "damaged" : "intact");
    return 0;
}
