/* One walk up a stack. All of it is async-signal-safe. */
#ifndef JSYM_WALK_H
#define JSYM_WALK_H

#include "format/cfi.h"
#include "registrar/backtrace/guests.h"
#include "registrar/lookup/step.h"

#include <jitsym/backtrace.h>

/* It is large, so the sampler keeps it off the stack that it has interrupted. */
struct jsym_walk {
    jitsym_frame frame;
    bool is_interrupted; /* the frame was stopped by a signal, and is not in a call */
    struct jsym_pages pages;
    struct jsym_eh_frame table;
    struct jsym_fde fde;
    const uint8_t *started_cie; /* the one that the machine has run */
    union {                     /* to save stack */
        struct jsym_cfi_machine machine;
        struct jsym_guests guests;
    };
};

/* Begins at a ucontext_t. Returns false if that cannot be read. */
bool jsym_walk_from_context(struct jsym_walk *walk, const void *context);

/* Begins at the caller of the function that calls this. That function must not be inlined, and its
 * frame must last as long as the walk. */
jitsym_status jsym_walk_from_caller(struct jsym_walk *walk);

/* As jitsym_backtrace. */
jitsym_status jsym_walk_frames(struct jsym_walk *walk, jitsym_frame_visitor *visit, void *data);

#endif
