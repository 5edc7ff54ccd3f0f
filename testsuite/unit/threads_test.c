/* Threads, fork and cancellation. */
#include "testsuite/unit/support/audit.h"
#include "testsuite/unit/support/plain_functions.h"
#include "testsuite/unit/support/random.h"
#include "testsuite/unit/support/require.h"
#include "testsuite/unit/support/workload.h"

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREAD_COUNT = 4 };

static pthread_t start_thread(void *(*run)(void *), void *argument)
{
    pthread_t thread;

    assert_int_equal(pthread_create(&thread, NULL, run, argument), 0);
    return thread;
}

static void *join_thread(pthread_t thread)
{
    void *result;

    assert_int_equal(pthread_join(thread, &result), 0);
    return result;
}

/* Keeps a count of the live functions, and a digest that depends on the order of events. */
struct follower {
    size_t live;
    uint64_t digest;
};

static atomic_int callbacks_running;

static void follow(struct follower *follower, const jitsym_function *function, int change)
{
    assert_int_equal(callbacks_running++, 0);
    follower->live += (size_t)change;
    follower->digest = scramble(follower->digest + (uintptr_t)jitsym_function_code(function));
    callbacks_running--;
}

static void follow_emitted(void *follower, const jitsym_function *function)
{
    follow(follower, function, 1);
}

static void follow_freed(void *follower, const jitsym_function *function)
{
    follow(follower, function, -1);
}

static void follow_settled(void *follower)
{
    assert_int_equal(((struct follower *)follower)->live, count_functions());
}

static jitsym_listener_id add_follower(struct follower *follower, void (*settled)(void *))
{
    jitsym_listener_id id;
    jitsym_listener listener = {.struct_size = sizeof listener,
                                .context = follower,
                                .emitted = follow_emitted,
                                .freed = follow_freed,
                                .settled = settled};

    assert_ok(jitsym_add_listener(&listener, JITSYM_REPLAY, &id));
    return id;
}

struct worker {
    struct workload workload;
    struct model model;
};

static atomic_int workers_running;

static void *work(void *context)
{
    struct worker *worker = context;
    struct change change;

    while (workload_next(&worker->workload, &worker->model, &change) &&
           worker->workload.phase != PHASE_SHRINK) {
        assert_ok(perform_change(&change));
        model_apply(&worker->model, &change);
    }
    workers_running--;
    return NULL;
}

/* Each has an arena of its own, so the outcome does not depend on the schedule. */
static void run_workers_beside(void (*meanwhile)(void), const char *outputs)
{
    struct worker workers[THREAD_COUNT];
    pthread_t threads[THREAD_COUNT];
    struct model all = {0};

    for (unsigned i = 0; i < SOURCE_FILE_COUNT; i++)
        source_file(i); /* made on first use, which is not thread-safe */
    workers_running = THREAD_COUNT;
    for (uintptr_t i = 0; i < THREAD_COUNT; i++) {
        workers[i] = (struct worker){.workload = {.layout = LAYOUT_DENSE,
                                                  .population = 60,
                                                  .churn_steps = 5000,
                                                  .random = i << 32,
                                                  .wild_odds = 64,
                                                  .arena = (void *)at(i << 24)}};
        threads[i] = start_thread(work, &workers[i]);
    }
    do
        meanwhile();
    while (workers_running);
    for (size_t i = 0; i < THREAD_COUNT; i++) {
        join_thread(threads[i]);
        for (size_t j = 0; j < workers[i].model.count; j++)
            model_apply(&all, &(struct change){.function = workers[i].model.functions[j]});
        model_free(&workers[i].model);
    }
    audit_registry(&all);
    audit_symfiles(&all, outputs);
    model_free(&all);
}

/* A change that slipped in during the replay would put the follower's count off. */
static void come_and_go(void)
{
    struct follower *follower = zeroed(1, sizeof *follower);
    jitsym_listener_id id = add_follower(follower, follow_settled);

    sched_yield();
    assert_ok(jitsym_remove_listener(id));
    free(follower);
}

static void listeners_agree_while_others_come_and_go(void)
{
    struct follower first = {0};
    struct follower second = {0};

    add_follower(&first, NULL);
    add_follower(&second, NULL);
    run_workers_beside(come_and_go, "gdb");
    assert_int_equal(first.live, count_functions());
    assert_int_not_equal(first.digest, 0);
    assert_int_equal(first.digest, second.digest);
}

static void switch_outputs(void)
{
    assert_ok(jitsym_configure("gdb"));
    sched_yield();
    assert_ok(jitsym_configure("gdb-reader"));
    sched_yield();
}

static void outputs_switch_while_threads_work(void)
{
    run_workers_beside(switch_outputs, "gdb-reader");
}

static void assert_child_succeeds(pid_t child)
{
    int status;

    assert_true(child > 0);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static sem_t entered;
static atomic_bool may_return;
static atomic_bool has_returned;

/* Stays in the callback until told, and then long enough for a call that does not wait to show. */
static void linger(void *context, const jitsym_function *function)
{
    (void)context;
    (void)function;
    if (has_returned)
        return;
    sem_post(&entered);
    while (!may_return)
        sched_yield();
    usleep(20000); /* a cancellation point too */
    has_returned = true;
}

static void *add_and_test_cancel(void *added)
{
    *(bool *)added = jitsym_add("f", at(0), 10) == JITSYM_OK;
    pthread_testcancel();
    return NULL;
}

static pthread_t start_lingering_add(jitsym_listener_id *id, bool *added)
{
    jitsym_listener listener = {.struct_size = sizeof listener, .emitted = linger};

    sem_init(&entered, 0, 0);
    assert_ok(jitsym_add_listener(&listener, 0, id));
    pthread_t thread = start_thread(add_and_test_cancel, added);
    sem_wait(&entered);
    return thread;
}

static void removal_waits_for_a_running_callback(void)
{
    jitsym_listener_id id;
    bool added = false;
    pthread_t thread = start_lingering_add(&id, &added);

    may_return = true;
    assert_ok(jitsym_remove_listener(id));
    assert_true(has_returned);
    join_thread(thread);
    assert_true(added);
}

static void fork_waits_for_a_running_change(void)
{
    bool added = false;
    pthread_t thread = start_lingering_add(NULL, &added);

    may_return = true;
    pid_t child = fork();
    if (!child) {
        assert_true(has_returned);
        assert_ok(jitsym_remove(at(0)));
        _exit(EXIT_SUCCESS);
    }
    assert_child_succeeds(child);
    join_thread(thread);
    assert_int_equal(count_functions(), 1);
}

static void cancellation_waits_until_the_call_returns(void)
{
    bool added = false;
    pthread_t thread = start_lingering_add(NULL, &added);

    assert_int_equal(pthread_cancel(thread), 0);
    may_return = true;
    assert_ptr_equal(join_thread(thread), PTHREAD_CANCELED);
    assert_true(added);
    assert_int_equal(count_functions(), 1);
}

static void test_cancel(void *context, const jitsym_function *function)
{
    (void)context;
    (void)function;
    pthread_testcancel();
}

/* The first call prints, which is a cancellation point unless the library holds it off. */
static void *call_with_cancellation_pending(void *finished)
{
    /* Static, since AddressSanitizer does not clean up after a frame that is cancelled. */
    static const jitsym_listener listener = {sizeof listener, .emitted = test_cancel};

    pthread_cancel(pthread_self());
    *(bool *)finished =
        !jitsym_add("f", at(0), 10) && !jitsym_for_each(NULL, SIZE_MAX, test_cancel, NULL) &&
        !jitsym_add_listener(&listener, JITSYM_REPLAY, NULL) && !jitsym_move(at(0), at(5)) &&
        !jitsym_configure("gdb-reader") && !jitsym_remove(at(5));
    pthread_testcancel();
    return NULL;
}

static void no_call_is_a_cancellation_point(void)
{
    bool finished = false;

    setenv("JITSYM", "nonsense", 1);
    capture_stderr();
    void *result = join_thread(start_thread(call_with_cancellation_pending, &finished));
    assert_string_not_equal(captured_stderr(), "");
    assert_ptr_equal(result, PTHREAD_CANCELED);
    assert_true(finished);
}

static void disabled_cancellation_stays_disabled(void)
{
    int state;

    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    assert_ok(jitsym_add("f", at(0), 10));
    assert_int_equal(count_functions(), 1);
    pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, &state);
    assert_int_equal(state, PTHREAD_CANCEL_DISABLE);
}

static void a_child_keeps_every_function(void)
{
    struct model model = {0};

    for (uint32_t id = 1; id <= 100; id++) {
        struct change change = {.function = {CODE_BASE + (uintptr_t)id * 64, 60, id, false}};
        assert_ok(perform_change(&change));
        model_apply(&model, &change);
    }
    pid_t child = fork();
    audit_registry(&model);
    audit_symfiles(&model, "gdb");
    if (!child)
        _exit(jitsym_remove_range(NULL, SIZE_MAX) || count_functions());
    assert_child_succeeds(child);
    assert_int_equal(count_functions(), model.count);
    model_free(&model);
}

static void fork_here(void *child, const jitsym_function *function)
{
    (void)function;
    *(pid_t *)child = fork();
    assert_int_equal(jitsym_remove(at(0)), JITSYM_ERROR_IN_CALLBACK);
}

static void a_callback_may_fork(void)
{
    pid_t child = -1;
    jitsym_listener listener = {sizeof listener, &child, .emitted = fork_here};

    assert_ok(jitsym_add_listener(&listener, 0, NULL));
    assert_ok(jitsym_add("f", at(0), 10));
    assert_ok(jitsym_remove(at(0)));
    if (!child)
        _exit(EXIT_SUCCESS);
    assert_child_succeeds(child);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ISOLATED(listeners_agree_while_others_come_and_go),
        ISOLATED(outputs_switch_while_threads_work),
        ISOLATED(removal_waits_for_a_running_callback),
        ISOLATED(fork_waits_for_a_running_change),
        ISOLATED(cancellation_waits_until_the_call_returns),
        ISOLATED(no_call_is_a_cancellation_point),
        ISOLATED(disabled_cancellation_stays_disabled),
        ISOLATED(a_child_keeps_every_function),
        ISOLATED(a_callback_may_fork),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
