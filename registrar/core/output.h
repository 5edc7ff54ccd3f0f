/* An output: a listener that a word in JITSYM turns on. */
#ifndef JSYM_OUTPUT_H
#define JSYM_OUTPUT_H

#include <jitsym/listener.h>
#include <stdbool.h>

/* Calls are made with the library's lock held, unless they say otherwise. */
struct jsym_output {
    /* Fills in the context and callbacks, after which the listener gets a replay. Returns
     * JITSYM_OK, JITSYM_ERROR_NO_MEMORY, or JITSYM_ERROR_OUTPUT_FAILED once it has reported the
     * cause. */
    jitsym_status (*open)(jitsym_listener *listener);
    /* Called after the listener has been removed; not called at exit. */
    void (*close)(void *context);
    /* Its callbacks reach no cancellation point, which saves holding cancellation off. */
    bool never_cancels;

    /* The rest are optional. */

    /* Called before `open`, without the lock and perhaps on several threads: the place for dlopen.
     */
    void (*load_libraries)(void);
    /* Called from a constructor if JITSYM names the output, so it must neither allocate nor report.
     * It leaves `load_libraries` nothing to ask of dlopen or dlsym, unless things change. */
    void (*preload)(void);
    /* Writes out what the output has gathered, or leaves a task that will, and returns whether
     * it could. Called on request, at exit and before `close`. */
    bool (*save)(void *context);
    /* These two are called whether or not the output is on. Events may follow `at_exit`.
     * `after_fork` runs in the child, without the lock, and must be async-signal-safe. */
    void (*at_exit)(void);
    void (*after_fork)(void);
};

#endif
