#include "registrar/support/buffer.h"

#include "registrar/support/memory.h"

enum { SMALLEST_CAPACITY = 256, LARGEST_KEPT = 64 << 10 };

bool jsym_buffer_grow(struct jsym_buffer *buffer, size_t room)
{
    size_t capacity = buffer->length + room + buffer->capacity + SMALLEST_CAPACITY;
    uint8_t *bytes = buffer->failed ? NULL : jsym_realloc(buffer->bytes, capacity);

    if (!bytes) {
        buffer->failed = true;
        return false;
    }
    buffer->bytes = bytes;
    buffer->capacity = capacity;
    return true;
}

void jsym_buffer_free(struct jsym_buffer *buffer)
{
    jsym_free(buffer->bytes);
    *buffer = (struct jsym_buffer){0};
}

void jsym_buffer_clear(struct jsym_buffer *buffer)
{
    if (buffer->capacity > LARGEST_KEPT)
        jsym_buffer_free(buffer);
    buffer->length = 0;
    buffer->failed = false;
}

void jsym_buffer_put_zeros(struct jsym_buffer *buffer, size_t length)
{
    void *added = jsym_buffer_extend(buffer, length);

    if (added)
        memset(added, 0, length);
}
