/* An ordered map from addresses to retirable things, which readers search without a lock. */
#ifndef JSYM_INDEX_H
#define JSYM_INDEX_H

#include "registrar/lookup/readers.h"

#include <stdbool.h>

/* The value with the highest key at or below `address`, or NULL. Call it within a reading. */
const struct jsym_garbage *jsym_index_floor(uintptr_t address);

/* The rest need the library's lock. */

/* Gets the memory for one insertion, which removals in between do not take away. */
bool jsym_index_reserve(void);

/* The key must be new. */
void jsym_index_insert(uintptr_t key, struct jsym_garbage *value);

/* Retires the key's value. The key must be present. Needs no memory. */
void jsym_index_remove(uintptr_t key);

/* Retires every value. */
void jsym_index_clear(void);

/* Ends a change: frees what has been retired, and what removals have left mostly empty. */
void jsym_index_settle(void);

#endif
