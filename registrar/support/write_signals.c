#include "registrar/support/write_signals.h"

#include <errno.h>
#include <time.h>

static const int write_signals[] = {SIGPIPE, SIGXFSZ};

enum { SIGNAL_COUNT = sizeof write_signals / sizeof *write_signals };

void jsym_block_write_signals(struct jsym_signal_state *signals)
{
    sigset_t set;

    sigemptyset(&set);
    for (unsigned i = 0; i < SIGNAL_COUNT; i++)
        sigaddset(&set, write_signals[i]);
    pthread_sigmask(SIG_BLOCK, &set, &signals->old_mask);
    sigpending(&signals->already_pending);
}

static void discard(int signal_number)
{
    sigset_t set;

    sigemptyset(&set);
    sigaddset(&set, signal_number);
    sigtimedwait(&set, NULL, &(struct timespec){0});
}

void jsym_unblock_write_signals(const struct jsym_signal_state *signals)
{
    int saved_errno = errno;
    sigset_t pending;

    sigpending(&pending);
    for (unsigned i = 0; i < SIGNAL_COUNT; i++)
        if (sigismember(&pending, write_signals[i]) &&
            !sigismember(&signals->already_pending, write_signals[i]))
            discard(write_signals[i]);
    pthread_sigmask(SIG_SETMASK, &signals->old_mask, NULL);
    errno = saved_errno;
}
