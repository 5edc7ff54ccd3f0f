/* The bytes of perf's jitdump format. */
#ifndef JSYM_JITDUMP_RECORDS_H
#define JSYM_JITDUMP_RECORDS_H

#include "registrar/support/buffer.h"

#include <jitsym/listener.h>

struct jsym_jitdump_stamp {
    uint64_t time; /* CLOCK_MONOTONIC, in nanoseconds */
    uint64_t index;
    uint32_t pid;
};

void jsym_put_jitdump_header(struct jsym_buffer *buffer, struct jsym_jitdump_stamp stamp);

/* Puts all the records for a function but for its code, which belongs at the end. If it has taken a
 * shadow, for unwind rules, it returns an earlier place that needs the code too; otherwise 0. */
size_t jsym_put_jitdump_function(struct jsym_buffer *buffer, const jitsym_function *function,
                                 struct jsym_jitdump_stamp stamp, bool with_rules);

#endif
