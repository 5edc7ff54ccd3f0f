/* Merges neighbouring symfiles once there is enough to fill one of the next size. */
#ifndef JSYM_TIERS_H
#define JSYM_TIERS_H

#include "registrar/partition/slots.h"

/* Merges around the symfile at `address`, but never across the place of the function to come. */
void jsym_merge_tiers(struct jsym_partition *partition, uintptr_t address, uintptr_t next_start);

/* Begins a merge that had to wait for another, wherever that is. */
void jsym_merge_largest_tier(struct jsym_partition *partition, uintptr_t next_start);

/* Notes that the gap below the slot had to be cut open for a function. */
void jsym_note_cut(struct jsym_partition *partition, size_t slot);

/* Whether the JIT fills more gaps in turn than can be kept open. */
bool jsym_has_many_arenas(const struct jsym_partition *partition);

#endif
