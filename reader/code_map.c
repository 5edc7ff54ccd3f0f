#include "reader/code_map.h"

#include <limits.h>
#include <stdlib.h>

enum {
    REGION_GRAIN = 4096,
    FIRST_ENTRY_FIELD = 16, /* in the descriptor */
    LONGEST_LIST = 1 << 20  /* a damaged list may be a loop */
};

struct entry_in_process {
    uint64_t next;
    uint64_t previous;
    uint64_t symfile;
    uint64_t size;
};

void jsym_code_map_note_symfile(struct jsym_code_map *map, const struct jsym_compact *compact)
{
    size_t place = 0;

    while (place + 1 < JSYM_REMEMBERED_DESCRIPTORS &&
           map->descriptors[place] != compact->header.descriptor)
        place++;
    memmove(map->descriptors + 1, map->descriptors, place * sizeof *map->descriptors);
    map->descriptors[0] = compact->header.descriptor;
    map->arch = compact->arch;
}

/* The first region that ends at or above `address`. */
static size_t find_region(const struct jsym_code_map *map, uint64_t address)
{
    size_t low = 0;

    for (size_t high = map->region_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (map->regions[middle].end < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool jsym_code_map_note_code(struct jsym_code_map *map, uint64_t start, uint64_t end)
{
    struct jsym_code_region region = {start / REGION_GRAIN * REGION_GRAIN, end};
    size_t first = find_region(map, region.start);
    size_t last = first;

    if (map->region_count == map->region_capacity) {
        void *regions = realloc(map->regions, (2 * map->region_count + 1) * sizeof region);
        if (!regions)
            return false;
        map->regions = regions;
        map->region_capacity = 2 * map->region_count + 1;
    }
    for (; last < map->region_count && map->regions[last].start <= region.end; last++) {
        if (map->regions[last].start < region.start)
            region.start = map->regions[last].start;
        if (map->regions[last].end > region.end)
            region.end = map->regions[last].end;
    }
    memmove(map->regions + first + 1, map->regions + last,
            (map->region_count - last) * sizeof region);
    map->regions[first] = region;
    map->region_count += 1 - (last - first);
    return true;
}

/* A region's end counts too: it is the return address of a call that ends a function. */
bool jsym_code_map_may_hold(const struct jsym_code_map *map, uint64_t address)
{
    size_t found = find_region(map, address);
    return found < map->region_count && map->regions[found].start <= address;
}

static bool read_process(void *context, uint64_t address, void *buffer, size_t length)
{
    const struct gdb_unwind_callbacks *gdb = context;
    return length <= INT_MAX && gdb->target_read(address, buffer, (int)length) == GDB_SUCCESS;
}

struct search {
    struct gdb_unwind_callbacks *gdb;
    uint64_t address;
    struct jsym_compact *compact;
    struct jsym_compact_function *function;
};

static bool search_entry(const struct search *search, const struct entry_in_process *entry)
{
    struct jsym_byte_source source = {read_process, search->gdb, entry->symfile, entry->size};
    return jsym_compact_open(source, search->compact) == JSYM_COMPACT_OK &&
           jsym_compact_find_function(search->compact, search->address, search->function);
}

/* Freed memory may still look like an entry, but the entry before it no longer points to it. */
static bool search_recent(const struct search *search, const struct jsym_recent_entry *recent)
{
    struct entry_in_process entry;
    uint64_t link;

    return recent->span.start <= search->address && search->address < recent->span.end &&
           read_process(search->gdb, recent->entry, &entry, sizeof entry) &&
           read_process(search->gdb,
                        entry.previous ? entry.previous : recent->descriptor + FIRST_ENTRY_FIELD,
                        &link, sizeof link) &&
           link == recent->entry && search_entry(search, &entry);
}

/* Returns the entry's address, or 0. */
static uint64_t search_list(const struct search *search, uint64_t descriptor)
{
    struct entry_in_process entry;
    uint64_t address;

    if (!read_process(search->gdb, descriptor + FIRST_ENTRY_FIELD, &address, sizeof address))
        return 0;
    for (unsigned i = 0; address && i < LONGEST_LIST; i++, address = entry.next) {
        if (!read_process(search->gdb, address, &entry, sizeof entry))
            return 0;
        if (search_entry(search, &entry))
            return address;
    }
    return 0;
}

bool jsym_code_map_find(struct jsym_code_map *map, struct gdb_unwind_callbacks *gdb,
                        uint64_t address, struct jsym_compact *compact,
                        struct jsym_compact_function *function)
{
    struct search search = {gdb, address, compact, function};

    for (unsigned i = 0; i < JSYM_REMEMBERED_ENTRIES; i++)
        if (search_recent(&search, &map->recent[i]))
            return true;
    for (unsigned i = 0; i < JSYM_REMEMBERED_DESCRIPTORS && map->descriptors[i]; i++) {
        uint64_t entry = search_list(&search, map->descriptors[i]);
        if (entry) {
            map->recent[map->next_recent++ % JSYM_REMEMBERED_ENTRIES] = (struct jsym_recent_entry){
                map->descriptors[i], entry, {compact->header.start, compact->header.end}};
            return true;
        }
    }
    return false;
}

void jsym_code_map_clear(struct jsym_code_map *map)
{
    free(map->regions);
    *map = (struct jsym_code_map){0};
}
