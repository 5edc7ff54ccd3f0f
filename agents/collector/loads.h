/* Where each method's code is, since an unload gives only an id. Any thread may call these. */
#ifndef JSYM_COLLECTOR_LOADS_H
#define JSYM_COLLECTOR_LOADS_H

#include <stdbool.h>
#include <stdint.h>

/* Forgets the loads that this one overlaps. Returns whether the method has code elsewhere too. */
bool note_load(uint32_t id, const void *code, uint32_t size);

/* Forgets one of the method's loads and returns its code, or returns NULL. */
const void *take_load(uint32_t id);

#endif
