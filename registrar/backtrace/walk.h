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
    const uint8_t *eh_frame_hdr; /* of the latest native frame's object */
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

/* Stores the stack pointer, the link register and the callee-saved registers by their DWARF
 * numbers, and gives an address at which they hold. musl has no getcontext. */
#if defined(__x86_64__)
#define JSYM_STORE_REGISTERS                                                               \
    "movq %%rbx, 8*3(%1); movq %%rbp, 8*6(%1); movq %%rsp, 8*7(%1); movq %%r12, 8*12(%1);" \
    "movq %%r13, 8*13(%1); movq %%r14, 8*14(%1); movq %%r15, 8*15(%1); 1: leaq 1b(%%rip), %0"
#elif defined(__aarch64__)
#define JSYM_STORE_REGISTERS                                                        \
    ".irp n, 19,20,21,22,23,24,25,26,27,28,29,30\n str x\\n, [%1, 8*\\n]\n .endr\n" \
    "mov %0, sp\n str %0, [%1, 8*31]\n adr %0, ."
#else
#define JSYM_STORE_REGISTERS \
    ".irp n, 1,2,8,9,18,19,20,21,22,23,24,25,26,27\n sd x\\n, 8*\\n(%1)\n .endr\n auipc %0, 0"
#endif

/* For the next function only. */
void jsym_begin_walk(struct jsym_walk *walk);
jitsym_status jsym_leave_own_frame(struct jsym_walk *walk);

/* Begins at the caller of the function that calls this. That function must not be inlined, and its
 * frame must last as long as the walk. This one is, to spare the walk a frame. */
static inline jitsym_status jsym_walk_from_caller(struct jsym_walk *walk)
    __attribute__((always_inline));

static inline jitsym_status jsym_walk_from_caller(struct jsym_walk *walk)
{
    const void *pc;

    jsym_begin_walk(walk);
    __asm__ volatile(JSYM_STORE_REGISTERS : "=&r"(pc) : "r"(walk->frame.registers) : "memory");
    walk->frame.pc = pc;
    return jsym_leave_own_frame(walk);
}

/* As jitsym_backtrace. */
jitsym_status jsym_walk_frames(struct jsym_walk *walk, jitsym_frame_visitor *visit, void *data);

#endif
