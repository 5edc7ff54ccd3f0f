#include "registrar/support/report.h"

#include "registrar/support/write_signals.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { LONGEST_LINE = 1024, LONGEST_SUBJECT = 768, LONGEST_CAUSE = 128 };

void jsym_say(const char *format, ...)
{
    char line[LONGEST_LINE] = "jitsym: ";
    size_t length = strlen(line);
    struct jsym_signal_state signals;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(line + length, sizeof line - length, format, arguments);
    va_end(arguments);
    for (; line[length]; length++)
        if ((unsigned char)line[length] < ' ')
            line[length] = '?';
    line[length++] = '\n';

    jsym_block_write_signals(&signals);
    while (write(STDERR_FILENO, line, length) < 0 && errno == EINTR)
        continue;
    jsym_unblock_write_signals(&signals);
}

void jsym_report_failure(struct jsym_reporter *reporter, const char *subject, const char *cause)
{
    if (atomic_exchange(&reporter->has_reported, true))
        return;
    if (reporter->consequence)
        jsym_say("%s: %.*s: %s", reporter->consequence, LONGEST_SUBJECT, subject, cause);
    else
        jsym_say("the %s output is off: %.*s: %s", reporter->word, LONGEST_SUBJECT, subject, cause);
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
