/* Keeps a failing write from killing the host with SIGPIPE or SIGXFSZ. */
#ifndef JSYM_WRITE_SIGNALS_H
#define JSYM_WRITE_SIGNALS_H

#include <signal.h>

struct jsym_signal_state {
    sigset_t old_mask;
    sigset_t already_pending;
};

void jsym_block_write_signals(struct jsym_signal_state *signals);

/* Discards those of the two signals that have arrived meanwhile. Keeps errno. */
void jsym_unblock_write_signals(const struct jsym_signal_state *signals);

#endif
