/* Growing bytes. Running out of memory sticks in `failed`, so a writer checks once. */
#ifndef JSYM_BUFFER_H
#define JSYM_BUFFER_H

#include "format/bytes.h"

/* Starts out zeroed. */
struct jsym_buffer {
    uint8_t *bytes;
    size_t length;
    size_t capacity;
    bool failed;
};

bool jsym_buffer_grow(struct jsym_buffer *buffer, size_t room);
void jsym_buffer_free(struct jsym_buffer *buffer);

/* Empties the buffer for its next use, and gives back the memory of an unusually large one. */
void jsym_buffer_clear(struct jsym_buffer *buffer);

/* Returns the end, with at least `room` bytes after it, or NULL. Follow with jsym_buffer_end_at. */
static inline uint8_t *jsym_buffer_room(struct jsym_buffer *buffer, size_t room)
{
    if (room >= buffer->capacity - buffer->length && !jsym_buffer_grow(buffer, room))
        return NULL;
    return buffer->bytes + buffer->length;
}

static inline void jsym_buffer_end_at(struct jsym_buffer *buffer, const uint8_t *end)
{
    buffer->length = (size_t)(end - buffer->bytes);
}

/* Adds `length` bytes for the caller to fill in, or returns NULL. */
static inline void *jsym_buffer_extend(struct jsym_buffer *buffer, size_t length)
{
    uint8_t *added = jsym_buffer_room(buffer, length);

    if (added)
        buffer->length += length;
    return added;
}

static inline void jsym_buffer_put(struct jsym_buffer *buffer, const void *bytes, size_t length)
{
    void *added = jsym_buffer_extend(buffer, length);

    if (added && length)
        memcpy(added, bytes, length);
}

void jsym_buffer_put_zeros(struct jsym_buffer *buffer, size_t length);

/* The number of items in a buffer that serves as an array. */
#define JSYM_ITEM_COUNT(buffer, type) ((buffer).length / sizeof(type))

#endif
