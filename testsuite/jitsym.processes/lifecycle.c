/* Forks, replaces or ends a process that has generated code. Usage: lifecycle MODE [ARGUMENT]
 *
 *     fork COUNT     while threads register; each child checks what it has, and adds to it
 *     listener       forks inside a listener's callback
 *     idle           a child runs what it inherited, and registers nothing
 *     start HOW      starts this program again, by exec, fork, vfork or posix_spawn
 *     exit, _exit    while threads register */
#include "testsuite/lib/jit.h"
#include "testsuite/lib/jit_list.h"

#include <dirent.h>
#include <jitsym/listener.h>
#include <jitsym/lookup.h>
#include <jitsym/profile.h>
#include <jitsym/source.h>
#include <pthread.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { THREADS = 2, SLOTS = 20, WATCHDOG_SECONDS = 100 };

static jit_function *inner_code;
static atomic_long calls_made;
static atomic_long calls_allowed;
static atomic_int threads_at_work;
static pthread_t forking_thread;

static long leaf(long x)
{
    return x;
}

static void wait_for(pid_t child)
{
    int status;

    require(child > 0 && waitpid(child, &status, 0) == child && status == 0, "the child succeeds");
}

static void use_source(void)
{
    jitsym_source *source;

    require_ok(jitsym_add_source("eval.js", "1", 1, &source));
    require_ok(jitsym_release_source(source));
}

/* Threads -------------------------------------------------------------------------------------- */

static void *churn(void *page)
{
    char storage[256];

    for (size_t i = 0;; i++) {
        uint8_t *place = (uint8_t *)page + i % SLOTS * FILLER_SIZE;
        jitsym_location location = {.struct_size = sizeof location};
        while (calls_made >= calls_allowed)
            usleep(1000);
        threads_at_work++;
        if (calls_made < calls_allowed) {
            require_ok(jitsym_add("busy", place, FILLER_SIZE));
            require_ok(jitsym_lookup(place, &location, storage, sizeof storage));
            calls_made++;
        }
        threads_at_work--;
    }
    return NULL;
}

/* Returns while the threads are at work. They rest afterwards, which keeps their files small. */
static void set_threads_going(void)
{
    static bool started;
    long before = calls_made;
    pthread_t thread;

    calls_allowed = before + 5 * SLOTS;
    for (int i = 0; i < THREADS && !started; i++)
        require(!pthread_create(&thread, NULL, churn, jit_map(JIT_PAGE)), "a thread");
    started = true;
    while (calls_made < before + 2)
        usleep(10);
}

/* GDB can lose track of a process that ends or is replaced while a thread is at a breakpoint. */
static void rest_threads_if_debugged(void)
{
    if (!getenv("UNDER_GDB"))
        return;
    calls_allowed = 0;
    while (threads_at_work)
        usleep(1000);
}

/* Forks ---------------------------------------------------------------------------------------- */

static void check_listed(void *context, const jitsym_function *function)
{
    (void)context;
    require(list_find(jitsym_function_code(function)), "each function is on the debugger's list");
}

static void be_a_child(void)
{
    jitsym_location location = {.struct_size = sizeof location};
    char storage[1024];

    alarm(WATCHDOG_SECONDS);
    require_ok(jitsym_lookup((const void *)inner_code, &location, storage, sizeof storage));
    require(strcmp(location.name, "inner") == 0, "the child has its parent's function");
    if (list_first())
        require_ok(jitsym_for_each(NULL, SIZE_MAX, check_listed, NULL));
    use_source();
    jit_sample("outer", OUTER_LINE, inner_code, NULL)(1);
    exit(EXIT_SUCCESS);
}

static void fork_among_threads(long count)
{
    while (count--) {
        set_threads_going();
        pid_t child = fork();
        if (!child)
            be_a_child();
        wait_for(child);
    }
    rest_threads_if_debugged();
}

static void fork_once(void *child, const jitsym_function *function)
{
    (void)function;
    if (pthread_equal(pthread_self(), forking_thread) && *(pid_t *)child < 0)
        *(pid_t *)child = fork();
}

static void fork_in_listener(void)
{
    static pid_t child = -1;
    jitsym_listener listener = {sizeof listener, &child, .emitted = fork_once};

    set_threads_going();
    forking_thread = pthread_self();
    require_ok(jitsym_add_listener(&listener, 0, NULL));
    jit_filler(NULL);
    if (!child)
        be_a_child();
    wait_for(child);
}

static void fork_idle_child(void)
{
    pid_t child = fork();

    if (!child)
        exit(inner_code(1) != 102);
    wait_for(child);
    printf("child %d\n", (int)child);
}

/* New programs --------------------------------------------------------------------------------- */

static bool has_interval_timer(void)
{
    struct itimerval timer;
    return getitimer(ITIMER_PROF, &timer) == 0 && timerisset(&timer.it_value);
}

/* Runs before the first call to jitsym. */
static void check_inheritance(void)
{
    DIR *descriptors = opendir("/proc/self/fd");
    int count = 0;

    require(descriptors, "/proc");
    for (const struct dirent *entry; (entry = readdir(descriptors));)
        count += strtol(entry->d_name, NULL, 10) > STDERR_FILENO;
    closedir(descriptors);
    require(count == 1, "no descriptor is inherited");
    require(!has_interval_timer(), "no timer is inherited");
    /* SIGPROF would be fatal now. */
    for (clock_t end = clock() + CLOCKS_PER_SEC / 50; clock() < end;)
        continue;
}

static void start_again(char *program, const char *how)
{
    char *arguments[] = {program, "started", NULL};
    pid_t child = 0;

    require_ok(jitsym_write_profiles());
    set_threads_going();
    rest_threads_if_debugged();
    if (strcmp(how, "posix_spawn") == 0)
        require(!posix_spawn(&child, program, NULL, NULL, arguments, environ), "posix_spawn");
    else if (strcmp(how, "vfork") == 0)
        child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork): under test */
    else if (strcmp(how, "fork") == 0)
        child = fork();
    else if (has_interval_timer()) /* as <jitsym/profile.h> asks, before Linux 6.4 */
        require_ok(jitsym_stop_sampling());
    if (!child) {
        execv(program, arguments);
        _exit(EXIT_FAILURE);
    }
    wait_for(child);
    jit_filler(NULL);
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    const char *argument = argc > 2 ? argv[2] : "";

    alarm(WATCHDOG_SECONDS);
    if (strcmp(mode, "started") == 0) {
        check_inheritance();
        jit_sample("outer", OUTER_LINE, leaf, NULL)(1);
        puts("started");
        return 0;
    }
    closefrom(STDERR_FILENO + 1);
    require_ok(jitsym_enable_lookup());
    use_source();
    jit_fillers(WARM_UP_FILLERS);
    inner_code = jit_sample("inner", INNER_LINE, leaf, NULL);

    if (strcmp(mode, "fork") == 0)
        fork_among_threads(strtol(argument, NULL, 10));
    else if (strcmp(mode, "listener") == 0)
        fork_in_listener();
    else if (strcmp(mode, "idle") == 0)
        fork_idle_child();
    else if (strcmp(mode, "start") == 0)
        start_again(argv[0], argument);
    else
        set_threads_going();
    if (strcmp(mode, "_exit") == 0)
        _exit(EXIT_SUCCESS);
    return 0;
}
