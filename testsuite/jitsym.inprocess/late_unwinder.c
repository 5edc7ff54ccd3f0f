/* Loads the nongnu libunwind after startup, as a plugin would, and has it walk the stack
 * through generated code. */
#include "testsuite/lib/jit.h"

#include <dlfcn.h>
#include <stdio.h>

enum { MOST_FRAMES = 16 };

static int (*unw_backtrace)(void **frames, int size);
static void *frames[MOST_FRAMES];
static int frame_count;

static long walk(long x)
{
    frame_count = unw_backtrace(frames, MOST_FRAMES);
    return x;
}

int main(void)
{
    void *library = dlopen("libunwind.so.8", RTLD_NOW);

    require(library && (unw_backtrace = dlsym(library, "unw_backtrace")), "libunwind");
    jit_sample("generated", INNER_LINE, walk, NULL)(1);
    for (int i = 0; i < frame_count; i++)
        if (frames[i] == __builtin_return_address(0))
            puts("reaches the caller of main");
    return 0;
}
