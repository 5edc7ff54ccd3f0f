#include "source.h"

#include "pool.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct source source_read(const char *path)
{
    FILE *file = fopen(path, "rb");
    if (!file)
        fail("cannot open %s: %s", path, strerror(errno));

    /* This reads the whole file, or up to a zero byte, which the lexer then rejects. */
    char *buffer = NULL;
    size_t capacity = 0;
    ssize_t length = getdelim(&buffer, &capacity, '\0', file);
    int error = ferror(file) || (length < 0 && !feof(file)) ? errno : 0;
    fclose(file);

    struct source source = {.path = path, .text = ""};
    if (length > 0) {
        source.length = (size_t)length;
        source.text = pool_copy_string(buffer, source.length);
    }
    free(buffer);
    if (error)
        fail("cannot read %s: %s", path, strerror(error));
    return source;
}

static void print_line(const char *format, va_list arguments)
{
    /* clang-tidy 14 overlooks va_start in all but the first file of a run. */
    vfprintf(stderr, format, arguments); /* NOLINT(clang-analyzer-valist.Uninitialized) */
    fputc('\n', stderr);
}

void fail(const char *format, ...)
{
    fflush(stdout);
    fputs("tiny: ", stderr);
    va_list arguments;
    va_start(arguments, format);
    print_line(format, arguments);
    va_end(arguments);
    exit(EXIT_FAILURE);
}

void fail_at(struct position position, const char *format, ...)
{
    fflush(stdout);
    fprintf(stderr, "%s:%" PRIu32 ":%" PRIu32 ": ", position.path, position.line, position.column);
    va_list arguments;
    va_start(arguments, format);
    print_line(format, arguments);
    va_end(arguments);
    exit(EXIT_FAILURE);
}
