/* Source files and rule shapes, stored once and named by id. Needs the library's lock. */
#ifndef JSYM_SHARED_H
#define JSYM_SHARED_H

#include "format/record.h"

enum jsym_shared_kind { JSYM_SHARED_FILE, JSYM_SHARED_SHAPE, JSYM_SHARED_KINDS };

/* Told when the last reference to its item goes. */
struct jsym_shared_owner {
    void (*on_unused)(struct jsym_shared_owner *owner);
};

struct jsym_shared {
    struct jsym_shared *next_with_hash;
    size_t references;
    struct jsym_shared_owner *owner; /* mostly NULL */
    uint32_t id;
    uint32_t hash;
    uint32_t kind;
    /* `bytes` starts with the key. A file's value is its key and its directory; a shape's key is
     * its steps, and its value follows them. */
    uint32_t key_length;
    uint32_t length; /* of the value */
    const uint8_t *value;
    uint8_t bytes[];
};

union jsym_shared_slot {
    struct jsym_shared *item;
    uintptr_t next_free_id;
};

extern union jsym_shared_slot *jsym_shared_by_id;

static inline struct jsym_shared *jsym_shared_item(uint32_t id)
{
    return jsym_shared_by_id[id].item;
}

static inline struct jsym_cursor jsym_shared_bytes(uint32_t id)
{
    return jsym_cursor_over(jsym_shared_item(id)->value, jsym_shared_item(id)->length);
}

static inline struct jsym_source_file jsym_shared_as_file(const struct jsym_shared *item)
{
    const char *path = (const char *)item->bytes;
    return (struct jsym_source_file){path, path + item->key_length};
}

static inline struct jsym_source_file jsym_shared_file(uint32_t id)
{
    return jsym_shared_as_file(jsym_shared_item(id));
}

/* Takes a reference and returns the id, or 0 if memory has run out. A file's key is its path with
 * the NUL, and a shape's is its steps. */
uint32_t jsym_shared_acquire(enum jsym_shared_kind kind, const void *key, size_t length);

/* Drops the references that a record holds. */
void jsym_shared_release(struct jsym_cursor file_ids, uint32_t shape_id);

#endif
