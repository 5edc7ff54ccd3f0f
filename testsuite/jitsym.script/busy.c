/* A JIT that compiles a great deal between stops: busy SCENARIO [FILLERS [NAME]] */
#include "testsuite/lib/jit.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

int events;
static int fillers = 2000;
static const char *outer_name = "outer";

/* Takes the place of the library's weak hook, to count the debugger's events. */
void __jit_debug_register_code(void);
void __jit_debug_register_code(void)
{
    events++;
}

static long leaf(long x)
{
    return x;
}

static jit_function *compile_among_many(const char *name, uint32_t line, jit_function *callee)
{
    jit_fillers(fillers);
    jit_function *function = jit_sample(name, line, callee, NULL);
    jit_fillers(fillers);
    return function;
}

/* The function that comes later in the source is compiled and run first. */
static void compile_and_run(void)
{
    jit_function *inner = compile_among_many("inner", INNER_LINE, leaf);
    inner(1);
    checkpoint();
    jit_function *outer = compile_among_many(outer_name, OUTER_LINE, inner);
    printf("result %ld\n", outer(1));
}

static void step_through(void)
{
    jit_fillers(fillers);
    checkpoint();
    jit_filler(NULL);                                 /* compiles little */
    jit_fillers(fillers);                             /* compiles much */
    compile_among_many("inner", INNER_LINE, leaf)(1); /* compiles and calls */
}

static void run_code(const char *bytes)
{
    struct code code;

    jit_fillers(fillers);
    code_begin(&code, "trouble");
    code_line(&code, "sample.src", INNER_LINE);
    code_prologue(&code, 1);
    code_emit(&code, bytes, strlen(bytes));
    jit_function *function = code_install(&code, NULL);
    puts("entering");
    function(0);
}

static void crash(void)
{
    run_code("\x0f\x0b"); /* ud2 */
}

static void spin(void)
{
    run_code("\xeb\xfe"); /* jmp . */
}

static void repeat(void)
{
    jit_function *inner = compile_among_many("inner", INNER_LINE, leaf);

    for (puts("entering");; usleep(1000))
        inner(1);
}

static void wait_for_line(void)
{
    puts("ready");
    require(getchar() == '\n', "a line of input");
}

static void change_debuggers(void)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    jit_fillers(1);
    wait_for_line();
    jit_function *inner = compile_among_many("inner", INNER_LINE, leaf);
    checkpoint();
    wait_for_line();
    compile_among_many("outer", OUTER_LINE, inner)(1);
}

static void count_events_in_child(void)
{
    jit_fillers(fillers);
    if (fork() == 0) {
        events = 0;
        jit_fillers(fillers);
        printf("child %s\n", events >= fillers ? "tells all" : "hides");
        _exit(0);
    }
    wait(NULL);
}

static void exec_again(void)
{
    jit_fillers(fillers);
    execl("/proc/self/exe", "busy", "run", (char *)NULL);
}

/* Frees and refills the places all around a function that has a breakpoint. */
static void churn_around(void)
{
    jit_function **places = malloc((size_t)fillers * sizeof *places);
    jit_function *inner = jit_sample("inner", INNER_LINE, leaf, NULL);

    require(places, "memory");
    for (int i = 0; i < fillers; i++)
        places[i] = jit_filler(NULL);
    checkpoint();
    events = 0;
    for (int i = fillers - 1; i >= 0; i--) {
        require_ok(jitsym_remove((void *)places[i]));
        jit_filler((void *)places[i]);
    }
    free(places);
    inner(1);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {
        {"run", compile_and_run}, {"step", step_through},       {"crash", crash},
        {"spin", spin},           {"change", change_debuggers}, {"fork", count_events_in_child},
        {"exec", exec_again},     {"churn", churn_around},      {"repeat", repeat}};

    setvbuf(stdout, NULL, _IOLBF, 0);
    if (argc > 2)
        fillers = (int)strtol(argv[2], NULL, 10);
    if (argc > 3)
        outer_name = argv[3];
    for (size_t i = 0; argc > 1 && i < sizeof scenarios / sizeof *scenarios; i++) {
        if (strcmp(argv[1], scenarios[i].name) == 0) {
            scenarios[i].run();
            puts("done");
            return 0;
        }
    }
    return 2;
}
