#include "registrar/core/lock.h"

#include "registrar/support/clock.h"
#include "registrar/support/memory.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static _Atomic(pthread_t) owner;
static bool cancellation_held_off;
static int saved_cancel_state;
static int saved_errno;
static bool locked_for_fork;
static const jitsym_allocator *allocator_in_fork;

uint64_t jsym_fork_count;

enum { SLEEP_NANOSECONDS = 20000 };

/* Returns whether it got the mutex. A futex serves for the sleep because it is no cancellation
 * point, and sandboxes allow it. */
static bool back_off(void)
{
    enum { ATTEMPTS = 16, PRIVATE_FUTEX_WAIT = 128, TOO_LATE = 1000000 };
    /* Rises while sleeps end far too late, as with a large timer slack. */
    static atomic_uint late_sleeps;

    for (int attempt = 0; attempt < ATTEMPTS && late_sleeps < 3; attempt++) {
        int callers_errno = errno;
        uint64_t start = jsym_nanoseconds_now();
        syscall(SYS_futex, &(int){0}, PRIVATE_FUTEX_WAIT, 0,
                &(struct timespec){.tv_nsec = SLEEP_NANOSECONDS});
        late_sleeps = jsym_nanoseconds_now() - start > TOO_LATE ? late_sleeps + 1 : 0;
        errno = callers_errno;
        if (pthread_mutex_trylock(&mutex) == 0)
            return true;
    }
    return false;
}

/* Two busy threads would wake each other at each commit, and pass the symfiles between their
 * caches, at half the speed of one thread. So a wait that comes right after another backs off. */
__attribute__((noinline)) static void wait_for_mutex(void)
{
    static _Atomic uint64_t latest_wait_end;

    if (jsym_nanoseconds_now() - latest_wait_end > SLEEP_NANOSECONDS || !back_off())
        pthread_mutex_lock(&mutex);
    latest_wait_end = jsym_nanoseconds_now();
}

bool jsym_lock(void)
{
    pthread_t self = pthread_self();

    /* Relaxed is enough: only this thread can have stored its own id. */
    if (pthread_equal(atomic_load_explicit(&owner, memory_order_relaxed), self))
        return false;
    if (JSYM_IS_ONLY_THREAD)
        pthread_mutex_lock(&mutex);
    else if (pthread_mutex_trylock(&mutex) != 0)
        wait_for_mutex();
    atomic_store_explicit(&owner, self, memory_order_relaxed);
    return true;
}

void jsym_unlock(void)
{
    bool restore = cancellation_held_off;
    int state = saved_cancel_state;

    if (restore)
        errno = saved_errno;
    cancellation_held_off = false;
    atomic_store_explicit(&owner, (pthread_t)0, memory_order_relaxed);
    pthread_mutex_unlock(&mutex);
    if (restore)
        pthread_setcancelstate(state, NULL);
}

void jsym_hold_off_cancellation(void)
{
    if (cancellation_held_off)
        return;
    saved_errno = errno;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &saved_cancel_state);
    cancellation_held_off = true;
}

/* A callback may fork, and then the lock is held already. A lone thread does without it: GDB's
 * `checkpoint` forks, and the copy never runs the handler that would unlock. */
static void before_fork(void)
{
    locked_for_fork = !JSYM_IS_ONLY_THREAD && jsym_lock();
    jsym_fork_count++;
    allocator_in_fork = JSYM_IS_ONLY_THREAD ? NULL : jsym_chosen_allocator();
    if (allocator_in_fork && allocator_in_fork->before_fork)
        allocator_in_fork->before_fork(allocator_in_fork->context);
}

static void after_fork(void)
{
    if (allocator_in_fork && allocator_in_fork->after_fork)
        allocator_in_fork->after_fork(allocator_in_fork->context);
    if (locked_for_fork)
        jsym_unlock();
}

/* Handlers that are installed early run late before a fork. So a runtime that takes its own locks
 * around both fork and its calls to jitsym takes them in one order. */
__attribute__((constructor(101))) static void install_fork_handlers(void)
{
    pthread_atfork(before_fork, after_fork, after_fork);
}
