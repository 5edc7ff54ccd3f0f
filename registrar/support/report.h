/* The library's messages. Only the first call needs the library's lock. */
#ifndef JSYM_REPORT_H
#define JSYM_REPORT_H

#include <jitsym/embed.h>
#include <stdatomic.h>
#include <stdbool.h>

void jsym_redirect_messages(jitsym_log_callback *callback, void *context);

/* Gives one line to the JIT's callback, or prints it after "jitsym: " on standard error. It takes
 * no stdio lock and raises no signal. */
__attribute__((format(printf, 2, 3))) void jsym_say(jitsym_log_level level, const char *format,
                                                    ...);

/* Each output has one. */
struct jsym_reporter {
    const char *word;
    const char *consequence; /* NULL: the output is off */
    atomic_bool has_reported;
};

/* Says what has failed, but only the first time. */
void jsym_report_failure(struct jsym_reporter *reporter, const char *subject, const char *cause);

/* The same, with errno for the cause. */
void jsym_report_errno(struct jsym_reporter *reporter, const char *subject);

void jsym_report_no_memory(struct jsym_reporter *reporter);

#endif
