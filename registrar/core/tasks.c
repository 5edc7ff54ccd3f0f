#include "registrar/core/tasks.h"

#include "registrar/core/lock.h"

#include <errno.h>
#include <pthread.h>

static struct jsym_task *waiting;

void jsym_queue_task(struct jsym_task *task)
{
    task->next = waiting;
    waiting = task;
}

bool jsym_run_tasks(void)
{
    struct jsym_task *task = waiting;
    bool all_succeeded = true;
    int cancel_state;

    if (!task)
        return true;
    waiting = NULL;
    jsym_unlock();
    int saved_errno = errno;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    while (task) {
        struct jsym_task *next = task->next;
        all_succeeded &= task->run(task);
        task = next;
    }
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
    jsym_lock();
    jsym_hold_off_cancellation();
    return all_succeeded;
}
