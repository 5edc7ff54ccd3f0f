/* A hash table from any 64-bit key to a 64-bit value other than 0. */
#ifndef JSYM_WORD_MAP_H
#define JSYM_WORD_MAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct jsym_word_pair {
    uint64_t key;
    uint64_t value; /* 0: the slot is free */
};

/* Starts out zeroed. */
struct jsym_word_map {
    struct jsym_word_pair *slots;
    size_t slot_count;
    size_t count;
};

/* Returns 0 if the key is absent. */
uint64_t jsym_word_map_get(const struct jsym_word_map *map, uint64_t key);

/* Makes room for one more key. Returns false if memory has run out. */
bool jsym_word_map_reserve(struct jsym_word_map *map);

/* Adds or replaces. Cannot fail right after a reserve or a removal, or if the key is present. */
bool jsym_word_map_set(struct jsym_word_map *map, uint64_t key, uint64_t value);

/* Returns what jsym_word_map_get would have. */
uint64_t jsym_word_map_remove(struct jsym_word_map *map, uint64_t key);

/* Keeps the memory, so as many keys can be added again without fail. */
void jsym_word_map_clear(struct jsym_word_map *map);

void jsym_word_map_free(struct jsym_word_map *map);

#endif
