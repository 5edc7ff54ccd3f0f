/* Calls the functions of generator.c for a debugger.
 *
 * With the argument "control", each function lacks the rule that it is about. With "variables",
 * the first has some. With "signed", only that function runs. With "configure", the program only
 * asks for the gdb-reader output. With "traces", it prints the saved registers of a trace that is
 * entered from each instruction of the first. */
#include "generator.h"
#include "testsuite/lib/jit.h"

#include <jitsym/listener.h>
#include <jitsym/trace.h>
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

static void print_rule(void *context, const jitsym_rule_row *rule)
{
    (void)context;
    if (rule->kind == JITSYM_RULE_SAVED)
        printf(" %u@%d", rule->reg, (int)rule->value);
}

static void print_rules(void *context, const jitsym_function *function)
{
    jitsym_function_rules(function, print_rule, context);
    puts(";");
}

static int print_traces(void)
{
    const uint8_t *code = jit_map(JIT_PAGE);
    struct subject made;

    generate_subject(&made, "saved", AS_IT_IS);
    for (size_t i = 0; i < made.instruction_count; i++) {
        jitsym_builder *b = jitsym_begin("trace");
        jitsym_as_at(b, 0, made.instructions[i]);
        require_ok(jitsym_commit(b, code, 4));
        require_ok(jitsym_for_each(code, 4, print_rules, NULL));
    }
    return 0;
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
    if (strcmp(mode, "traces") == 0)
        return print_traces();
    for (size_t i = 0; i < COUNT; i++) {
        generate_subject(&made, strcmp(mode, "signed") == 0 ? mode : names[i], variant);
        subject = made.call;
        caller(i + 1 < COUNT ? leaf : never_returns, made.argument);
    }
    return 1;
}
