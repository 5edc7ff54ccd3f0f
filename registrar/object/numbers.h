/* The 64-bit numbers of an object, which the cursor's own calls do not read. */
#ifndef JSYM_NUMBERS_H
#define JSYM_NUMBERS_H

#include "format/bytes.h"

/* Modulo 2^64, and with any amount of padding. */
static inline uint64_t jsym_get_leb64(struct jsym_cursor *cursor, bool is_signed)
{
    uint64_t value = 0;
    uint64_t weight = 1;
    unsigned byte;

    do {
        byte = jsym_get_u8(cursor);
        value += (byte & 0x7f) * weight;
        weight <<= 7;
    } while (byte & 0x80);
    return is_signed && byte & 0x40 ? value - weight : value;
}

static inline uint64_t jsym_get_uleb64(struct jsym_cursor *cursor)
{
    return jsym_get_leb64(cursor, false);
}

static inline uint64_t jsym_get_sleb64(struct jsym_cursor *cursor)
{
    return jsym_get_leb64(cursor, true);
}

/* What is left of `section` from `offset` on. */
static inline struct jsym_cursor jsym_cursor_from(struct jsym_cursor section, uint64_t offset)
{
    jsym_get_span(&section, offset);
    return section;
}

#endif
