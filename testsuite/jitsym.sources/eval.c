/* Runs outer and inner, which come from two texts of the same name. The argument says what else
 * happens: "wait" for a debugger, "crash", "fork" (the parent drops its functions and exits, and
 * then the child waits), or "no-text", which hands nothing over. */
#include "testsuite/lib/jit.h"

#include <jitsym/source.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static const char *mode = "";

static bool mode_is(const char *word)
{
    return strcmp(mode, word) == 0;
}

static long leaf(long x)
{
    if (mode_is("crash"))
        raise(SIGSEGV);
    if (mode_is("wait") || mode_is("fork")) {
        prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
        printf("ready\n%d\n", (int)getpid());
        fflush(stdout);
        getchar();
    }
    return x;
}

static jit_function *compile(const char *name, const char *text, jit_function *callee)
{
    jitsym_source *source = NULL;
    struct code code;

    if (!mode_is("no-text"))
        require_ok(jitsym_add_source("<eval>", text, strlen(text), &source));
    const char *file = source ? jitsym_source_file(source) : "<eval>";
    code_begin(&code, name);
    jitsym_line(code.builder, code.size, file, 1, 0);
    code_prologue(&code, 1);
    jitsym_line(code.builder, code.size, file, 2, 0);
    code_call(&code, callee);
    jitsym_line(code.builder, code.size, file, 3, 0);
    code_epilogue(&code);
    jit_function *function = code_install(&code, NULL);
    require_ok(jitsym_release_source(source));
    return function;
}

static void outlive_parent(void)
{
    int ends[2];
    char byte;

    require(pipe(ends) == 0, "pipe");
    if (fork()) {
        require_ok(jitsym_remove_range(NULL, SIZE_MAX));
        exit(0);
    }
    close(ends[1]);
    require(read(ends[0], &byte, 1) == 0, "the parent's end");
}

int main(int argc, char **argv)
{
    if (argc > 1)
        mode = argv[1];
    jit_fillers(WARM_UP_FILLERS);
    jit_function *inner = compile("inner", "fn inner(x)\n  call leaf(x)\nend of inner", leaf);
    jit_fillers(WARM_UP_FILLERS);
    jit_function *outer = compile("outer", "fn outer(x)\n  call inner(x)\nend of outer\n", inner);
    if (mode_is("fork"))
        outlive_parent();
    outer(1);
    require_ok(jitsym_remove(inner));
    checkpoint();
    return 0;
}
