#include "registrar/support/word_map.h"

#include "registrar/support/hash.h"
#include "registrar/support/memory.h"

enum { FIRST_SEGMENT_BITS = 4, FIRST_SEGMENT = 1 << FIRST_SEGMENT_BITS, MAX_SEGMENTS = 27 };

/* Entry N has a pair, and also heads bucket N. Links are indexes, and 0 ends a chain, so entry 0
 * never gets a pair. */
struct word_entry {
    struct jsym_word_pair pair;
    uint32_t next; /* in the pair's bucket, or among the free entries */
    uint32_t bucket;
};

/* Each segment is twice as long as the one before. */
struct jsym_word_segments {
    unsigned count;
    struct word_entry *starts[MAX_SEGMENTS];
    struct word_entry first[FIRST_SEGMENT];
};

static unsigned highest_bit(uint32_t number)
{
    return 31 - (unsigned)__builtin_clz(number);
}

static struct word_entry *word_entry_at(const struct jsym_word_map *map, uint32_t index)
{
    unsigned bit = highest_bit(index += FIRST_SEGMENT);
    return &map->segments->starts[bit - FIRST_SEGMENT_BITS][index - (1u << bit)];
}

/* Most keys are code addresses that come in order. Those of one page get neighbouring buckets,
 * which saves most cache misses. */
static uint32_t hash_of(uint64_t key)
{
    const uint64_t in_page = 0xff0;
    return jsym_hash_word(key & ~in_page) + (uint32_t)(key & in_page) / 16;
}

static uint32_t *bucket_for(const struct jsym_word_map *map, uint64_t key)
{
    uint32_t mask = (2u << highest_bit(map->entry_count)) - 1;
    uint32_t index = hash_of(key) & mask;
    return &word_entry_at(map, index < map->entry_count ? index : index & mask >> 1)->bucket;
}

/* The link to the key's entry, or the 0 that ends its bucket. */
static uint32_t *find_link(const struct jsym_word_map *map, uint64_t key)
{
    uint32_t *link = bucket_for(map, key);

    while (*link && word_entry_at(map, *link)->pair.key != key)
        link = &word_entry_at(map, *link)->next;
    return link;
}

static void push_entry(const struct jsym_word_map *map, uint32_t *chain, uint32_t index)
{
    word_entry_at(map, index)->next = *chain;
    *chain = index;
}

static uint32_t pop_entry(const struct jsym_word_map *map, uint32_t *chain)
{
    uint32_t index = *chain;

    *chain = word_entry_at(map, index)->next;
    return index;
}

uint64_t jsym_word_map_get(const struct jsym_word_map *map, uint64_t key)
{
    return map->count ? word_entry_at(map, *find_link(map, key))->pair.value : 0;
}

struct jsym_word_pair jsym_word_map_entry(const struct jsym_word_map *map, uint32_t index)
{
    return word_entry_at(map, index)->pair;
}

static bool reserve_segment(struct jsym_word_map *map)
{
    struct jsym_word_segments *segments = map->segments;

    if (!segments) {
        if (!(map->segments = segments = jsym_malloc(sizeof *segments)))
            return false;
        segments->starts[0] = segments->first;
        segments->count = 1;
    }
    size_t length = (size_t)FIRST_SEGMENT << segments->count;
    if (map->entry_count + FIRST_SEGMENT < length)
        return true;
    void *start =
        segments->count < MAX_SEGMENTS ? jsym_malloc(length * sizeof(struct word_entry)) : NULL;
    if (start)
        segments->starts[segments->count++] = start;
    return start;
}

bool jsym_word_map_reserve(struct jsym_word_map *map)
{
    while (!map->first_free) {
        if (!reserve_segment(map))
            return false;
        uint32_t index = map->first_free = map->entry_count++;
        *word_entry_at(map, index) = (struct word_entry){0};
        if (!index)
            continue;
        /* The new bucket takes its share of the one that lacks only its highest bit. */
        uint32_t *split = &word_entry_at(map, index - (1u << highest_bit(index)))->bucket;
        uint32_t chain = *split;
        for (*split = 0; chain;) {
            index = pop_entry(map, &chain);
            push_entry(map, bucket_for(map, word_entry_at(map, index)->pair.key), index);
        }
    }
    return true;
}

bool jsym_word_map_set(struct jsym_word_map *map, uint64_t key, uint64_t value)
{
    uint32_t index = map->count ? *find_link(map, key) : 0;

    if (!index) {
        if (!jsym_word_map_reserve(map))
            return false;
        index = pop_entry(map, &map->first_free);
        push_entry(map, bucket_for(map, key), index);
        map->count++;
    }
    word_entry_at(map, index)->pair = (struct jsym_word_pair){key, value};
    return true;
}

uint64_t jsym_word_map_remove(struct jsym_word_map *map, uint64_t key)
{
    uint32_t *link = map->count ? find_link(map, key) : NULL;

    if (!link || !*link)
        return 0;
    struct jsym_word_pair *pair = &word_entry_at(map, *link)->pair;
    uint64_t value = pair->value;
    pair->value = 0;
    push_entry(map, &map->first_free, pop_entry(map, link));
    map->count--;
    return value;
}

void jsym_word_map_free(struct jsym_word_map *map)
{
    while (map->segments && --map->segments->count)
        jsym_free(map->segments->starts[map->segments->count]);
    jsym_free(map->segments);
    *map = (struct jsym_word_map){0};
}
