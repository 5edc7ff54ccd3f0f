/* Keeps a failing write from killing the host with SIGPIPE or SIGXFSZ. */
#ifndef JSYM_SIGNAL_SHIELD_H
#define JSYM_SIGNAL_SHIELD_H

#include <signal.h>

struct jsym_shield {
    sigset_t old_mask;
    sigset_t already_pending;
};

void jsym_raise_shield(struct jsym_shield *shield);

/* Discards those of the two signals that have arrived meanwhile. Keeps errno. */
void jsym_lower_shield(const struct jsym_shield *shield);

#endif
