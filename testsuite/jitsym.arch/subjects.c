/* Calls the functions of generator.c for a debugger.
 *
 * With the argument "control", each function lacks the rule that it is about. With "variables",
 * the first has some. With "signed", only that function runs. With "configure", the program only
 * asks for the gdb-reader output. */
#include "generator.h"
#include "testsuite/lib/jit.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Tests read this. */
subject_function *subject;

static void leaf(void)
{
}

static void never_returns(void)
{
    puts("done");
    exit(0);
}

static void caller(void (*callee)(void), void *second_argument)
{
    checkpoint();
    subject(callee, second_argument);
}

int main(int argc, char **argv)
{
    static const char *const names[] = {"saved", "as_at_entry", "standard", "early_return",
                                        "held",  "switched",    "fiber",    "final_call"};
    enum { COUNT = sizeof names / sizeof *names };
    const char *mode = argc > 1 ? argv[1] : "";
    enum variant variant = strcmp(mode, "control") == 0     ? WITHOUT_ITS_RULE
                           : strcmp(mode, "variables") == 0 ? WITH_VARIABLES
                                                            : AS_IT_IS;
    struct subject made;

    if (strcmp(mode, "configure") == 0)
        return puts(jitsym_strerror(jitsym_configure("gdb-reader"))) < 0;
    for (size_t i = 0; i < COUNT; i++) {
        generate_subject(&made, strcmp(mode, "signed") == 0 ? mode : names[i], variant);
        subject = made.call;
        caller(i + 1 < COUNT ? leaf : never_returns, made.argument);
    }
    return 1;
}
