/* The live functions by address: a B+ tree whose leaves hold the records. Needs the library's lock.
 * Callers keep the functions disjoint. */
#ifndef JSYM_STORE_H
#define JSYM_STORE_H

#include "registrar/core/function.h"

/* A longer record must be in a block from jsym_malloc, which the store points to but never frees.
 */
enum { JSYM_MAX_INLINE_RECORD = 512 };

size_t jsym_store_count(void);

/* Gets the memory for one insertion, which removals in between do not take away. */
bool jsym_store_reserve(void);

void jsym_store_insert(const jitsym_function *function);

/* `start` must be that of a stored function. */
void jsym_store_remove(uintptr_t start);

/* Frees what only an insertion would need, if the store is empty. */
void jsym_store_trim(void);

/* Finds the lowest function with a byte in [start, end). */
bool jsym_store_first(uintptr_t start, uintptr_t end, jitsym_function *function);

/* The same for the lowest `most`. Returns how many it found. */
size_t jsym_store_read(uintptr_t start, uintptr_t end, jitsym_function *functions, size_t most);

void jsym_store_for_each(uintptr_t start, uintptr_t end, jitsym_function_visitor *visit,
                         void *context);

#endif
