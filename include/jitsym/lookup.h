/* From an address to its source, and from a frame to its caller, for crash handlers and sampling
 * profilers. The rules at the top of <jitsym.h> hold for jitsym_enable_lookup.
 *
 * The other calls are async-signal-safe and lock-free. They allocate nothing, make no system call,
 * leave errno alone and take little stack. They may interrupt any jitsym call, themselves
 * included, and run while other threads make changes. A function that is registered throughout a
 * call is found; one that comes or goes meanwhile is reported either whole or not at all.
 *
 * Let them return: after a longjmp out of one, the memory of removed functions is never freed.
 */
#ifndef JITSYM_LOOKUP_H
#define JITSYM_LOOKUP_H

#include <jitsym.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Starts to keep the index that the other calls read, with the functions that are already
 * registered, whatever the outputs are. Until then they return JITSYM_ERROR_LOOKUP_IS_OFF, and
 * registering pays nothing for them. A second call does nothing. The index keeps a copy of each
 * description. A long function takes 20 bytes more for every 128 bytes of its encoded lines, and
 * 448 more for every 256 bytes of its rules. */
JITSYM_API jitsym_status jitsym_enable_lookup(void);

/* Later releases may add fields at the end. */
typedef struct jitsym_location {
    size_t struct_size; /* set it to sizeof(jitsym_location) */
    const void *code;   /* the registered code that holds the address */
    size_t size;
    const char *name;
    const char *file;      /* as the JIT gave it; NULL if `line` is 0 */
    const char *directory; /* what a relative `file` counts from; else, or if unknown, "" */
    uint32_t line;         /* 0: no source here */
    uint32_t column;
    /* If the code is an inlined call's: the function that made the call, and where. Else NULL. */
    const struct jitsym_location *inlined_into;
    /* Not 0, in the first location, if the storage ran out: strings were cut short, or outer
     * locations left out. */
    int truncated;
} jitsym_location;

/* Describes the instruction that has a byte at `pc`, or returns JITSYM_ERROR_NOT_GENERATED_CODE.
 * For a return address, pass the address less one.
 *
 * The strings and the further locations are copied into `storage`, which needs no alignment, so
 * they outlive the function. It may be NULL if `storage_size` is 0. */
JITSYM_API jitsym_status jitsym_lookup(const void *pc, jitsym_location *location, void *storage,
                                       size_t storage_size);

/* The state of one frame. You may also fill it in, or step it over native code, yourself. */
typedef struct jitsym_frame {
    size_t struct_size; /* set it to sizeof(jitsym_frame) */
    /* A byte of the instruction that the frame is in, ready for jitsym_lookup: the interrupted
     * instruction's first, or in a caller the return address less one. */
    const void *pc;
    /* The general registers, by DWARF number. In a caller, those that a call may change are
     * meaningless, and those that the rules call lost are 0. */
    uintptr_t registers[32];
    /* Unless `stack_size` is 0, jitsym_step reads nothing outside this range. Otherwise it trusts
     * the rules and the registers, and faults if they lead to unmapped memory. To step over code
     * that switches stacks, the range must hold both. */
    const void *stack;
    size_t stack_size;
} jitsym_frame;

/* Sets `pc` and `registers` from a ucontext_t: the third argument of an SA_SIGINFO handler. */
JITSYM_API jitsym_status jitsym_frame_from_context(jitsym_frame *frame, const void *context);

/* Turns a frame of generated code into its caller's, which may be native. Otherwise it returns:
 *
 *     JITSYM_ERROR_NOT_GENERATED_CODE   no function holds `pc`
 *     JITSYM_ERROR_NO_CALLER            it has no unwind rules, or they say that it is outermost
 *     JITSYM_ERROR_BAD_FRAME            they lead outside the stack, or back to the same frame
 *
 * A damaged stack can still form a longer cycle, so limit the number of steps. */
JITSYM_API jitsym_status jitsym_step(jitsym_frame *frame);

#ifdef __cplusplus
}
#endif

#endif
