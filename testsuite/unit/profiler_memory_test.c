/* The profilers' outputs when memory runs out. */
#include "testsuite/unit/support/allocator.h"
#include "testsuite/unit/support/plain_functions.h"
#include "testsuite/unit/support/scratch_folder.h"

#include <jitsym/profile.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { FUNCTIONS = 20, SIZE = 64, NOTHING_FAILED = 42 };

static void assert_ok_or_short(jitsym_status status)
{
    if (status)
        assert_true(allocator.failures > 0);
}

/* The signal that ITIMER_PROF would send. */
static void take_a_sample(void)
{
    siginfo_t info = {.si_signo = SIGPROF, .si_code = SI_KERNEL};
    struct sigaction action;

    if (sigaction(SIGPROF, NULL, &action) == 0 && action.sa_handler != SIG_DFL)
        assert_int_equal(syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), SIGPROF, &info), 0);
}

static void use_output(const char *word)
{
    assert_ok_or_short(jitsym_configure(word));
    for (unsigned i = 0; i < FUNCTIONS; i++) {
        jitsym_builder *b = jitsym_begin("function");
        jitsym_line(b, 0, "/a.js", 1, 0);
        jitsym_line(b, 8, "/b.js", 2, 0);
        jitsym_cfa(b, 1, JITSYM_X86_64_RSP, 16);
        assert_ok_or_short(jitsym_commit(b, at(i * SIZE), SIZE));
        jitsym_count_arc(at(9), at(i * SIZE));
        jitsym_count_arc((const void *)use_output, at(i * SIZE));
    }
    take_a_sample();
    assert_ok_or_short(jitsym_move(at(0), at(SIZE)));
    assert_ok_or_short(jitsym_write_profiles());
    assert_ok(jitsym_remove_range(NULL, SIZE_MAX));
    assert_ok(jitsym_configure("off"));
}

static void run_with_failure(const char *word, size_t call, bool keep_failing)
{
    allocator.fail_at = allocator.calls + call;
    allocator.keep_failing = keep_failing;
    capture_stderr();
    use_output(word);
    const char *said = captured_stderr();
    assert_true(!*said || (allocator.failures && strcmp(strchr(said, '\n'), "\n") == 0));
    /* jitdump keeps the list of its shadows' regions, since it never unmaps them. */
    assert_in_range(allocator.live_blocks, 0, strcmp(word, "jitdump") == 0);
    _exit(allocator.failures ? EXIT_SUCCESS : NOTHING_FAILED);
}

/* Fails each allocation in turn, alone and with all after it. */
static void no_failure_crashes_leaks_or_nags(const void *word)
{
    int status = 0;

    use_scratch_folder();
    assert_ok(jitsym_configure("off"));
    assert_ok(jitsym_start_arcs(0));
    for (size_t run = 2; WEXITSTATUS(status) != NOTHING_FAILED; run++) {
        pid_t child = fork();
        if (child == 0)
            run_with_failure(word, run / 2, run % 2);
        assert_int_equal(waitpid(child, &status, 0), child);
        assert_true(status == 0 || (WIFEXITED(status) && WEXITSTATUS(status) == NOTHING_FAILED));
    }
}

static void counting_allocates_nothing(void)
{
    assert_ok(jitsym_start_arcs(100));
    size_t calls = allocator.calls;
    for (unsigned i = 0; i < 1000; i++)
        jitsym_count_arc(at(i), at(0));
    assert_int_equal(allocator.calls, calls);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ISOLATED_WITH(no_failure_crashes_leaks_or_nags, "perf-map"),
        ISOLATED_WITH(no_failure_crashes_leaks_or_nags, "jitdump"),
        ISOLATED_WITH(no_failure_crashes_leaks_or_nags, "oprofile"),
        ISOLATED_WITH(no_failure_crashes_leaks_or_nags, "pprof"),
        ISOLATED_WITH(no_failure_crashes_leaks_or_nags, "gprof"),
        ISOLATED_WITH(no_failure_crashes_leaks_or_nags, "folded"),
        ISOLATED_WITH(no_failure_crashes_leaks_or_nags, "symbol-table"),
        ISOLATED_WITH(no_failure_crashes_leaks_or_nags, "dump"),
        ISOLATED(counting_allocates_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
