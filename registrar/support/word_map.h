/* A hash table from any 64-bit key to a 64-bit value other than 0. It grows by one bucket at a time
 * (linear hashing) and never moves its entries, so no call pays for the whole table. */
#ifndef JSYM_WORD_MAP_H
#define JSYM_WORD_MAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct jsym_word_pair {
    uint64_t key;
    uint64_t value; /* 0: the entry is free */
};

/* Starts out zeroed. */
struct jsym_word_map {
    struct jsym_word_segments *segments;
    uint32_t entry_count; /* and so of buckets */
    uint32_t first_free;
    size_t count; /* of keys */
};

/* Returns 0 if the key is absent. */
uint64_t jsym_word_map_get(const struct jsym_word_map *map, uint64_t key);

/* Makes room for one more key. Returns false if memory has run out. */
bool jsym_word_map_reserve(struct jsym_word_map *map);

/* Adds or replaces. Cannot fail right after a reserve or a removal, or if the key is present. */
bool jsym_word_map_set(struct jsym_word_map *map, uint64_t key, uint64_t value);

/* Returns what jsym_word_map_get would have. */
uint64_t jsym_word_map_remove(struct jsym_word_map *map, uint64_t key);

/* To visit all keys, take each index below `entry_count`. */
struct jsym_word_pair jsym_word_map_entry(const struct jsym_word_map *map, uint32_t index);

/* Keeps the memory, so as many keys can be added again without fail. */
static inline void jsym_word_map_clear(struct jsym_word_map *map)
{
    *map = (struct jsym_word_map){.segments = map->segments};
}

void jsym_word_map_free(struct jsym_word_map *map);

#endif
