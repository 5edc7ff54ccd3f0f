/* Memory that lives as long as the program being run. */
#ifndef TINY_POOL_H
#define TINY_POOL_H

#include <stddef.h>

/* Returns zeroed memory. Exits if there is none. */
void *pool_allocate(size_t size);

char *pool_copy_string(const char *text, size_t length);

void pool_free_all(void);

#endif
