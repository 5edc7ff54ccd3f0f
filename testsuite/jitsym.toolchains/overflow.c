/* overflow [wait|crash]: C code that generated code has called reads past a block of the heap.
 * Or it waits there, or the generated code itself crashes. */
#include "testsuite/lib/jit.h"

#include <stdlib.h>
#include <string.h>

static long read_past(long count)
{
    wait_for_debugger();
    volatile long *block = calloc((size_t)count, sizeof *block);
    require(block, "calloc");
    long beyond = block[count];

    free((void *)block);
    return beyond;
}

static jit_function *crasher(void)
{
    struct code code;

    code_begin(&code, "crasher");
    code_line(&code, "sample.src", 1);
    code_prologue(&code, 1);
    code_line(&code, "sample.src", 2);
    EMIT(&code, "\x48\x8b\x07"); /* mov rax, [rdi] */
    code_line(&code, "sample.src", 3);
    code_epilogue(&code);
    return code_install(&code, NULL);
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    jit_function *callee = strcmp(mode, "crash") == 0 ? crasher() : read_past;

    keep_waiting = strcmp(mode, "wait") == 0;
    jit_sample("inner", INNER_LINE, callee, NULL)(1);
    return 0;
}
