/* The partitions of the outputs that are on: gdb, gdb-reader and lldb. Needs the library's lock. */
#ifndef JSYM_PARTITIONS_H
#define JSYM_PARTITIONS_H

#include "registrar/partition/partition.h"

enum { JSYM_MAX_PARTITIONS = 3 };

extern struct jsym_partition *jsym_partitions[JSYM_MAX_PARTITIONS];
extern size_t jsym_partition_count;

void jsym_partitions_add(struct jsym_partition *partition);
void jsym_partitions_remove(struct jsym_partition *partition);

/* Reserves in all of them or in none. */
bool jsym_partitions_reserve(const jitsym_function *function);
void jsym_partitions_place(const jitsym_function *function);
void jsym_partitions_announce(void);
void jsym_partitions_settle(void);

#endif
