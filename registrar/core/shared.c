#include "registrar/core/shared.h"

#include "format/rules.h"
#include "registrar/support/hash.h"
#include "registrar/support/memory.h"
#include "registrar/support/word_map.h"

#include <limits.h>
#include <unistd.h>

enum { FIRST_CAPACITY = 16 };

union jsym_shared_slot *jsym_shared_by_id;

static struct {
    struct jsym_word_map by_hash;
    struct jsym_shared *latest[JSYM_SHARED_KINDS]; /* most functions repeat the one before */
    uint32_t id_capacity;
    uint32_t highest_id;
    uint32_t free_id;
} pool;

static struct jsym_shared *first_with_hash(uint32_t hash)
{
    return (struct jsym_shared *)(uintptr_t)jsym_word_map_get(&pool.by_hash, hash);
}

static bool reserve_id(void)
{
    if (pool.free_id || pool.highest_id + 1 < pool.id_capacity)
        return true;
    uint32_t capacity = pool.id_capacity ? 2 * pool.id_capacity : FIRST_CAPACITY;
    void *by_id =
        capacity ? jsym_realloc(jsym_shared_by_id, capacity * sizeof *jsym_shared_by_id) : NULL;
    if (by_id) {
        jsym_shared_by_id = by_id;
        pool.id_capacity = capacity;
    }
    return by_id;
}

static void free_pool_if_empty(void)
{
    if (pool.by_hash.count)
        return;
    jsym_word_map_free(&pool.by_hash);
    jsym_free(jsym_shared_by_id);
    jsym_shared_by_id = NULL;
    memset(&pool, 0, sizeof pool);
}

static struct jsym_shared *create_with_key(const void *key, size_t length, size_t more)
{
    struct jsym_shared *item = jsym_malloc(sizeof *item + length + more);

    if (item) {
        *item = (struct jsym_shared){.key_length = (uint32_t)length};
        memcpy(item->bytes, key, length);
    }
    return item;
}

static struct jsym_shared *create_file(const char *path, size_t size)
{
    char directory[PATH_MAX];

    if (path[0] == '/' || !getcwd(directory, sizeof directory))
        directory[0] = '\0';
    size_t directory_size = strlen(directory) + 1;
    struct jsym_shared *item = create_with_key(path, size, directory_size);
    if (item) {
        memcpy(item->bytes + size, directory, directory_size);
        item->value = item->bytes;
        item->length = (uint32_t)(size + directory_size);
    }
    return item;
}

static struct jsym_shared *create_shape(const void *steps, size_t size)
{
    size_t count = size / sizeof(uint64_t);
    struct jsym_shared *item = create_with_key(steps, size, count * JSYM_MAX_RULE_BYTES);

    if (item) {
        uint8_t *value = item->bytes + size;
        item->value = value;
        item->length = (uint32_t)(jsym_put_shape(value, jsym_host_arch, steps, count) - value);
    }
    return item;
}

static struct jsym_shared *create_item(enum jsym_shared_kind kind, const char *key, size_t length,
                                       uint32_t hash)
{
    struct jsym_shared *item =
        kind == JSYM_SHARED_FILE ? create_file(key, length) : create_shape(key, length);

    if (!item || !jsym_word_map_reserve(&pool.by_hash) || !reserve_id()) {
        jsym_free(item);
        free_pool_if_empty();
        return NULL;
    }
    item->id = pool.free_id ? pool.free_id : ++pool.highest_id;
    item->hash = hash;
    item->kind = kind;
    if (pool.free_id)
        pool.free_id = (uint32_t)jsym_shared_by_id[item->id].next_free_id;
    jsym_shared_by_id[item->id].item = item;
    item->next_with_hash = first_with_hash(hash);
    jsym_word_map_set(&pool.by_hash, hash, (uintptr_t)item);
    return item;
}

static bool has_key(const struct jsym_shared *item, const void *key, size_t length)
{
    return item->key_length == length && memcmp(item->bytes, key, length) == 0;
}

uint32_t jsym_shared_acquire(enum jsym_shared_kind kind, const void *key, size_t length)
{
    struct jsym_shared *item = pool.latest[kind];

    if (!item || !has_key(item, key, length)) {
        uint32_t hash = jsym_hash_bytes(key, length);
        item = first_with_hash(hash);
        while (item && !(item->kind == kind && has_key(item, key, length)))
            item = item->next_with_hash;
        if (!item)
            item = create_item(kind, key, length, hash);
        if (!item)
            return 0;
        pool.latest[kind] = item;
    }
    item->references++;
    return item->id;
}

static void release_item(uint32_t id)
{
    struct jsym_shared *item = jsym_shared_item(id);

    if (--item->references)
        return;
    struct jsym_shared *first = (void *)(uintptr_t)jsym_word_map_remove(&pool.by_hash, item->hash);
    struct jsym_shared **link = &first;
    while (*link != item)
        link = &(*link)->next_with_hash;
    *link = item->next_with_hash;
    if (first)
        jsym_word_map_set(&pool.by_hash, item->hash, (uintptr_t)first);
    if (pool.latest[item->kind] == item)
        pool.latest[item->kind] = NULL;
    if (item->owner)
        item->owner->on_unused(item->owner);
    jsym_free(item);
    jsym_shared_by_id[id].next_free_id = pool.free_id;
    pool.free_id = id;
}

void jsym_shared_release(struct jsym_cursor file_ids, uint32_t shape_id)
{
    while (jsym_left(&file_ids))
        release_item(jsym_get_uleb(&file_ids));
    if (shape_id)
        release_item(shape_id);
    free_pool_if_empty();
}
