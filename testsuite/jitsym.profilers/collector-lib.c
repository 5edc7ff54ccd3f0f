/* A VTune collector that prints what it is told. It reads fields by their offsets, so that it
 * shares no declaration with either of the programs that it compares. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { SHUTDOWN = 2, LOAD = 13, UNLOAD = 14, INLINE_LOAD = 16 };

static unsigned number_at(const char *data, size_t offset)
{
    unsigned number;

    memcpy(&number, data + offset, sizeof number);
    return number;
}

static const char *pointer_at(const char *data, size_t offset)
{
    const char *pointer;

    memcpy(&pointer, data + offset, sizeof pointer);
    return pointer;
}

static const char *string_at(const char *data, size_t offset)
{
    return pointer_at(data, offset) ? pointer_at(data, offset) : "-";
}

unsigned Initialize(void)
{
    puts("initialize");
    return 1;
}

unsigned NotifyEvent(unsigned event, const char *data)
{
    if (event == SHUTDOWN) {
        puts(data ? "shutdown with data" : "shutdown");
        return 1;
    }
    size_t class_name = event == INLINE_LOAD ? 40 : 48;
    if (event == INLINE_LOAD)
        printf("inline in %u:", number_at(data, 4));
    else
        printf("%s", event == LOAD ? "load" : event == UNLOAD ? "unload" : "unknown");
    printf(" %u '%s' %p+%u %s %s", number_at(data, 0), string_at(data, 8),
           (const void *)pointer_at(data, 16), number_at(data, 24), string_at(data, class_name),
           string_at(data, class_name + 8));
    for (size_t row = 0; row < number_at(data, 28); row++)
        printf(" %u:%u", number_at(pointer_at(data, 32), 8 * row),
               number_at(pointer_at(data, 32), 8 * row + 4));
    putchar('\n');
    return 1;
}
