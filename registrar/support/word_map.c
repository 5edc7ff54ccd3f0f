#include "registrar/support/word_map.h"

#include "registrar/support/hash.h"
#include "registrar/support/memory.h"

enum { SMALLEST_SLOT_COUNT = 16 };

static size_t home_of(const struct jsym_word_map *map, uint64_t key)
{
    return jsym_hash_word(key) & (map->slot_count - 1);
}

/* The key's slot, or the free one that it would take. */
static struct jsym_word_pair *find(const struct jsym_word_map *map, uint64_t key)
{
    size_t at = home_of(map, key);

    while (map->slots[at].value && map->slots[at].key != key)
        at = (at + 1) & (map->slot_count - 1);
    return &map->slots[at];
}

uint64_t jsym_word_map_get(const struct jsym_word_map *map, uint64_t key)
{
    return map->count ? find(map, key)->value : 0;
}

static bool is_crowded(const struct jsym_word_map *map)
{
    return map->count >= map->slot_count / 4 * 3;
}

bool jsym_word_map_reserve(struct jsym_word_map *map)
{
    if (!is_crowded(map))
        return true;

    size_t slot_count = map->slot_count ? 2 * map->slot_count : SMALLEST_SLOT_COUNT;
    struct jsym_word_map grown = {jsym_calloc(slot_count, sizeof *grown.slots), slot_count,
                                  map->count};
    if (!grown.slots)
        return false;
    for (size_t i = 0; i < map->slot_count; i++)
        if (map->slots[i].value)
            *find(&grown, map->slots[i].key) = map->slots[i];
    jsym_free(map->slots);
    *map = grown;
    return true;
}

bool jsym_word_map_set(struct jsym_word_map *map, uint64_t key, uint64_t value)
{
    if (is_crowded(map) && !jsym_word_map_get(map, key) && !jsym_word_map_reserve(map))
        return false;
    struct jsym_word_pair *slot = find(map, key);
    map->count += !slot->value;
    *slot = (struct jsym_word_pair){key, value};
    return true;
}

uint64_t jsym_word_map_remove(struct jsym_word_map *map, uint64_t key)
{
    uint64_t value = jsym_word_map_get(map, key);

    if (!value)
        return 0;
    /* Pulls back each later pair that a search would no longer reach across the hole. */
    size_t mask = map->slot_count - 1;
    size_t hole = (size_t)(find(map, key) - map->slots);
    for (size_t at = (hole + 1) & mask; map->slots[at].value; at = (at + 1) & mask) {
        if (((at - home_of(map, map->slots[at].key)) & mask) >= ((at - hole) & mask)) {
            map->slots[hole] = map->slots[at];
            hole = at;
        }
    }
    map->slots[hole].value = 0;
    map->count--;
    return value;
}

void jsym_word_map_clear(struct jsym_word_map *map)
{
    if (map->count)
        memset(map->slots, 0, map->slot_count * sizeof *map->slots);
    map->count = 0;
}

void jsym_word_map_free(struct jsym_word_map *map)
{
    jsym_free(map->slots);
    *map = (struct jsym_word_map){0};
}
