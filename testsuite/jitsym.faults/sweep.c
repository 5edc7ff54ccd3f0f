/* Runs each scenario once for every call that it makes into libc, with that call failing.
 *
 * A step that fails is tried again without the fault, so every run takes the course of a control
 * run and can be compared with it. An argument picks tests by a pattern.
 *
 * It does not cover libdwarf's allocations, fstat, unlink, forked children, rebuilding the lookup
 * index, or truncating an earlier process's file. */
#include "testsuite/jitsym.faults/injector.h"
#include "testsuite/jitsym.faults/leftovers.h"
#include "testsuite/jitsym.faults/scenarios.h"
#include "testsuite/jitsym.faults/views.h"
#include "testsuite/unit/support/isolated.h"
#include "testsuite/unit/support/require.h"
#include "testsuite/unit/support/scratch_folder.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_STEPS = 32, HIGH_DESCRIPTORS = 500, DESCRIPTORS_PROBED = 16, WATCHDOG_SECONDS = 120 };

/* A fork takes several times as long under AddressSanitizer, so there it skips some. */
#ifdef __SANITIZE_ADDRESS__
enum { LASTING_STRIDE = 8 };
#else
enum { LASTING_STRIDE = 1 };
#endif

static struct {
    struct injector injector;
    uint64_t digests[MOST_STEPS]; /* of the control run, before each step */
    size_t step;
    size_t failures_before_exit;
    size_t refusals;
    size_t runs[FAULT_MODE_COUNT][FAULT_KIND_COUNT];
} * shared;

static const char *own_folder;

/* The injector counts blocks itself, in far less time. */
const char *__asan_default_options(void)
{
    return "detect_leaks=0";
}

/* One run, in a process of its own ------------------------------------------------------------- */

static long count_descriptors(void)
{
    long count = 0;

    for (int fd = 0; fd < DESCRIPTORS_PROBED; fd++)
        count += (fcntl(fd, F_GETFD) >= 0) + (fcntl(HIGH_DESCRIPTORS + fd, F_GETFD) >= 0);
    return count;
}

/* Half of the runs also have a cancellation pending, which no call may act on. */
static void arm(bool is_armed)
{
    pthread_setcancelstate(is_armed ? PTHREAD_CANCEL_ENABLE : PTHREAD_CANCEL_DISABLE, NULL);
    injector->is_armed = is_armed;
}

static void fail_if_cancelled(void *unused)
{
    (void)unused;
    abort();
}

static void take_step(step *run)
{
    size_t failures = injector->failures;
    uint64_t *digest = &shared->digests[shared->step];

    arm(true);
    jitsym_status status = run();
    arm(false);
    if (status) {
        jitsym_status expected =
            injector->kind == FAULT_FILE ? JITSYM_ERROR_OUTPUT_FAILED : JITSYM_ERROR_NO_MEMORY;
        /* dlopen does not say why it failed, and an output may need memory for its header. */
        bool is_about_output = status == JITSYM_ERROR_OUTPUT_FAILED && !shared->step;
        bool is_about_library =
            status == JITSYM_ERROR_NO_LIBDWARF || status == JITSYM_ERROR_OUTPUT_FAILED;
        REQUIRE(injector->failures > failures && injector->mode != FAULT_INTERRUPTED &&
                    (status == expected || is_about_output ||
                     (is_about_library && (injector->kind == FAULT_LIBC_MEMORY ||
                                           injector->mode == FAULT_FROM_THEN_ON))),
                "%s", jitsym_strerror(status));
        REQUIRE(audit_views() == digest[0], "a call that failed has changed the functions");
        shared->refusals++;
        status = run();
        REQUIRE(!status, "without the fault: %s", jitsym_strerror(status));
    }
    if (!injector->turn)
        digest[1] = audit_views();
    else if (injector->failures)
        REQUIRE(audit_views() == digest[1], "the functions differ from the control's");
    shared->step++;
}

static void run_scenario(const struct scenario *scenario)
{
    long descriptors = count_descriptors();
    pthread_key_t key;

    alarm(WATCHDOG_SECONDS);
    arm(false);
    pthread_key_create(&key, fail_if_cancelled);
    pthread_setspecific(key, scenario);
    if (injector->mode == FAULT_FROM_THEN_ON)
        pthread_cancel(pthread_self());
    for (step *const *run = scenario->steps; *run; run++)
        take_step(*run);
    if (!scenario->exits_abruptly) {
        take_step(tear_down);
        REQUIRE(injector->blocks <= scenario->blocks, "%ld blocks leak", injector->blocks);
        REQUIRE(injector->mappings <= scenario->mappings, "%ld mappings leak", injector->mappings);
        REQUIRE(!injector->timers, "a timer leaks");
        REQUIRE(count_descriptors() <= descriptors + scenario->descriptors, "descriptors leak");
    }
    shared->failures_before_exit = injector->failures;
    arm(true);
    exit(EXIT_SUCCESS);
}

/* The sweep ------------------------------------------------------------------------------------ */

/* Each output may speak once. */
static bool is_terse(const char *said)
{
    for (const char *line = said, *end; *line; line = end + 1) {
        char opening[sizeof "jitsym: the gprof output is"] = "";
        end = strchr(line, '\n');
        if (!end || strstr(end, strncpy(opening, line, sizeof opening - 1)) ||
            strncmp(line, "jitsym: ", strlen("jitsym: ")) != 0)
            return false;
    }
    return true;
}

static const char *find_fault(const struct scenario *scenario, int status, const char *said,
                              struct leftovers left, struct leftovers control)
{
    if (status)
        return "the process failed";
    if (!is_terse(said) || (*said && (!injector->failures || injector->mode == FAULT_INTERRUPTED)))
        return "too much was said";
    if (left.items < control.items && !*said)
        return "something is missing from the files, and nothing was said";
    if (left.torn && injector->mode != FAULT_TORN_WRITE)
        return "a file is torn";
    /* A process that cannot open its folder at exit leaves it for a later one to sweep. */
    bool exit_was_struck = injector->failures > shared->failures_before_exit;
    if ((left.has_text_folder && !exit_was_struck) || (left.texts && !scenario->exits_abruptly))
        return "a source text is left";
    return left.temporary ? "a temporary file is left" : NULL;
}

static struct leftovers run_with(const struct scenario *scenario, enum fault_mode mode, size_t turn,
                                 struct leftovers control)
{
    int status;

    *injector = (struct injector){.mode = mode, .turn = turn, .call = "nothing"};
    shared->step = 0;
    capture_stderr();
    pid_t child = fork();
    if (!child)
        run_scenario(scenario);
    assert_int_equal(waitpid(child, &status, 0), child);
    injector->is_armed = false;

    const char *said = captured_stderr();
    struct leftovers left = collect_leftovers(getenv("JITSYM_DIR"));
    const char *fault = find_fault(scenario, status, said, left, control);
    REQUIRE(!fault, "%s: mode %d, call %zu (%s), step %zu, status %#x\n%s", fault, mode, turn,
            injector->call, shared->step, status, said);
    return left;
}

static void sweep(const void *scenario)
{
    static struct injector own;
    char collector[PATH_MAX];

    use_scratch_folder();
    snprintf(collector, sizeof collector, "%s/tally-lib.so", own_folder);
    if (strstr(((const struct scenario *)scenario)->outputs, "vtune"))
        setenv("INTEL_JIT_PROFILER64", collector, 1);
    if (((const struct scenario *)scenario)->has_libopagent)
        assert_non_null(dlopen(collector, RTLD_NOW));
    prepare_scenario(scenario, own_folder);
    shared->refusals = 0;

    /* This process waits while the injector is armed, so it can use the child's. */
    injector = &shared->injector;
    struct leftovers control = run_with(scenario, FAULT_ONCE, 0, (struct leftovers){0});
    for (enum fault_mode mode = 0; mode < FAULT_MODE_COUNT; mode++)
        for (size_t turn = 1; run_with(scenario, mode, turn, control), injector->failures;
             turn += mode == FAULT_FROM_THEN_ON ? LASTING_STRIDE : 1)
            shared->runs[mode][injector->kind]++;
    injector = &own;
    assert_true(shared->refusals > 0);
}

static void print_counts(void)
{
    static const char *const modes[] = {"once",        "from then on", "interrupted",
                                        "short write", "full disk",    "torn write"};

    printf("# runs by fault:  memory  in libc    files\n");
    for (enum fault_mode mode = 0; mode < FAULT_MODE_COUNT; mode++)
        printf("# %-14s %7zu  %7zu  %7zu\n", modes[mode], shared->runs[mode][FAULT_MEMORY],
               shared->runs[mode][FAULT_LIBC_MEMORY], shared->runs[mode][FAULT_FILE]);
}

/* clang-format off */
#define SWEEP(script, list, ...) \
    {#script ": " list, run_isolated, NULL, NULL, &(struct isolated_test){NULL, sweep, \
     &(const struct scenario){.steps = (script), .outputs = (list), __VA_ARGS__}}}
/* clang-format on */

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        SWEEP(changes, "gdb", .mappings = 1), /* the sentinels for watched variables */
        SWEEP(overlaps, "gdb", .mappings = 1),
        SWEEP(overlaps, "gdb-reader,lldb", .mappings = 1),
        SWEEP(switches, "gdb"),
        SWEEP(lookups, "unwind,symbol-table", .blocks = 1), /* lookup's listener */
        SWEEP(events, "perf-map"),
        SWEEP(events, "jitdump", .blocks = 1, .mappings = 1), /* the region of its shadows */
        SWEEP(events, "oprofile"),
        SWEEP(events, "symbol-table,oprofile", .has_libopagent = true, .blocks = 1), /* its calls */
        SWEEP(events, "vtune"),
        SWEEP(events, "dump"),
        SWEEP(profiles, "pprof", .mappings = 3), /* the tables of arcs, samples and stacks */
        SWEEP(profiles, "folded", .mappings = 3),
        SWEEP(profiles, "gprof", .mappings = 2),
        SWEEP(events, "gdb,gprof,pprof", .exits_abruptly = true),
        SWEEP(sources, "gdb", .descriptors = 1), /* their folder's */
        SWEEP(sources, "gdb-reader", .exits_abruptly = true),
        SWEEP(objects, "gdb", .mappings = 1),
        SWEEP(inference, "gdb"),
        SWEEP(crowds, "unwind", .blocks = 1),
        SWEEP(idling, "off"),
    };

    own_folder = dirname(realpath(argv[0], NULL));
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    print_counts();
    return failed;
}
