/* Interpreted frames, for <jitsym/backtrace.h>, the sampler, and `backtrace` in GDB with the
 * script. docs/interpreters.md is the guide. The rules at the top of <jitsym.h> hold here too.
 *
 *     jitsym_describe_interpreter(&layout, &interpreter);                once
 *
 *     jitsym_activation activation;                                      in the dispatch function
 *     JITSYM_BEGIN_ACTIVATION(&activation, interpreter, vm->frame);
 *     jitsym_set_guest_frame(&activation, frame);                        at each call and return
 *     jitsym_end_activation(&activation);
 *
 * A guest frame is the VM's own record of one interpreted call. Its address is any word but 0. An
 * activation is one native call of the interpreter, and may run any number of guest frames.
 */
#ifndef JITSYM_INTERPRETER_H
#define JITSYM_INTERPRETER_H

#include <jitsym/variables.h>

#ifdef __cplusplus
extern "C" {
#endif

#define JITSYM_MAX_GUEST_TEXT 511         /* bytes shown of a name or a path; the rest is cut */
#define JITSYM_MAX_ACTIVATION_DEPTH 65536 /* bytes from a frame's CFA down to its activation */

/* The interpreter ------------------------------------------------------------------------------ */

/* Operations of <jitsym/variables.h> that compute one word from JITSYM_OP_GUEST_FRAME. They cannot
 * use JITSYM_OP_REGISTER or JITSYM_OP_CFA. A shift by 64 or more shifts all bits out. With a count
 * of 0, the expression is left out. This will never grow. */
typedef struct jitsym_guest_expression {
    const jitsym_operation *operations;
    size_t count;
} jitsym_guest_expression;

/* How to read a guest frame. It may be read at any instruction of its thread, and in a core. A load
 * from a bad address does no harm: the name is then "??", or the file or line is unknown. Only
 * `name` and `caller` are needed. Later releases may add fields at the end.
 *
 * Expressions have no branches or loops, so a line table must be one that can be indexed. Store the
 * guest's program counter through a volatile field. A damaged or circular chain of callers ends in
 * "??", and the backtrace goes on. */
typedef struct jitsym_guest_layout {
    size_t struct_size; /* sizeof(jitsym_guest_layout) */
    /* The address of the function's name. A frame that gives 0 is skipped. */
    jitsym_guest_expression name;
    /* The calling guest frame, or 0. */
    jitsym_guest_expression caller;
    /* The address of the source's path, and the line in it; 0 if unknown. */
    jitsym_guest_expression file, line;
    /* In bytes, for strings that need not end in a NUL. */
    jitsym_guest_expression name_length, file_length;
} jitsym_guest_layout;

typedef struct jitsym_interpreter jitsym_interpreter;

/* Copies the layout. A process may have any number of interpreters, and each serves all threads.
 * The errors include JITSYM_ERROR_BAD_EXPRESSION, and JITSYM_ERROR_OUT_OF_RANGE for more than
 * JITSYM_MAX_OPERATIONS in one expression. After an error, `*interpreter` is NULL.
 *
 * GDB's script finds the layouts by the symbol jitsym_gdb_interpreters, so export that from a
 * stripped program that links jitsym statically. In a Rust frame, the script cannot find it while
 * any breakpoint has commands: use `set language c`. */
JITSYM_API jitsym_status jitsym_describe_interpreter(const jitsym_guest_layout *layout,
                                                     jitsym_interpreter **interpreter);

/* Call it only when none of its activations is running. NULL is ignored. */
JITSYM_API void jitsym_release_interpreter(jitsym_interpreter *interpreter);

/* Activations ---------------------------------------------------------------------------------- *
 *
 * These calls are async-signal-safe, take no lock and cannot fail. Make them on the thread that is
 * running the activation; a fiber may take it to another. */

/* A local variable of the interpreter's function, in its frame on the machine's stack. A frame can
 * have only one at a time, so keep that function from being inlined. Only the calls below may
 * change it, though machine code may store to `current` itself. This will never grow.
 *
 * Its frame must have a caller. AddressSanitizer's detect_stack_use_after_return and SafeStack move
 * it off the stack, where it is not found. If the guest stack moves, end the activation first, and
 * begin it again afterwards. An interpreter in machine code needs unwind rules. */
typedef struct jitsym_activation {
    const void *current;
    const void *outer;
    const jitsym_interpreter *interpreter;
    const void *base;
    const void *return_address;
    uintptr_t seal;
} jitsym_activation;

/* The activation's guest frames will be the current one and its callers, up to but not including
 * `outer`, which may be NULL. At first it has none. With a NULL `interpreter` it never shows any.
 *
 * `return_address` is that of the function that holds the activation. `base` is its CFA, or the
 * value that its frame pointer register keeps until jitsym_end_activation. */
JITSYM_API void jitsym_begin_activation(jitsym_activation *activation,
                                        const jitsym_interpreter *interpreter, const void *outer,
                                        const void *base, const void *return_address);

/* The same, for C and C++. It makes the compiler keep a frame pointer in this function. */
#define JITSYM_BEGIN_ACTIVATION(activation, interpreter, outer)                         \
    jitsym_begin_activation(activation, interpreter, outer, __builtin_frame_address(0), \
                            __builtin_return_address(0))

/* One store. Call it after you have filled in a new frame, and before you reuse an old one. */
static inline void jitsym_set_guest_frame(jitsym_activation *activation, const void *frame)
{
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    __atomic_store_n(&activation->current, frame, __ATOMIC_RELAXED);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
}

/* Call it before the function returns. An activation that longjmp or an exception has left is
 * ignored, except while the same call instruction has made another frame at the same address, and
 * that has yet to overwrite it. Its old guest frames may show then. To rule that out, end it before
 * you leave. */
JITSYM_API void jitsym_end_activation(jitsym_activation *activation);

#ifdef __cplusplus
}
#endif

#endif
