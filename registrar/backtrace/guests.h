/* The guest frames of an interpreter's activation. All of it is async-signal-safe. */
#ifndef JSYM_GUESTS_H
#define JSYM_GUESTS_H

#include "registrar/lookup/pages.h"

#include <jitsym/backtrace.h>
#include <jitsym/interpreter.h>

/* A frame on the machine's stack, once its caller is known. */
struct jsym_host_frame {
    uintptr_t stack_pointer, frame_pointer, cfa, return_address;
};

struct jsym_guests {
    const jitsym_interpreter *interpreter;
    uintptr_t next, outer;
    uintptr_t earlier; /* to find a circle */
    uint32_t count;
    bool is_broken; /* the chain of callers ends in damage, which has yet to be shown */
    /* Copies, since another thread may change the VM's strings. */
    char name[JITSYM_MAX_GUEST_TEXT + 1], file[JITSYM_MAX_GUEST_TEXT + 1];
};

/* Returns whether the frame holds an activation, and only then writes to `guests`. */
bool jsym_find_guests(struct jsym_guests *guests, const struct jsym_host_frame *host,
                      struct jsym_pages *pages);

/* Returns false after the last. A frame that is to be skipped has no name. */
bool jsym_next_guest(struct jsym_guests *guests, struct jsym_pages *pages,
                     jitsym_stack_frame *frame);

#endif
