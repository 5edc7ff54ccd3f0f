/* Work that must be done without the library's lock. dlopen and dladdr take the loader's lock,
 * which a thread holds while a constructor runs, and a constructor may call jitsym. */
#ifndef JSYM_ERRANDS_H
#define JSYM_ERRANDS_H

#include <stdbool.h>

struct jsym_errand {
    struct jsym_errand *next;
    /* May free the errand. Returns whether it succeeded. */
    bool (*run)(struct jsym_errand *errand);
};

/* Needs the lock. */
void jsym_add_errand(struct jsym_errand *errand);

/* Needs the lock, outside any callback. If there are errands, it lets go of the lock while they
 * run, so anything may change. Returns whether all succeeded. */
bool jsym_run_errands(void);

#endif
