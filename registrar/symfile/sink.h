/* A place in a section. One piece of code both measures and writes. */
#ifndef JSYM_SINK_H
#define JSYM_SINK_H

#include "format/bytes.h"

struct jsym_sink {
    uint8_t *section; /* NULL when only measuring */
    size_t at;
};

static inline void jsym_sink_bytes(struct jsym_sink *sink, const void *bytes, size_t length)
{
    if (sink->section)
        memcpy(sink->section + sink->at, bytes, length);
    sink->at += length;
}

static inline void jsym_sink_fixed(struct jsym_sink *sink, uint64_t value, size_t length)
{
    jsym_sink_bytes(sink, &value, length);
}

static inline void jsym_sink_byte(struct jsym_sink *sink, unsigned byte)
{
    jsym_sink_fixed(sink, byte, 1);
}

static inline void jsym_sink_uleb(struct jsym_sink *sink, uint64_t value)
{
    uint8_t bytes[2 * JSYM_MAX_LEB];
    jsym_sink_bytes(sink, bytes, (size_t)(jsym_put_uleb(bytes, value) - bytes));
}

static inline void jsym_sink_sleb(struct jsym_sink *sink, int64_t value)
{
    uint8_t bytes[2 * JSYM_MAX_LEB];
    jsym_sink_bytes(sink, bytes, (size_t)(jsym_put_sleb(bytes, value) - bytes));
}

/* An abbreviation's code, and a name as its first attribute. */
static inline void jsym_sink_named(struct jsym_sink *sink, unsigned code, const char *name)
{
    jsym_sink_byte(sink, code);
    jsym_sink_bytes(sink, name, strlen(name) + 1);
}

#endif
