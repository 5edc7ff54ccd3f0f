/* From a frame to its caller. All of it is async-signal-safe. */
#ifndef JSYM_STEP_H
#define JSYM_STEP_H

#include "format/rules.h"
#include "registrar/lookup/pages.h"

#include <jitsym/lookup.h>

enum { JSYM_FRAME_REGISTERS = sizeof(((jitsym_frame *)0)->registers) / sizeof(uintptr_t) };

/* The rules of generated code. A function that has none gives JITSYM_ERROR_NO_UNWIND_RULES. */
jitsym_status jsym_find_rules(uintptr_t pc, struct jsym_frame_rules *rules);

/* jitsym_step, with these rules. Unless `pages` is NULL, it reads nothing that would fault. */
jitsym_status jsym_step_by(const struct jsym_frame_rules *rules, jitsym_frame *frame,
                           struct jsym_pages *pages);

/* Sets `pc` and `registers` from a ucontext_t. Returns false if that cannot be read. */
bool jsym_read_context(jitsym_frame *frame, uintptr_t context, struct jsym_pages *pages);

static inline uintptr_t jsym_without_signature(uintptr_t return_address)
{
#ifdef __aarch64__
    register uintptr_t link __asm__("x30") = return_address;
    __asm__("hint 7" : "+r"(link)); /* xpaclri, which does nothing without pointer authentication */
    return link;
#else
    return return_address;
#endif
}

#endif
