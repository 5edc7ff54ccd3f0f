/* Finds the function at an address in the process being debugged.
 *
 * A reader is never told that a symfile has gone, so it remembers only where to look: which
 * descriptors list compact symfiles, and where generated code has ever been. The answer itself
 * always comes from the process's memory. */
#ifndef JSYM_CODE_MAP_H
#define JSYM_CODE_MAP_H

#include "format/compact.h"

#include <gdb/jit-reader.h>

enum { JSYM_REMEMBERED_DESCRIPTORS = 32, JSYM_REMEMBERED_ENTRIES = 8 };

struct jsym_code_map {
    const struct jsym_arch *arch; /* of the latest symfile; NULL before the first */
    struct jsym_code_region {
        uint64_t start;
        uint64_t end;
    } * regions; /* rising and disjoint */
    size_t region_count;
    size_t region_capacity;
    uint64_t descriptors[JSYM_REMEMBERED_DESCRIPTORS]; /* the latest first */
    struct jsym_recent_entry {
        uint64_t descriptor;
        uint64_t entry;
        struct jsym_code_region span;
    } recent[JSYM_REMEMBERED_ENTRIES];
    unsigned next_recent;
};

void jsym_code_map_note_symfile(struct jsym_code_map *map, const struct jsym_compact *compact);

/* Returns false if memory has run out. */
bool jsym_code_map_note_code(struct jsym_code_map *map, uint64_t start, uint64_t end);

/* A quick test that reads nothing; it passes for all generated code and for little else. */
bool jsym_code_map_may_hold(const struct jsym_code_map *map, uint64_t address);

/* `compact` goes on reading through `gdb`. */
bool jsym_code_map_find(struct jsym_code_map *map, struct gdb_unwind_callbacks *gdb,
                        uint64_t address, struct jsym_compact *compact,
                        struct jsym_compact_function *function);

void jsym_code_map_clear(struct jsym_code_map *map);

#endif
