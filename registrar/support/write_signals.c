#include "registrar/support/signal_shield.h"

#include <errno.h>
#include <time.h>

static const int write_signals[] = {SIGPIPE, SIGXFSZ};

enum { SIGNAL_COUNT = sizeof write_signals / sizeof *write_signals };

void jsym_raise_shield(struct jsym_shield *shield)
{
    sigset_t set;

    sigemptyset(&set);
    for (unsigned i = 0; i < SIGNAL_COUNT; i++)
        sigaddset(&set, write_signals[i]);
    pthread_sigmask(SIG_BLOCK, &set, &shield->old_mask);
    sigpending(&shield->already_pending);
}

static void discard(int signal_number)
{
    sigset_t set;

    sigemptyset(&set);
    sigaddset(&set, signal_number);
    sigtimedwait(&set, NULL, &(struct timespec){0});
}

void jsym_lower_shield(const struct jsym_shield *shield)
{
    int saved_errno = errno;
    sigset_t pending;

    sigpending(&pending);
    for (unsigned i = 0; i < SIGNAL_COUNT; i++)
        if (sigismember(&pending, write_signals[i]) &&
            !sigismember(&shield->already_pending, write_signals[i]))
            discard(write_signals[i]);
    pthread_sigmask(SIG_SETMASK, &shield->old_mask, NULL);
    errno = saved_errno;
}
