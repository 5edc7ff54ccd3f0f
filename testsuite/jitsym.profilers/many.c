/* Registers enough functions to fill a small disk, and checks that the JIT is none the worse.
 * With an argument, it first changes to that directory. */
#include "testsuite/lib/jit.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

enum { FUNCTIONS = 2000 };

int main(int argc, char **argv)
{
    require(argc < 2 || chdir(argv[1]) == 0, "chdir");
    for (int i = 0; i < FUNCTIONS; i++) {
        errno = EDOM;
        require(jit_filler(NULL)(i) == i, "running a function");
        require(errno == EDOM, "keeping errno");
    }
    return 0;
}
