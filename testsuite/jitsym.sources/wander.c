/* Names a relative path in the folder that is its argument, and then leaves that folder. */
#include "testsuite/lib/jit.h"

#include <unistd.h>

static jit_function *compile(const char *name, uint32_t line)
{
    struct code code;

    code_begin(&code, name);
    jitsym_line(code.builder, 0, "relative.src", line, 0);
    EMIT(&code, "\x48\x89\xf8\xc3"); /* mov rax, rdi; ret */
    return code_install(&code, NULL);
}

int main(int argc, char **argv)
{
    require(argc == 2 && chdir(argv[1]) == 0, "a folder");
    jit_function *early = compile("early", 1);
    require(chdir("elsewhere") == 0, "a folder below that");
    jit_function *late = compile("late", 2);
    jit_fillers(WARM_UP_FILLERS);
    early(0);
    late(0);

    require_ok(jitsym_remove_range(NULL, SIZE_MAX));
    compile("afresh", 1)(0);
    return 0;
}
