#include "registrar/support/report.h"

#include "registrar/support/write_signals.h"

#include <errno.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { LONGEST_LINE = 1024, LONGEST_SUBJECT = 768, LONGEST_CAUSE = 128 };

/* A sequence lock keeps the pair together: `changes` is odd during a change. */
static struct {
    atomic_uint changes;
    _Atomic(jitsym_log_callback *) callback;
    _Atomic(void *) context;
} destination;

void jsym_redirect_messages(jitsym_log_callback *callback, void *context)
{
    destination.changes++;
    destination.callback = callback;
    destination.context = context;
    destination.changes++;
}

static jitsym_log_callback *find_destination(void **context)
{
    for (;; sched_yield()) {
        unsigned changes = destination.changes;
        jitsym_log_callback *callback = destination.callback;
        *context = destination.context;
        if (changes % 2 == 0 && changes == destination.changes)
            return callback;
    }
}

static void write_to_stderr(const char *line, size_t length)
{
    struct jsym_signal_state signals;

    jsym_block_write_signals(&signals);
    while (write(STDERR_FILENO, line, length) < 0 && errno == EINTR)
        continue;
    jsym_unblock_write_signals(&signals);
}

void jsym_say(jitsym_log_level level, const char *format, ...)
{
    char line[LONGEST_LINE] = "jitsym: ";
    size_t length = strlen(line);
    const char *message = line + length;
    va_list arguments;
    void *context;

    va_start(arguments, format);
    vsnprintf(line + length, sizeof line - length, format, arguments);
    va_end(arguments);
    for (; line[length]; length++)
        if ((unsigned char)line[length] < ' ')
            line[length] = '?';

    jitsym_log_callback *callback = find_destination(&context);
    if (callback) {
        int saved_errno = errno;
        callback(context, level, message);
        errno = saved_errno;
    } else {
        line[length] = '\n';
        write_to_stderr(line, length + 1);
    }
}

void jsym_report_failure(struct jsym_reporter *reporter, const char *subject, const char *cause)
{
    if (atomic_exchange(&reporter->has_reported, true))
        return;
    if (reporter->consequence)
        jsym_say(JITSYM_LOG_WARNING, "%s: %.*s: %s", reporter->consequence, LONGEST_SUBJECT,
                 subject, cause);
    else
        jsym_say(JITSYM_LOG_WARNING, "the %s output is off: %.*s: %s", reporter->word,
                 LONGEST_SUBJECT, subject, cause);
}

void jsym_report_errno(struct jsym_reporter *reporter, const char *subject)
{
    char cause[LONGEST_CAUSE];

    snprintf(cause, sizeof cause, "%m");
    jsym_report_failure(reporter, subject, cause);
}

void jsym_report_no_memory(struct jsym_reporter *reporter)
{
    jsym_report_failure(reporter, "malloc", "out of memory");
}
