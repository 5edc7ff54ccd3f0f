#include "registrar/support/text.h"

enum { DELETE = 0x7f, ESCAPE_LENGTH = 4, MAX_HEX_DIGITS = 16 };

static const char hex_digits[] = "0123456789abcdef";

void jsym_put_printable(struct jsym_buffer *buffer, const char *name)
{
    uint8_t *out = jsym_buffer_room(buffer, ESCAPE_LENGTH * strlen(name));

    if (!out)
        return;
    for (const uint8_t *at = (const uint8_t *)name; *at; at++) {
        if (*at >= ' ' && *at != DELETE) {
            *out++ = *at;
        } else {
            const char escape[] = {'\\', 'x', hex_digits[*at >> 4], hex_digits[*at & 0xf]};
            out = jsym_put_bytes(out, escape, sizeof escape);
        }
    }
    jsym_buffer_end_at(buffer, out);
}

static uint8_t *put_hex_and_space(uint8_t *out, uint64_t value)
{
    int digits = MAX_HEX_DIGITS - __builtin_clzll(value | 1) / 4;

    for (int i = digits - 1; i >= 0; i--, value >>= 4)
        out[i] = (uint8_t)hex_digits[value & 0xf];
    out[digits] = ' ';
    return out + digits + 1;
}

void jsym_put_listing_entry(struct jsym_buffer *buffer, uint64_t first, uint64_t second,
                            const char *name)
{
    uint8_t *out = jsym_buffer_room(buffer, 2 * (MAX_HEX_DIGITS + 1));

    if (out)
        jsym_buffer_end_at(buffer, put_hex_and_space(put_hex_and_space(out, first), second));
    jsym_put_printable(buffer, name);
}

void jsym_put_source_path(struct jsym_buffer *buffer, const jitsym_line_row *row)
{
    if (*row->directory) {
        size_t length = strlen(row->directory);
        jsym_buffer_put(buffer, row->directory, length);
        if (row->directory[length - 1] != '/')
            jsym_buffer_put(buffer, "/", 1);
    }
    jsym_buffer_put(buffer, row->file, strlen(row->file) + 1);
}
