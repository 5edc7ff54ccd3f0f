/* Stands between the libraries and libc: fails one of their calls, and counts what they hold. */
#ifndef FAULTS_INJECTOR_H
#define FAULTS_INJECTOR_H

#include <stdbool.h>
#include <stddef.h>

enum fault_mode {
    FAULT_ONCE,
    FAULT_FROM_THEN_ON, /* every later call of its kind too: for memory, or on files */
    /* These strike only writes. */
    FAULT_INTERRUPTED,
    FAULT_SHORT_WRITE,
    FAULT_FULL_DISK,  /* a short write, after which nothing can be written or made */
    FAULT_TORN_WRITE, /* a short write that cannot be taken back */
    FAULT_MODE_COUNT
};

enum fault_kind { FAULT_NONE, FAULT_MEMORY, FAULT_LIBC_MEMORY, FAULT_FILE, FAULT_KIND_COUNT };

struct injector {
    enum fault_mode mode;
    size_t turn; /* which call fails, from 1 */
    bool is_armed;

    size_t calls;
    size_t failures;
    enum fault_kind kind; /* of the first failure */
    const char *call;
    long blocks, mappings, timers;
};

/* In memory that is shared with the process that watches. */
extern struct injector *injector;

#endif
