/* A thread's whole stack: native, generated and interpreted frames, with no frame pointers.
 *
 *     jitsym_enable_lookup();                              once, at startup
 *     jitsym_print_backtrace(context, STDERR_FILENO);      in a crash handler
 *
 * Both calls are async-signal-safe. They take no lock, allocate nothing and keep errno, and other
 * threads may meanwhile change functions, or load and unload libraries. They need up to 16 KiB of
 * stack, which is more than SIGSTKSZ. Before they read a page of stack they ask the kernel, through
 * rt_sigprocmask, whether that would fault. As <jitsym/lookup.h> says, let them return.
 *
 * `context` is a ucontext_t of this thread, such as the third argument of an SA_SIGINFO handler.
 * With NULL, the first frame is the caller's. The status says why the backtrace ended:
 *
 *     JITSYM_OK                       at the outermost frame, or where the visitor stopped it
 *     JITSYM_ERROR_NO_UNWIND_RULES    the last frame's code has none that jitsym can use
 *     JITSYM_ERROR_BAD_FRAME          its rules lead to unreadable memory, or in a circle
 *     JITSYM_ERROR_TOO_MANY_FRAMES    at one of the limits below
 *     JITSYM_ERROR_LOOKUP_IS_OFF      before the first frame: call jitsym_enable_lookup
 */
#ifndef JITSYM_BACKTRACE_H
#define JITSYM_BACKTRACE_H

#include <jitsym/lookup.h>

#ifdef __cplusplus
extern "C" {
#endif

#define JITSYM_MAX_FRAMES 1048576
#define JITSYM_MAX_PRINTED_FRAMES 256

/* Later releases may add values. */
typedef enum jitsym_frame_kind {
    JITSYM_FRAME_NATIVE = 0,     /* any code that is not registered */
    JITSYM_FRAME_GENERATED = 1,  /* jitsym_lookup has its name, line and inlined calls */
    JITSYM_FRAME_INTERPRETED = 2 /* of <jitsym/interpreter.h> */
} jitsym_frame_kind;

/* The library owns it and its strings, which are valid until the visitor returns. Later releases
 * may add fields at the end. */
typedef struct jitsym_stack_frame {
    jitsym_frame_kind kind;
    /* As in jitsym_frame: in a caller, the return address less one. NULL if it is interpreted. */
    const void *pc;
    /* Only an interpreted frame has these. `file` is NULL, and `line` 0, where unknown. */
    const char *name;
    const char *file;
    uint32_t line;
} jitsym_stack_frame;

/* Returns 0 to go on. */
typedef int jitsym_frame_visitor(void *data, const jitsym_stack_frame *frame);

/* Visits each frame, from the innermost. Interpreted frames come just before their interpreter's.
 *
 * - A fiber from makecontext has all its frames, but then ends with JITSYM_ERROR_NO_UNWIND_RULES.
 * - The stack can be wrong in the last few instructions of a C++ throw, while the unwinder
 *   overwrites its own frame.
 * - A pointer in a damaged stack can still fault, if another thread unmaps its target during the
 *   walk. So can a walk during dlclose with glibc before 2.35, which lacks _dl_find_object.
 * - valgrind warns about the call that tests whether a page is readable. */
JITSYM_API jitsym_status jitsym_backtrace(const void *context, jitsym_frame_visitor *visit,
                                          void *data);

/* Writes a line for each frame and inlined call to `fd`, and the reason if the backtrace ends
 * early. The text is for people, and may change. It opens the program and its libraries to find
 * native names. A failed write raises no signal, and gives JITSYM_ERROR_OUTPUT_FAILED.
 *
 * Native names are not demangled, and separate debug files are not read. A file gives no names if
 * it has been replaced on disk, or was loaded by a relative path before a chdir. */
JITSYM_API jitsym_status jitsym_print_backtrace(const void *context, int fd);

#ifdef __cplusplus
}
#endif

#endif
