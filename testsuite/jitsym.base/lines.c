/* Functions with unusual line tables. With an argument, every line is in that file instead. */
#include "testsuite/lib/jit.h"

#include <stdio.h>

enum { MACRO_LINE = 6 }; /* in other.src */

#define INCREMENT "\x48\xff\xc7" /* inc rdi */

static jit_function *patchwork_code;

static long leaf(long x)
{
    return x;
}

int main(int argc, char **argv)
{
    const char *home = argc > 1 ? argv[1] : "sample.src";
    const char *guest = argc > 1 ? argv[1] : "other.src";
    struct code code;

    jit_fillers(WARM_UP_FILLERS);
    code_begin(&code, "patchwork");
    code_line(&code, home, OUTER_LINE);
    code_prologue(&code, 0x33);
    code_line(&code, home, OUTER_LINE + 1);
    EMIT(&code, INCREMENT);
    code_line(&code, guest, MACRO_LINE);
    EMIT(&code, "\x48\x01\xff"); /* add rdi, rdi */
    code_call(&code, leaf);
    code_line(&code, home, OUTER_LINE + 3);
    EMIT(&code, "\x48\x89\xc7"); /* mov rdi, rax */
    code_line(&code, home, 0);
    EMIT(&code, INCREMENT);
    code_call(&code, leaf);
    code_line(&code, home, OUTER_LINE + 5);
    code_epilogue(&code);
    patchwork_code = code_install(&code, NULL);

    code_begin(&code, "lineless");
    code_prologue(&code, 0x44);
    code_call(&code, patchwork_code);
    code_epilogue(&code);
    jit_function *lineless = code_install(&code, NULL);

    long total = lineless(1);
    jit_fillers(WARM_UP_FILLERS);
    printf("total %ld\n", total + lineless(1));
    return 0;
}
