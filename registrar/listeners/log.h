/* A file of this process's that grows by one write for each record. Nothing is buffered, so a kill
 * loses nothing. After a failure, which it reports, a log is off. Needs the library's lock.
 * The file keeps a partial record if ftruncate fails too, and is empty if no header fitted. */
#ifndef JSYM_LOG_H
#define JSYM_LOG_H

#include "registrar/support/buffer.h"
#include "registrar/support/files.h"

#include <jitsym/listener.h>
#include <sys/uio.h>
#include <time.h>

enum jsym_log_state { JSYM_LOG_OFF, JSYM_LOG_OPEN, JSYM_LOG_FORKED };

struct jsym_log {
    /* The output sets these. The file's name is the process id between `prefix` and `suffix`. */
    struct jsym_reporter *reporter;
    const char *prefix;
    const char *suffix;
    const char *fixed_folder; /* NULL: JITSYM_DIR */
    const char *const *subfolders;
    /* Other JITs write to the file too, so never empty it, even if it looks like a leftover. */
    bool has_other_writers;
    /* One writer only. While another has the file, the log goes to a numbered folder beside it. */
    bool is_exclusive;
    /* Optional. Prepares a file that holds `length` bytes; on failure it turns the log off. */
    void (*begin)(size_t length);
    /* Writes one function, and gets the log as its context. */
    jitsym_function_visitor *describe;

    enum jsym_log_state state;
    struct jsym_owned_file file;
    pid_t pid;
    struct jsym_file_path path;
    char numbered_folder[JSYM_LONGEST_FILE_NAME];
    const char *numbered_path[2];
    bool has_size_limit;
    struct timespec size_limit_checked;
};

jitsym_status jsym_log_open(struct jsym_log *log);
void jsym_log_close(struct jsym_log *log);

/* Lets go of the parent's file. Async-signal-safe. */
void jsym_log_after_fork(struct jsym_log *log);

/* A `reserve` callback whose context is the log. A forked child's first function starts its own
 * file, with all that it inherited. So a child that only calls exec leaves no file. */
jitsym_status jsym_log_follow_fork(void *log, const jitsym_function *function);

/* An output's `save`, for a child that has had no function of its own. */
bool jsym_log_save(void *log);

static inline bool jsym_log_is_open(const struct jsym_log *log)
{
    return log->state == JSYM_LOG_OPEN;
}

/* Call it before any use of the descriptor; appending does so itself. Opens the file again if the
 * host has closed it, and returns whether the log is still open. */
bool jsym_log_check(struct jsym_log *log);

/* Appends all of the parts or none of them. On failure it sets errno, and leaves the log on unless
 * its file is lost or a partial record could not be taken back. */
bool jsym_log_try_append(struct jsym_log *log, const struct iovec *parts, int count);

/* Appends the buffer, if the log is open, and empties it. One that has failed turns the log off. */
void jsym_log_flush(struct jsym_log *log, struct jsym_buffer *records);

/* Turns the log off. `cause` may be NULL, for errno. */
void jsym_log_fail(struct jsym_log *log, const char *cause);

#endif
