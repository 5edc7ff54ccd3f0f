/* Source files, places in them, and fatal errors. */
#ifndef TINY_SOURCE_H
#define TINY_SOURCE_H

#include <stddef.h>
#include <stdint.h>

struct source {
    const char *path;
    const char *text; /* followed by a zero byte */
    size_t length;
};

/* Lines and columns count from 1. Columns count bytes. */
struct position {
    const char *path;
    uint32_t line;
    uint32_t column;
};

struct source source_read(const char *path);

/* Both print one line and exit with status 1. */
_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void fail_at(struct position position, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#endif
