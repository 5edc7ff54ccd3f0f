/* For a runtime that has its own allocator or its own log. The rules at the top of <jitsym.h> hold
 * here too.
 *
 * A hook may be called on any thread, on several at once, and with the library's lock held. It must
 * return normally, must not call jitsym, and must not wait for a thread that may be calling jitsym.
 */
#ifndef JITSYM_EMBED_H
#define JITSYM_EMBED_H

#include <jitsym.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The first three hooks are needed. They work as malloc, realloc and free do: blocks have malloc's
 * alignment, NULL means that memory has run out, and none is a cancellation point. `size` is never
 * 0 and `block` is never NULL. A forked child goes on calling them. */
typedef struct jitsym_allocator {
    size_t struct_size; /* sizeof(jitsym_allocator) */
    void *context;      /* passed to each */
    void *(*allocate)(void *context, size_t size);
    void *(*reallocate)(void *context, void *block, size_t size);
    void (*release)(void *context, void *block);
    /* Both or neither. They run around a fork in a process with threads, `after_fork` in the parent
     * and in the child. Lock your heap here: a handler from pthread_atfork would take that lock
     * before the library's, and so deadlock with a commit on another thread. */
    void (*before_fork)(void *context);
    void (*after_fork)(void *context);
} jitsym_allocator;

/* Has the core library take its heap memory from a copy of `allocator`. Call it once, before any
 * call but jitsym_set_log, jitsym_version and jitsym_strerror; once the library has an allocator in
 * use, this returns JITSYM_ERROR_ALLOCATOR_IN_USE. The hooks must work until the process ends or
 * the library is unloaded. libjitsym-object, libjitsym-infer and the C library's own calls still
 * use malloc, and so does a plugin's copy of jitsym for one lock. Tables for signal handlers, and
 * the pages that reveal watchpoints, come from mmap. */
JITSYM_API jitsym_status jitsym_set_allocator(const jitsym_allocator *allocator);

/* Later releases may add levels. */
typedef enum jitsym_log_level {
    JITSYM_LOG_WARNING = 0, /* an output is unknown, was left out, has failed or shows less */
    JITSYM_LOG_INFO = 1     /* what the "stats" output reports at exit */
} jitsym_log_level;

/* `message` is one line with no newline, and is valid until the callback returns. */
typedef void jitsym_log_callback(void *context, jitsym_log_level level, const char *message);

/* Sends the library's messages to `callback` instead of standard error; NULL changes that back.
 * Messages may come from an exit handler. One that another thread has begun may still reach the
 * earlier callback after this returns. Standard error is whatever descriptor 2 is at the time. */
JITSYM_API void jitsym_set_log(jitsym_log_callback *callback, void *context);

#ifdef __cplusplus
}
#endif

#endif
