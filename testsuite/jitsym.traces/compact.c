/* Moves a cache of many functions by SHIFT bytes, over a function that it has dropped.
 * Usage: compact SHIFT */
#include "testsuite/lib/jit.h"
#include "testsuite/lib/jit_list.h"

#include <jitsym/patch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FILLERS = 600, MARGIN = 4 * JIT_PAGE, SIZE = FILLERS * FILLER_SIZE + 2 * JIT_MAX_CODE };
enum { INNER = FILLERS / 2 * FILLER_SIZE, OUTER = SIZE - JIT_MAX_CODE };

static long leaf(long x)
{
    return x;
}

static long run(uint8_t *cache)
{
    return ((jit_function *)(cache + INNER))(1) + ((jit_function *)(cache + OUTER))(2);
}

static size_t count_symfiles(void)
{
    size_t count = 0;

    for (const struct list_entry *entry = list_first(); entry; entry = entry->next)
        count += list_is_described(entry);
    return count;
}

int main(int argc, char **argv)
{
    static uint8_t pristine[SIZE];

    require(argc == 2, "a shift");
    uint8_t *from = jit_map(2 * MARGIN + SIZE) + MARGIN;
    uint8_t *to = from + strtol(argv[1], NULL, 10);
    for (size_t i = 0; i < FILLERS; i++)
        jit_filler(from + i * FILLER_SIZE + (i < FILLERS / 2 ? 0 : JIT_MAX_CODE));
    jit_sample("inner", INNER_LINE, leaf, from + INNER);
    jit_sample("outer", OUTER_LINE, leaf, from + OUTER);
    jit_sample("dropped", 100, leaf, to < from ? from - JIT_MAX_CODE : from + SIZE);
    memcpy(pristine, from, SIZE);
    checkpoint();

    long before = run(from);
    memmove(to, from, SIZE);
    require_ok(jitsym_move_range(from, SIZE, to));
    long after = run(to);
    checkpoint();
    printf("%ld %ld, %s, %s symfiles\n", before, after,
           memcmp(pristine, to, SIZE) == 0 ? "intact" : "damaged",
           count_symfiles() < 30 ? "few" : "many");
    return 0;
}
