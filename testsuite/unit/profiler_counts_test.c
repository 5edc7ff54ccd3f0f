/* <jitsym/profile.h> and <jitsym/stats.h>. */
#include "testsuite/unit/support/plain_functions.h"
#include "testsuite/unit/support/scratch_folder.h"

#include <jitsym/profile.h>
#include <jitsym/stats.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

enum { THREADS = 4, ARCS = 5000, LAPS = 40, MILLISECOND = 1000000 };

static jitsym_profile_totals totals(void)
{
    jitsym_profile_totals result = {.struct_size = sizeof result};

    assert_ok(jitsym_get_profile_totals(&result));
    return result;
}

static void assert_arc_totals(uint64_t arcs, uint64_t calls, uint64_t dropped)
{
    assert_int_equal(totals().arcs, arcs);
    assert_int_equal(totals().calls, calls);
    assert_int_equal(totals().calls_dropped, dropped);
}

/* Arcs ----------------------------------------------------------------------------------------- */

static void count_each_arc(unsigned arcs)
{
    for (unsigned i = 0; i < arcs; i++)
        jitsym_count_arc(at(i / 50), at(i % 50));
}

static void *count_laps(void *barrier)
{
    pthread_barrier_wait(barrier);
    for (unsigned lap = 0; lap < LAPS; lap++)
        count_each_arc(ARCS);
    return NULL;
}

static void count_in_threads(void (*meanwhile)(void))
{
    pthread_t threads[THREADS];
    pthread_barrier_t barrier;

    pthread_barrier_init(&barrier, NULL, THREADS + 1);
    for (size_t i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, count_laps, &barrier), 0);
    pthread_barrier_wait(&barrier);
    if (meanwhile)
        meanwhile();
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static void check_arc(void *seen, const jitsym_arc *arc)
{
    bool *flag = (bool *)seen + ((uintptr_t)arc->caller_pc - CODE_BASE) * 50 +
                 ((uintptr_t)arc->callee_pc - CODE_BASE);

    assert_false(*flag);
    *flag = true;
    assert_int_equal(arc->count, THREADS * LAPS);
    assert_int_equal(jitsym_reset_arcs(), JITSYM_ERROR_IN_CALLBACK);
}

/* The threads race to make each arc, and the table has not one place to spare. */
static void counts_are_exact_under_threads(void)
{
    assert_ok(jitsym_start_arcs(ARCS));
    for (int round = 0; round < 5; round++) {
        bool seen[ARCS] = {false};
        count_in_threads(NULL);
        assert_arc_totals(ARCS, (uint64_t)ARCS * THREADS * LAPS, 0);
        assert_ok(jitsym_for_each_arc(check_arc, seen));
        assert_null(memchr(seen, false, sizeof seen));
        assert_ok(jitsym_reset_arcs());
    }
}

static void kept_and_dropped_add_up_under_threads(void)
{
    assert_ok(jitsym_start_arcs(100));
    count_in_threads(NULL);
    assert_in_range(totals().arcs, 100, 100 + THREADS);
    assert_int_equal(totals().calls + totals().calls_dropped, ARCS * THREADS * LAPS);
}

static void a_full_table_counts_its_drops(void)
{
    count_each_arc(2);
    assert_arc_totals(0, 0, 2);
    assert_ok(jitsym_start_arcs(10));
    for (int round = 0; round < 3; round++) {
        assert_ok(jitsym_reset_arcs());
        assert_arc_totals(0, 0, 0);
        count_each_arc(13);
        count_each_arc(13);
        assert_arc_totals(10, 20, 6);
    }
}

static void change_functions(void)
{
    for (unsigned i = 0; i < 200; i++) {
        assert_ok(jitsym_add("f", at(i % 90), 10));
        assert_ok(jitsym_move(at(i % 90), at(i % 70)));
        assert_ok(i % 50 ? JITSYM_OK : jitsym_write_profiles());
    }
}

/* Each call must be either in the file or skipped, and only once. */
static void an_output_loses_no_count_while_functions_change(void)
{
    use_scratch_folder();
    assert_ok(jitsym_configure("gprof"));
    assert_ok(jitsym_start_arcs(0));
    count_in_threads(change_functions);
    assert_ok(jitsym_write_profiles());

    size_t size;
    uint64_t written = 0;
    char *gmon = read_scratch_file("gmon-%d.out", getpid(), &size);
    uint32_t bins, count;
    memcpy(&bins, gmon + 37, sizeof bins);
    for (size_t arc = 61 + 2 * bins; arc < size; arc += 21, written += count)
        memcpy(&count, gmon + arc + 17, sizeof count);
    free(gmon);
    assert_int_equal(written + totals().calls_skipped, ARCS * THREADS * LAPS);
}

static void reset_often(void)
{
    for (int i = 0; i < 200; i++) {
        assert_ok(jitsym_reset_arcs());
        assert_ok(jitsym_add("f", at(0), 100));
    }
}

static void resets_are_safe_while_threads_count(void)
{
    use_scratch_folder();
    assert_ok(jitsym_configure("pprof"));
    assert_ok(jitsym_start_arcs(ARCS));
    count_in_threads(reset_often);
    assert_ok(jitsym_write_profiles());
    assert_ok(jitsym_reset_arcs());
    count_each_arc(ARCS);
    assert_arc_totals(ARCS, ARCS, 0);
}

static void count_from_visitor(void *context, const jitsym_function *function)
{
    (void)context;
    (void)function;
    count_each_arc(3);
}

static void counting_needs_no_lock(void)
{
    assert_ok(jitsym_start_arcs(0));
    assert_ok(jitsym_add("f", at(0), 1));
    assert_ok(jitsym_for_each(NULL, SIZE_MAX, count_from_visitor, NULL));
    assert_arc_totals(3, 3, 0);
}

static void bad_arguments_are_refused(void)
{
    assert_int_equal(jitsym_start_arcs(JITSYM_MAX_ARCS + 1), JITSYM_ERROR_OUT_OF_RANGE);
    assert_int_equal(jitsym_start_sampling(JITSYM_MAX_SAMPLE_RATE + 1), JITSYM_ERROR_OUT_OF_RANGE);
    assert_int_equal(jitsym_for_each_arc(NULL, NULL), JITSYM_ERROR_INVALID_ARGUMENT);
    assert_int_equal(jitsym_get_profile_totals(NULL), JITSYM_ERROR_INVALID_ARGUMENT);
    assert_int_equal(jitsym_get_stats(&(jitsym_stats){0}), JITSYM_ERROR_INVALID_ARGUMENT);
    assert_ok(jitsym_start_arcs(10));
    assert_ok(jitsym_start_arcs(10));
    assert_ok(jitsym_start_arcs(0));
    assert_int_equal(jitsym_start_arcs(11), JITSYM_ERROR_TABLE_EXISTS);
}

/* The sampler ---------------------------------------------------------------------------------- */

/* Not clock(): ThreadSanitizer holds signals back until a call that it intercepts. */
static uint64_t nanoseconds_used(void)
{
    struct timespec time;

    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return (uint64_t)time.tv_sec * 1000 * MILLISECOND + (uint64_t)time.tv_nsec;
}

static void spend_milliseconds(uint64_t milliseconds)
{
    for (uint64_t end = nanoseconds_used() + milliseconds * MILLISECOND; nanoseconds_used() < end;)
        for (volatile int i = 0; i < 10000; i++)
            continue;
}

static void (*sigprof_handler(void))(int)
{
    struct sigaction action;

    sigaction(SIGPROF, NULL, &action);
    return action.sa_handler;
}

static void hosts_handler(int signal_number)
{
    (void)signal_number;
}

static void samples_add_up_to_the_time_spent(void)
{
    assert_ok(jitsym_start_sampling(0));
    assert_ok(jitsym_start_sampling(JITSYM_MAX_SAMPLE_RATE));
    uint64_t start = nanoseconds_used();
    spend_milliseconds(200);
    assert_ok(jitsym_stop_sampling());
    uint64_t spent = nanoseconds_used() - start;
    uint64_t sampled = totals().nanoseconds_sampled;
    assert_in_range(sampled, spent / 2, spent * 3 / 2);

    assert_ptr_equal(sigprof_handler(), SIG_DFL);
    spend_milliseconds(30);
    assert_int_equal(totals().nanoseconds_sampled, sampled);
    assert_ok(jitsym_reset_samples());
    assert_int_equal(totals().nanoseconds_sampled, 0);
}

static void a_hosts_handler_is_left_alone(void)
{
    signal(SIGPROF, hosts_handler);
    assert_int_equal(jitsym_start_sampling(0), JITSYM_ERROR_SIGPROF_IN_USE);
    assert_ok(jitsym_stop_sampling());
    assert_ptr_equal(sigprof_handler(), hosts_handler);

    signal(SIGPROF, SIG_DFL);
    assert_ok(jitsym_start_sampling(0));
    signal(SIGPROF, hosts_handler);
    assert_ok(jitsym_stop_sampling());
    assert_ptr_equal(sigprof_handler(), hosts_handler);
}

static void a_hosts_timer_is_left_alone(void)
{
    struct itimerval timer = {.it_value.tv_sec = 1000};

    setitimer(ITIMER_PROF, &timer, NULL);
    assert_int_equal(jitsym_start_sampling(0), JITSYM_ERROR_SIGPROF_IN_USE);
    getitimer(ITIMER_PROF, &timer);
    assert_true(timer.it_value.tv_sec > 0);
}

static void a_pending_sample_is_not_fatal_after_a_stop(void)
{
    sigset_t set;

    sigemptyset(&set);
    sigaddset(&set, SIGPROF);
    sigprocmask(SIG_BLOCK, &set, NULL);
    assert_ok(jitsym_start_sampling(1000));
    spend_milliseconds(30);
    assert_ok(jitsym_stop_sampling());
    sigprocmask(SIG_UNBLOCK, &set, NULL);
}

static void the_timer_does_not_outlive_an_exec(void)
{
    assert_ok(jitsym_start_sampling(1000));
    execlp("sh", "sh", "-c", "i=0; while [ $i -lt 30000 ]; do i=$((i + 1)); done", NULL);
    fail();
}

static void the_sampler_runs_while_anyone_wants_it(void)
{
    use_scratch_folder();
    assert_ok(jitsym_configure("gdb"));
    assert_ptr_equal(sigprof_handler(), SIG_DFL);
    assert_ok(jitsym_configure("gprof,pprof"));
    assert_ok(jitsym_configure("pprof"));
    assert_ptr_not_equal(sigprof_handler(), SIG_DFL);
    assert_ok(jitsym_configure("off"));
    assert_ptr_equal(sigprof_handler(), SIG_DFL);

    assert_ok(jitsym_configure("gprof"));
    assert_ok(jitsym_start_sampling(0));
    assert_ok(jitsym_configure("off"));
    assert_ptr_not_equal(sigprof_handler(), SIG_DFL);
}

/* Statistics ----------------------------------------------------------------------------------- */

static jitsym_stats stats(void)
{
    jitsym_stats result = {.struct_size = sizeof result};

    assert_ok(jitsym_get_stats(&result));
    return result;
}

static void stats_follow_each_change(void)
{
    assert_ok(jitsym_add("f", at(0), 10));
    uint64_t metadata = stats().live_metadata_bytes;
    assert_true(metadata > 0);
    assert_ok(jitsym_add("g", at(100), 20));
    assert_ok(jitsym_add("h23", at(105), 40));
    assert_ok(jitsym_move(at(0), at(200)));
    assert_int_not_equal(jitsym_add("refused", at(300), 0), JITSYM_OK);

    jitsym_stats expected = {.struct_size = sizeof expected,
                             .live_functions = 2,
                             .live_code_bytes = 50,
                             .live_metadata_bytes = 2 * metadata + 2,
                             .total_functions = 3,
                             .total_code_bytes = 70,
                             .total_metadata_bytes = 3 * metadata + 2};
    jitsym_stats actual = stats();
    assert_memory_equal(&actual, &expected, sizeof expected);
    assert_ok(jitsym_remove_range(NULL, SIZE_MAX));
    expected.live_functions = expected.live_code_bytes = expected.live_metadata_bytes = 0;
    actual = stats();
    assert_memory_equal(&actual, &expected, sizeof expected);
}

static void a_later_headers_fields_become_zero(void)
{
    struct {
        jitsym_stats known;
        uint64_t later;
    } longer = {{.struct_size = sizeof longer}, 7};

    assert_ok(jitsym_get_stats(&longer.known));
    assert_int_equal(longer.known.struct_size, sizeof longer);
    assert_int_equal(longer.later, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ISOLATED(counts_are_exact_under_threads),
        ISOLATED(kept_and_dropped_add_up_under_threads),
        ISOLATED(a_full_table_counts_its_drops),
        ISOLATED(an_output_loses_no_count_while_functions_change),
        ISOLATED(resets_are_safe_while_threads_count),
        ISOLATED(counting_needs_no_lock),
        ISOLATED(bad_arguments_are_refused),
        ISOLATED(samples_add_up_to_the_time_spent),
        ISOLATED(a_hosts_handler_is_left_alone),
        ISOLATED(a_hosts_timer_is_left_alone),
        ISOLATED(a_pending_sample_is_not_fatal_after_a_stop),
        ISOLATED(the_timer_does_not_outlive_an_exec),
        ISOLATED(the_sampler_runs_while_anyone_wants_it),
        ISOLATED(stats_follow_each_change),
        ISOLATED(a_later_headers_fields_become_zero),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
