/* Linux has two timers for this, each with a fault. ITIMER_PROF outlives an exec, and then kills
 * the new program. A POSIX timer does not, but before Linux 6.4 its signal goes to the main thread
 * and not to the busy one. So the first serves on old kernels, but never in a forked child. */
#include "registrar/sampling/sampler.h"

#include "format/arch.h"
#include "registrar/core/lock.h"
#include "registrar/sampling/profile.h"
#include "registrar/sampling/tables.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/utsname.h>
#include <time.h>

enum { DEFAULT_RATE = 100, SAMPLE_CAPACITY = 262144 };

enum timer_kind { NO_TIMER, POSIX_TIMER, INTERVAL_TIMER };

static _Atomic enum timer_kind running_timer;
static timer_t posix_timer;
static _Atomic unsigned latest_rate = DEFAULT_RATE;
static jsym_sample_observer *_Atomic sample_observer;
static atomic_uint running_handlers;
static struct sigaction host_action;
static unsigned hold_count;
static bool started_by_jit;
static bool is_forked_child;

/* Timers --------------------------------------------------------------------------------------- */

static bool posix_timer_signals_busy_thread(void)
{
    struct utsname system;
    char *end;

    if (uname(&system) != 0)
        return false;
    unsigned long major = strtoul(system.release, &end, 10);
    return major > 6 || (major == 6 && *end == '.' && strtoul(end + 1, NULL, 10) >= 4);
}

static bool create_posix_timer(void)
{
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL,
                             .sigev_signo = SIGPROF,
                             .sigev_value.sival_ptr = &posix_timer};

    return timer_create(CLOCK_PROCESS_CPUTIME_ID, &event, &posix_timer) == 0;
}

static void set_period(long nanoseconds)
{
    struct timespec period = {nanoseconds / JSYM_NANOSECONDS, nanoseconds % JSYM_NANOSECONDS};
    struct timeval coarse = {period.tv_sec, period.tv_nsec / 1000};

    if (running_timer == POSIX_TIMER)
        timer_settime(posix_timer, 0, &(struct itimerspec){period, period}, NULL);
    else
        setitimer(ITIMER_PROF, &(struct itimerval){coarse, coarse}, NULL);
}

/* Unlike a POSIX timer, ITIMER_PROF does not tell how many periods fell within one kernel tick. */
static unsigned achievable_rate(unsigned rate)
{
    struct timespec tick;

    if (running_timer == POSIX_TIMER || clock_getres(CLOCK_MONOTONIC_COARSE, &tick) != 0 ||
        !tick.tv_nsec)
        return rate;
    unsigned tick_rate = (unsigned)((JSYM_NANOSECONDS + tick.tv_nsec / 2) / tick.tv_nsec);
    return rate < tick_rate ? rate : tick_rate;
}

static void set_rate(unsigned rate)
{
    latest_rate = achievable_rate(rate);
    set_period(JSYM_NANOSECONDS / latest_rate);
}

/* The signal ----------------------------------------------------------------------------------- */

static void add_sample(const siginfo_t *info, const void *context)
{
    bool from_posix_timer = info->si_code == SI_TIMER && info->si_value.sival_ptr == &posix_timer;
    uint64_t periods = from_posix_timer ? 1 + (uint64_t)info->si_overrun : 1;
    uintptr_t pc;

    if (!from_posix_timer && info->si_code != SI_KERNEL)
        return;
    memcpy(&pc, (const char *)context + jsym_host_arch->signal_context_pc, sizeof pc);
    uint64_t nanoseconds = periods * (JSYM_NANOSECONDS / latest_rate);
    jsym_counts_add(&jsym_samples, pc, 0, nanoseconds);
    jsym_sample_observer *observe = sample_observer;
    if (observe)
        observe(context, nanoseconds);
}

static void take_sample(int signal_number, siginfo_t *info, void *context)
{
    (void)signal_number;
    running_handlers++;
    add_sample(info, context);
    running_handlers--;
}

/* A debugger may hold a thread there for ever, so the wait has an end. */
void jsym_sampler_wait_for_handlers(void)
{
    enum { MOST_MILLISECONDS = 10000 };

    jsym_hold_off_cancellation();
    for (int waited = 0; running_handlers && waited < MOST_MILLISECONDS; waited++)
        nanosleep(&(struct timespec){.tv_nsec = JSYM_NANOSECONDS / 1000}, NULL);
}

static bool handler_is_ours(void)
{
    struct sigaction action;
    return sigaction(SIGPROF, NULL, &action) == 0 && action.sa_sigaction == take_sample;
}

static bool host_uses_sigprof(void)
{
    struct itimerval timer;

    sigaction(SIGPROF, NULL, &host_action);
    return (host_action.sa_handler != SIG_DFL && host_action.sa_handler != SIG_IGN) ||
           (getitimer(ITIMER_PROF, &timer) == 0 && timerisset(&timer.it_value));
}

/* Ignoring the signal first discards one that is pending, which would otherwise be fatal. */
static void give_signal_back(void)
{
    if (handler_is_ours()) {
        sigaction(SIGPROF, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
        sigaction(SIGPROF, &host_action, NULL);
    }
}

/* Starting and stopping ------------------------------------------------------------------------ */

static jitsym_status run_at(unsigned rate)
{
    struct sigaction action = {.sa_sigaction = take_sample,
                               .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};

    if (running_timer && !handler_is_ours())
        jsym_sampler_stop();
    if (!running_timer) {
        bool use_posix_timer = is_forked_child || posix_timer_signals_busy_thread();
        if (host_uses_sigprof())
            return JITSYM_ERROR_SIGPROF_IN_USE;
        if ((!jsym_samples.bank && !jsym_counts_start(&jsym_samples, SAMPLE_CAPACITY)) ||
            (use_posix_timer && !create_posix_timer()))
            return JITSYM_ERROR_NO_MEMORY;
        sigfillset(&action.sa_mask); /* another handler might jump out of ours */
        sigaction(SIGPROF, &action, NULL);
        running_timer = use_posix_timer ? POSIX_TIMER : INTERVAL_TIMER;
    }
    set_rate(rate);
    return JITSYM_OK;
}

jitsym_status jsym_sampler_start(unsigned rate)
{
    jitsym_status status = run_at(rate ? rate : DEFAULT_RATE);

    started_by_jit = !status;
    return status;
}

void jsym_sampler_stop(void)
{
    /* A host that has taken the signal over may have set ITIMER_PROF for itself. */
    if (running_timer == POSIX_TIMER)
        timer_delete(posix_timer);
    else if (running_timer && handler_is_ours())
        set_period(0);
    if (running_timer)
        give_signal_back();
    running_timer = NO_TIMER;
    started_by_jit = false;
}

jitsym_status jsym_sampler_hold(void)
{
    hold_count++;
    return running_timer ? JITSYM_OK : run_at(latest_rate);
}

void jsym_sampler_release(void)
{
    if (!--hold_count && !started_by_jit)
        jsym_sampler_stop();
}

void jsym_sampler_observe(jsym_sample_observer *observer)
{
    sample_observer = observer;
}

unsigned jsym_sampler_rate(void)
{
    return latest_rate;
}

void jsym_sampler_after_fork(void)
{
    int saved_errno = errno;

    is_forked_child = true;
    running_handlers = 0;
    if (running_timer && handler_is_ours() && create_posix_timer()) {
        running_timer = POSIX_TIMER;
        set_rate(latest_rate);
    } else if (running_timer) {
        give_signal_back();
        running_timer = NO_TIMER;
    }
    errno = saved_errno;
}

/* The handler must not outlive a plugin that holds the static library. */
__attribute__((destructor)) static void stop_when_unloaded(void)
{
    if (running_timer && jsym_lock()) {
        jsym_sampler_stop();
        jsym_unlock();
    }
}
