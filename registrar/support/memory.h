/* The heap: malloc's, or the JIT's own. None of this needs the library's lock. */
#ifndef JSYM_MEMORY_H
#define JSYM_MEMORY_H

#include <jitsym/embed.h>
#include <stdbool.h>

/* Returns false if an allocator has been chosen or used before. */
bool jsym_choose_allocator(const jitsym_allocator *allocator);

/* The JIT's, or NULL. */
const jitsym_allocator *jsym_chosen_allocator(void);

void *jsym_malloc(size_t size) __attribute__((malloc, alloc_size(1)));
void *jsym_calloc(size_t count, size_t size) __attribute__((malloc, alloc_size(1, 2)));
void *jsym_realloc(void *block, size_t size) __attribute__((alloc_size(2)));
void jsym_free(void *block);

#endif
