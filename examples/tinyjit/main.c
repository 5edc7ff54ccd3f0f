/* tiny: a small JIT that describes its code to jitsym. README.md has the language and a map. */
#include "builtins.h"
#include "parser.h"
#include "pool.h"
#include "runtime.h"

#include <jitsym/profile.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_USAGE = 2 };

static const char USAGE[] =
    "usage: tiny [--count-calls] [--interpret=N] FILE.tiny\n"
    "Runs the file's main(), and compiles each function on its first call.\n"
    "  --count-calls  count every call, for JITSYM=gprof or JITSYM=pprof\n"
    "  --interpret=N  interpret a function N times before it is compiled\n";

static bool take_option(struct program *program, const char *option)
{
    static const char INTERPRET[] = "--interpret=";
    char *end;

    if (strcmp(option, "--count-calls") == 0) {
        program->counts_calls = true;
        return true;
    }
    if (strncmp(option, INTERPRET, strlen(INTERPRET)) != 0)
        return false;
    const char *number = option + strlen(INTERPRET);
    program->hot_after = strtoul(number, &end, 10);
    return *number >= '0' && *number <= '9' && *end == '\0';
}

int main(int argc, char **argv)
{
    if (argc == 2 && (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0)) {
        fputs(USAGE, stdout);
        return EXIT_SUCCESS;
    }
    struct program program = {0};
    int taken = 1;
    while (taken < argc && take_option(&program, argv[taken]))
        taken++;
    if (taken != argc - 1 || argv[argc - 1][0] == '-') {
        fputs(USAGE, stderr);
        return EXIT_USAGE;
    }

    jitsym_status status = program.counts_calls ? jitsym_start_arcs(0) : JITSYM_OK;
    if (status != JITSYM_OK)
        fail("cannot count calls: %s", jitsym_strerror(status));

    struct source source = source_read(argv[argc - 1]);
    define_builtins(&program);
    parse_program(&program, &source);
    runtime_run(&program);
    pool_free_all();

    if (fflush(stdout) != 0 || ferror(stdout))
        fail("cannot write to standard output");
    return EXIT_SUCCESS;
}
