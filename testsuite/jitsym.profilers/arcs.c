/* Usage: arcs SCENARIO. Counts arcs between functions that never run. */
#include "registrar/sampling/tables.h"
#include "testsuite/lib/jit.h"

#include <jitsym/profile.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SIZE = 64 };

static uint8_t *arena;

static uint8_t *add(const char *name, int slot)
{
    require_ok(jitsym_add(name, arena + slot * SIZE, SIZE));
    return arena + slot * SIZE;
}

static void count(const void *caller, const void *callee, int times)
{
    while (times--)
        jitsym_count_arc(caller, callee);
}

static void count_through_changes(void)
{
    uint8_t *root = add("root", 0);
    uint8_t *slot = add("first", 1);

    count(root, slot, 5);
    count(root + SIZE - 1, slot, 6);
    require_ok(jitsym_remove(slot));
    count(root, slot, 1000); /* nothing is there */
    add("second", 1);
    count(root, slot, 7);
    add("third", 1);
    count(root, slot, 13);

    /* The mover lands on its own callee. */
    uint8_t *mover = add("mover", 2);
    count(root, mover, 2);
    count(mover, slot, 4);
    require_ok(jitsym_move(mover, slot));
    count(root, slot, 17);

    count(root, (const void *)abs, 3);
    count((const void *)count_through_changes, root, 1);
    count(NULL, root, 200);
    require_ok(jitsym_remove_range(arena, JIT_PAGE));
}

static void count_around_reset(void)
{
    uint8_t *root = add("root", 0);

    count(root, add("forgotten", 1), 5);
    require_ok(jitsym_remove(root + SIZE));
    count(root, add("kept", 2), 100);
    require_ok(jitsym_reset_arcs());
    count(root, root + 2 * SIZE, 3);
}

static void count_around_fork(void)
{
    uint8_t *root = add("root", 0);
    uint8_t *leaf = add("leaf", 1);
    int status;

    count(root, leaf, 5);
    require_ok(jitsym_write_profiles());
    pid_t child = fork();
    count(root, leaf, child ? 10 : 7);
    if (child)
        require(waitpid(child, &status, 0) == child && status == 0, "the child");
}

static void write_and_die(void)
{
    count(add("root", 0), add("leaf", 1), 5);
    require_ok(jitsym_write_profiles());
    raise(SIGKILL);
}

static void count_then_turn_off(void)
{
    require_ok(jitsym_configure("gprof"));
    count(add("root", 0), add("leaf", 1), 5);
    require_ok(jitsym_configure("off"));
    _exit(EXIT_SUCCESS);
}

/* More than a bin or an arc of gmon.out holds, and more than a test can wait for. */
static void count_a_long_run(void)
{
    const uint64_t second = 1000000000;

    add("root", 0);
    jsym_counts_add(&jsym_arcs, (uintptr_t)arena, (uintptr_t)add("leaf", 1), 5000000000);
    jsym_counts_add(&jsym_samples, (uintptr_t)arena, 0, 2000 * second);
}

/* It calls the sampler's handler as ITIMER_PROF would, on both sides of a change of file. */
static void sample_in_two_files(void)
{
    jitsym_builder *b = jitsym_begin("root");
    uint8_t *leaf = add("leaf", 1);
    struct sigaction action;
    ucontext_t context = {0};

    jitsym_line(b, 0, "/a.js", 1, 0);
    jitsym_line(b, 8, "/b.js", 2, 0);
    require_ok(jitsym_commit(b, arena, SIZE));
    sigaction(SIGPROF, NULL, &action);
    for (int i = 0; i < 400; i++) {
        uint8_t *pc = arena + (i % 4 ? 7 : 8);
        context.uc_mcontext.gregs[REG_RIP] = (greg_t)pc;
        action.sa_sigaction(SIGPROF, &(siginfo_t){.si_code = SI_KERNEL}, &context);
        jitsym_count_arc(leaf, pc);
    }
}

static void count_with_long_names(void)
{
    char name[4000] = "";
    uint8_t *root = add("root", 0);

    memset(name, 'x', sizeof name - 1);
    for (int slot = 1; slot < JIT_PAGE / SIZE; slot++) {
        name[slot] = 'y';
        count(root, add(name, slot), 1);
    }
}

static void on_sigprof(int signal_number)
{
    (void)signal_number;
}

int main(int argc, char **argv)
{
    require(argc == 2, "usage");
    if (strcmp(argv[1], "handler") == 0)
        signal(SIGPROF, on_sigprof);
    arena = jit_map(JIT_PAGE);
    require_ok(jitsym_start_arcs(0));

    if (strcmp(argv[1], "reset") == 0)
        count_around_reset();
    else if (strcmp(argv[1], "fork") == 0)
        count_around_fork();
    else if (strcmp(argv[1], "killed") == 0)
        write_and_die();
    else if (strcmp(argv[1], "long") == 0)
        count_a_long_run();
    else if (strcmp(argv[1], "files") == 0)
        sample_in_two_files();
    else if (strcmp(argv[1], "names") == 0)
        count_with_long_names();
    else if (strcmp(argv[1], "off") == 0)
        count_then_turn_off();
    else
        count_through_changes();
    return EXIT_SUCCESS;
}
