#include "code_arena.h"

#include "source.h"

#include <errno.h>
#include <jitsym.h>
#include <string.h>
#include <sys/mman.h>

struct code_arena code_arena_create(size_t capacity)
{
    /* Writable and executable at once, for brevity. A hardened JIT would map the memory twice, and
     * give jitsym the executable address. */
    uint8_t *start = mmap(NULL, capacity, PROT_READ | PROT_WRITE | PROT_EXEC,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED)
        fail("cannot map memory for code: %s", strerror(errno));
    return (struct code_arena){.start = start, .next = start, .capacity = capacity};
}

void code_arena_append(struct code_arena *arena, const void *bytes, size_t size)
{
    if (size > arena->capacity - (size_t)(arena->next - arena->start))
        fail("the program needs more than %zu bytes of code", arena->capacity);
    memcpy(arena->next, bytes, size);
    arena->next += size;
}

void code_arena_destroy(struct code_arena *arena)
{
    /* First, because a debugger takes its breakpoints out of the code during this call. */
    jitsym_remove_range(arena->start, arena->capacity);
    munmap(arena->start, arena->capacity);
}
