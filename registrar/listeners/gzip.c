#include "registrar/listeners/gzip.h"

static uint32_t crc32_of(const uint8_t *bytes, size_t length)
{
    const uint32_t polynomial = 0xedb88320;
    uint32_t crc = UINT32_MAX;

    for (size_t i = 0; i < length; i++) {
        crc ^= bytes[i];
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1 ? polynomial : 0);
    }
    return ~crc;
}

static void put_little_endian(struct jsym_buffer *buffer, size_t value, size_t size)
{
    for (size_t i = 0; i < size; i++)
        jsym_buffer_put(buffer, &(uint8_t){(uint8_t)(value >> 8 * i)}, 1);
}

void jsym_put_gzip(struct jsym_buffer *buffer, const uint8_t *bytes, size_t length)
{
    enum { DEFLATE = 8, UNIX = 3, LARGEST_BLOCK = UINT16_MAX };
    static const uint8_t header[] = {0x1f, 0x8b, DEFLATE, [9] = UNIX};
    size_t done = 0;

    jsym_buffer_put(buffer, header, sizeof header);
    do {
        bool is_last = length - done <= LARGEST_BLOCK;
        size_t size = is_last ? length - done : LARGEST_BLOCK;
        put_little_endian(buffer, is_last, 1);
        put_little_endian(buffer, size, sizeof(uint16_t));
        put_little_endian(buffer, ~size, sizeof(uint16_t));
        jsym_buffer_put(buffer, bytes + done, size);
        done += size;
    } while (done < length);
    put_little_endian(buffer, crc32_of(bytes, length), sizeof(uint32_t));
    put_little_endian(buffer, length, sizeof(uint32_t));
}
