/* Registers spoilt copies of a compact symfile, one at a time, and runs the code under each.
 * Usage: damaged intact|flip|truncate|newer ROUNDS */
#include "format/compact.h"
#include "testsuite/lib/jit.h"
#include "testsuite/lib/jit_list.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAGIC_START = sizeof(Elf64_Ehdr),
    HEADER_END = MAGIC_START + sizeof(struct jsym_symfile_header),
    MAGIC_END = MAGIC_START + sizeof JSYM_MAGIC_COMPACT - 1,
    FLIPS_PER_ROUND = 4
};

static jit_function *outer_code;

static long leaf(long x)
{
    return x;
}

/* Seeded, and the same with every libc. */
static size_t random_below(size_t limit)
{
    static uint64_t state = 1;

    state = state * 6364136223846793005u + 1442695040888963407u;
    return (state >> 33) % limit;
}

/* The magic is spared: without it the bytes are not the reader's to judge. Returns the new size. */
static size_t spoil(const char *how, uint8_t *bytes, size_t size)
{
    if (strcmp(how, "truncate") == 0)
        return HEADER_END + random_below(size - HEADER_END);
    if (strcmp(how, "newer") == 0)
        ((struct jsym_symfile_header *)(bytes + MAGIC_START))->version++;
    for (int i = 0; strcmp(how, "flip") == 0 && i < FLIPS_PER_ROUND; i++) {
        size_t at = random_below(size);
        if (at < MAGIC_START || at >= MAGIC_END)
            bytes[at] ^= (uint8_t)(1 + random_below(255));
    }
    return size;
}

int main(int argc, char **argv)
{
    require(argc == 3, "two arguments");
    jit_function *inner = jit_sample("inner", INNER_LINE, leaf, NULL);
    outer_code = jit_sample("outer", OUTER_LINE, inner, NULL);
    jit_fillers(WARM_UP_FILLERS);

    const struct list_entry *original = list_find(outer_code);
    size_t size = original->size;
    uint8_t *pristine = malloc(2 * size);
    require(pristine, "malloc");
    uint8_t *copy = pristine + size;
    memcpy(pristine, original->symfile, size);
    require_ok(jitsym_remove_range(NULL, SIZE_MAX));

    for (long round = strtol(argv[2], NULL, 10); round > 0; round--) {
        struct list_entry entry = {.symfile = memcpy(copy, pristine, size)};
        entry.size = spoil(argv[1], copy, size);
        list_add(&entry);
        outer_code(1);
        list_remove(&entry);
    }
    free(pristine);
    puts("done");
    return 0;
}
