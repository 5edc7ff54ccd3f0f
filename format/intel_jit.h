/* What a program passes to a collector of Intel's JIT profiling API, as in its jitprofiling.h. */
#ifndef JSYM_INTEL_JIT_H
#define JSYM_INTEL_JIT_H

#include <stdint.h>

struct jsym_intel_row {
    uint32_t end; /* the range begins where that of the row before ends */
    uint32_t line;
};

struct jsym_intel_source {
    const char *class_name;
    const char *file;
};

struct jsym_intel_method {
    uint32_t id;
    uint32_t parent_id; /* of an inlined method; otherwise padding */
    const char *name;
    const void *code;
    uint32_t size;
    uint32_t row_count;
    const struct jsym_intel_row *rows;
    union {
        struct {
            uint32_t class_id;
            struct jsym_intel_source source;
        } v1;
        struct jsym_intel_source source; /* of an inlined method, and in the later versions */
    };
};

#endif
