/* Little-endian and LEB128 primitives. Writers return the next position and rely on the caller to
 * have measured; every read goes through a bounded cursor. */
#ifndef JSYM_BYTES_H
#define JSYM_BYTES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

_Static_assert(sizeof(void *) == 8 && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "jitsym needs a 64-bit little-endian machine");

/* The most that a 32-bit value, or the difference of two, takes in LEB128. */
enum { JSYM_MAX_LEB = 5 };

static inline uint8_t *jsym_put_bytes(uint8_t *out, const void *bytes, size_t length)
{
    memcpy(out, bytes, length);
    return out + length;
}

/* The same, but cheaper for the lengths that names and phrases mostly have. */
static inline uint8_t *jsym_put_short_bytes(uint8_t *out, const void *bytes, size_t length)
{
    const uint8_t *from = bytes;

    if (length - 8 <= 8) {
        memcpy(out, from, 8);
        memcpy(out + length - 8, from + length - 8, 8);
    } else if (length - 16 <= 16) {
        memcpy(out, from, 16);
        memcpy(out + length - 16, from + length - 16, 16);
    } else {
        memcpy(out, from, length);
    }
    return out + length;
}

static inline uint8_t *jsym_put_u16(uint8_t *out, uint16_t value)
{
    return jsym_put_bytes(out, &value, sizeof value);
}

static inline uint8_t *jsym_put_u32(uint8_t *out, uint32_t value)
{
    return jsym_put_bytes(out, &value, sizeof value);
}

static inline uint8_t *jsym_put_u64(uint8_t *out, uint64_t value)
{
    return jsym_put_bytes(out, &value, sizeof value);
}

static inline uint8_t *jsym_put_uleb(uint8_t *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *out++ = (uint8_t)(value | 0x80);
    *out++ = (uint8_t)value;
    return out;
}

static inline uint8_t *jsym_put_sleb(uint8_t *out, int64_t value)
{
    for (; value < -0x40 || value >= 0x40; value >>= 7)
        *out++ = (uint8_t)(value | 0x80);
    *out++ = value & 0x7f;
    return out;
}

/* A read past the end sets `failed` and yields zero, so a decoder checks once. */
struct jsym_cursor {
    const uint8_t *at;
    const uint8_t *end;
    bool failed;
};

static inline struct jsym_cursor jsym_cursor_over(const void *bytes, size_t length)
{
    return (struct jsym_cursor){bytes, (const uint8_t *)bytes + length, false};
}

static inline size_t jsym_left(const struct jsym_cursor *cursor)
{
    return (size_t)(cursor->end - cursor->at);
}

static inline void jsym_fail(struct jsym_cursor *cursor)
{
    cursor->at = cursor->end;
    cursor->failed = true;
}

static inline uint8_t jsym_get_u8(struct jsym_cursor *cursor)
{
    if (cursor->at == cursor->end) {
        cursor->failed = true;
        return 0;
    }
    return *cursor->at++;
}

/* `size` is at most 8. */
static inline uint64_t jsym_get_fixed(struct jsym_cursor *cursor, size_t size)
{
    uint64_t value = 0;

    if (size == sizeof(uint32_t) && jsym_left(cursor) >= size) { /* the usual size, in one load */
        memcpy(&value, cursor->at, sizeof(uint32_t));
        cursor->at += size;
        return value;
    }
    for (size_t i = 0; i < size; i++)
        value |= (uint64_t)jsym_get_u8(cursor) << 8 * i;
    return value;
}

static inline uint32_t jsym_get_uleb(struct jsym_cursor *cursor)
{
    uint64_t value = jsym_get_u8(cursor);
    if (value < 0x80)
        return (uint32_t)value;
    value &= 0x7f;
    for (unsigned shift = 7; shift < 7 * JSYM_MAX_LEB; shift += 7) {
        uint64_t byte = jsym_get_u8(cursor);
        value |= (byte & 0x7f) << shift;
        if (byte < 0x80 && value <= UINT32_MAX)
            return (uint32_t)value;
        if (byte < 0x80)
            break;
    }
    jsym_fail(cursor);
    return 0;
}

static inline int64_t jsym_get_sleb(struct jsym_cursor *cursor)
{
    int64_t value = 0;
    for (unsigned shift = 0; shift < 7 * JSYM_MAX_LEB; shift += 7) {
        int64_t byte = jsym_get_u8(cursor);
        value |= (byte & 0x7f) << shift;
        if (byte < 0x80)
            return byte & 0x40 ? value - ((int64_t)1 << (shift + 7)) : value;
    }
    jsym_fail(cursor);
    return 0;
}

/* Splits off the next `length` bytes as a cursor of their own. */
static inline struct jsym_cursor jsym_get_span(struct jsym_cursor *cursor, size_t length)
{
    if (length > jsym_left(cursor)) {
        jsym_fail(cursor);
        return *cursor;
    }
    cursor->at += length;
    return jsym_cursor_over(cursor->at - length, length);
}

static inline const char *jsym_get_string(struct jsym_cursor *cursor)
{
    const uint8_t *start = cursor->at;
    const uint8_t *nul = memchr(start, 0, jsym_left(cursor));
    if (!nul) {
        jsym_fail(cursor);
        return "";
    }
    cursor->at = nul + 1;
    return (const char *)start;
}

#endif
