/* The list on which gdb-scripts/jitsym_gdb/stackmaps.py finds the live stack maps. */
#ifndef JSYM_STACKMAP_LIST_H
#define JSYM_STACKMAP_LIST_H

#include <jitsym/stackmap.h>

struct jsym_record_key {
    uint64_t key;
    const jitsym_stackmap_record *record;
};

/* The script reads the first three fields, the keys, and the public structures behind them. Any
 * change to those needs a new protocol number. */
struct jsym_listed_map {
    struct jsym_listed_map *next;
    size_t record_count;
    struct jsym_record_key *by_address; /* sorted */
    struct jsym_listed_map **link_here;
};

void jsym_list_map(struct jsym_listed_map *map);
void jsym_unlist_map(struct jsym_listed_map *map);

#endif
