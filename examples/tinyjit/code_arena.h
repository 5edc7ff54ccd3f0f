/* One mapping that holds all machine code, packed end to end. */
#ifndef TINY_CODE_ARENA_H
#define TINY_CODE_ARENA_H

#include <stddef.h>
#include <stdint.h>

struct code_arena {
    uint8_t *start;
    uint8_t *next; /* the first unused byte */
    size_t capacity;
};

/* Pages cost nothing until they are written. */
struct code_arena code_arena_create(size_t capacity);

void code_arena_append(struct code_arena *arena, const void *bytes, size_t size);

/* Also tells jitsym that the code is gone. */
void code_arena_destroy(struct code_arena *arena);

#endif
