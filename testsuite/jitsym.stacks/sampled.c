/* Spends processor time under known stacks, in the situation that the argument names. */
#include "testsuite/jitsym.arch/generator.h"
#include "testsuite/lib/jit.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <jitsym/profile.h>
#include <jitsym/trace.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define FRAME __attribute__((noinline, used)) static

enum { MILLISECONDS = 100 };

static struct subject subject;
static const char *plugin_path;

static uint64_t milliseconds_sampled(void)
{
    jitsym_profile_totals totals = {.struct_size = sizeof totals};

    require_ok(jitsym_get_profile_totals(&totals));
    return totals.nanoseconds_sampled / 1000000;
}

/* Not by a clock: on a busy machine, a thread that asks for its processor time is preempted between
 * ticks, and its samples come late and in lumps. */
FRAME void spin(void)
{
    for (uint64_t end = milliseconds_sampled() + MILLISECONDS; milliseconds_sampled() < end;)
        for (volatile int i = 0; i < 200000; i++)
            continue;
}

FRAME void through_generated(void (*callee)(void))
{
    subject.call(callee, subject.argument);
}

FRAME void hot(void)
{
    for (int i = 0; i < 3; i++)
        spin();
}

FRAME void *worker(void *unused)
{
    through_generated(hot);
    return unused;
}

static void use_two_threads(void)
{
    pthread_t thread;

    require(!pthread_create(&thread, NULL, worker, NULL) && !pthread_join(thread, NULL),
            "a thread");
    through_generated(spin);
}

static void rename_caller(void)
{
    jitsym_builder *b = jitsym_begin("a;b\nforged 1000\n 12");

    jitsym_as_at(b, 0, __builtin_return_address(0));
    require_ok(jitsym_commit(b, subject.call, JIT_MAX_CODE));
}

static void reuse_an_address(void)
{
    through_generated(spin);
    through_generated(rename_caller);
    through_generated(spin);
    require_ok(jitsym_remove(subject.call));
}

static void unload_a_library(void)
{
    void *plugin = dlopen(plugin_path, RTLD_NOW);

    require(plugin, "dlopen");
    ((void (*)(void (*)(void)))dlsym(plugin, "call_from_plugin"))(spin);
    dlclose(plugin);
    if (getenv("REPLACEMENT"))
        require(!rename(getenv("REPLACEMENT"), plugin_path), "rename");
}

static void fork_a_child(void)
{
    int status;

    spin();
    if (!fork())
        through_generated(spin);
    else
        require(wait(&status) > 0 && !status, "a child");
}

/* NOLINTNEXTLINE(misc-no-recursion): `depth` bounds it */
FRAME void descend(unsigned depth, uint64_t path, void (*bottom)(void))
{
    if (!depth) {
        bottom();
    } else if (path & 1) {
        descend(depth - 1, path >> 1, bottom);
        __asm__ volatile("nop"); /* keeps the two calls apart */
    } else {
        descend(depth - 1, path >> 1, bottom);
    }
}

static void truncate_stacks(void)
{
    descend(2 * JITSYM_MAX_SAMPLED_FRAMES, 0, spin);
    require_ok(jitsym_add("without_rules", subject.call, JIT_MAX_CODE));
    through_generated(spin);
}

/* The signal that ITIMER_PROF would send. */
static void take_a_sample(void)
{
    siginfo_t info = {.si_signo = SIGPROF, .si_code = SI_KERNEL};
    require(!syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), SIGPROF, &info), "a signal");
}

static void fill_the_table(void)
{
    require_ok(jitsym_start_sampling(1));
    for (uint64_t path = 0; path < 600; path++)
        descend(1000, path, take_a_sample);
}

static char alternate_stack[1 << 17];

static size_t stack_for_a_sample(void)
{
    size_t untouched = 0;

    for (size_t i = 0; i < sizeof alternate_stack; i++)
        ((volatile char *)alternate_stack)[i] = 0; /* memset would be bound by this call */
    through_generated(take_a_sample);
    while (!alternate_stack[untouched])
        untouched++;
    return sizeof alternate_stack - untouched;
}

static void compare_stack_use(void)
{
    require_ok(jitsym_start_sampling(1));
    require(
        !sigaltstack(&(stack_t){.ss_sp = alternate_stack, .ss_size = sizeof alternate_stack}, NULL),
        "sigaltstack");
    size_t first = stack_for_a_sample();
    require(first <= stack_for_a_sample() + 256, "the first sample needs no more stack");
}

static void reset(void)
{
    truncate_stacks();
    require_ok(jitsym_reset_samples());
    spin();
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } situations[] = {{"threads", use_two_threads},
                      {"reuse", reuse_an_address},
                      {"unload", unload_a_library},
                      {"fork", fork_a_child},
                      {"truncate", truncate_stacks},
                      {"full", fill_the_table},
                      {"reset", reset},
                      {"stack", compare_stack_use}};
    jitsym_profile_totals totals = {.struct_size = sizeof totals};

    require(argc >= 2, "a situation");
    plugin_path = argv[2];
    generate_subject(&subject, "saved", WITH_VARIABLES);
    for (size_t i = 0; i < sizeof situations / sizeof *situations; i++)
        if (strcmp(argv[1], situations[i].name) == 0)
            situations[i].run();
    require_ok(jitsym_get_profile_totals(&totals));
    printf("%" PRIu64 "%% truncated, %" PRIu64 "%% dropped\n",
           100 * totals.nanoseconds_truncated / (totals.nanoseconds_sampled + 1),
           100 * totals.nanoseconds_without_stack / (totals.nanoseconds_sampled + 1));
    return 0;
}
