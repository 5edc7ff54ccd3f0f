/* An output: a listener that a word in JITSYM turns on. */
#ifndef JSYM_OUTPUT_H
#define JSYM_OUTPUT_H

#include <jitsym/listener.h>
#include <stdbool.h>

/* Both calls are made with the library's lock held. */
struct jsym_output {
    const char *word;
    /* Fills in the context and callbacks, after which the listener gets a replay. Returns
     * JITSYM_OK, JITSYM_ERROR_NO_MEMORY, or JITSYM_ERROR_OUTPUT_FAILED once it has reported the
     * cause. */
    jitsym_status (*open)(jitsym_listener *listener);
    /* Called after the listener has been removed; not called at exit. */
    void (*close)(void *context);
    /* Its callbacks reach no cancellation point, which saves holding cancellation off. */
    bool never_cancels;
};

#endif
