/* tiny: a small JIT that describes its code to jitsym. README.md has the language and a map. */
#include "builtins.h"
#include "parser.h"
#include "pool.h"
#include "runtime.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_USAGE = 2 };

static const char USAGE[] =
    "usage: tiny FILE.tiny\n"
    "Runs the file's main(), and compiles each function on its first call.\n";

int main(int argc, char **argv)
{
    if (argc == 2 && (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0)) {
        fputs(USAGE, stdout);
        return EXIT_SUCCESS;
    }
    if (argc != 2 || argv[1][0] == '-') {
        fputs(USAGE, stderr);
        return EXIT_USAGE;
    }

    struct source source = source_read(argv[1]);
    struct program program = {0};
    define_builtins(&program);
    parse_program(&program, &source);
    runtime_run(&program);
    pool_free_all();

    if (fflush(stdout) != 0 || ferror(stdout))
        fail("cannot write to standard output");
    return EXIT_SUCCESS;
}
