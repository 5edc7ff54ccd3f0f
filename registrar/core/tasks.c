#include "registrar/core/errands.h"

#include "registrar/core/lock.h"

#include <errno.h>
#include <pthread.h>

static struct jsym_errand *waiting;

void jsym_add_errand(struct jsym_errand *errand)
{
    errand->next = waiting;
    waiting = errand;
}

bool jsym_run_errands(void)
{
    struct jsym_errand *errand = waiting;
    bool all_succeeded = true;
    int cancel_state;

    if (!errand)
        return true;
    waiting = NULL;
    jsym_unlock();
    int saved_errno = errno;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    while (errand) {
        struct jsym_errand *next = errand->next;
        all_succeeded &= errand->run(errand);
        errand = next;
    }
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
    jsym_lock();
    jsym_hold_off_cancellation();
    return all_succeeded;
}
