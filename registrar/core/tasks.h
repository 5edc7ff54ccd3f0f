/* Work that must be done without the library's lock. dlopen and dladdr take the loader's lock,
 * which a thread holds while a constructor runs, and a constructor may call jitsym. */
#ifndef JSYM_TASKS_H
#define JSYM_TASKS_H

#include <stdbool.h>

struct jsym_task {
    struct jsym_task *next;
    /* May free the task. Returns whether it succeeded. */
    bool (*run)(struct jsym_task *task);
};

/* Needs the lock. */
void jsym_queue_task(struct jsym_task *task);

/* Needs the lock, outside any callback. If there are tasks, it lets go of the lock while they
 * run, so anything may change. Returns whether all succeeded. */
bool jsym_run_tasks(void);

#endif
