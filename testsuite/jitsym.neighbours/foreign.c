/* Shares the debugger's list with another JIT, whose code lies in a page between two of ours. It
 * has one ELF symfile, and one in a format of its own. */
#include "testsuite/jitsym.neighbours/foreign_jit.h"
#include "testsuite/lib/jit_list.h"

#include <stdio.h>

static bool spans_foreign_code; /* whether one symfile has our functions on both sides */

static long leaf(long x)
{
    return x;
}

/* Whether the list holds just these two, properly linked. */
static bool list_is(const struct list_entry *first, const struct list_entry *second)
{
    return list_first() == first && !first->previous && first->next == second &&
           second->previous == first && !second->next;
}

int main(void)
{
    static const uint8_t own_format[512] = "Another JIT's own format";
    static struct foreign_elf elf;
    struct list_entry elf_entry = {.symfile = (const uint8_t *)&elf, .size = sizeof elf};
    struct list_entry own_entry = {.symfile = own_format, .size = sizeof own_format};
    uint8_t *below = jit_map(3 * JIT_PAGE);
    uint8_t *between = below + JIT_PAGE;
    uint8_t *above = between + JIT_PAGE;

    for (int i = 0; i < WARM_UP_FILLERS; i++)
        jit_filler(below + i * FILLER_SIZE);
    jit_function *inner = jit_sample("inner", INNER_LINE, leaf, between - JIT_MAX_CODE);
    describe_foreign(&elf, between, emit_foreign(between, inner));
    list_add(&elf_entry);
    jit_function *outer = jit_sample("outer", OUTER_LINE, (jit_function *)between, above);
    list_add(&own_entry);
    for (int i = 0; i < WARM_UP_FILLERS; i++)
        jit_filler(above + JIT_MAX_CODE + i * FILLER_SIZE);
    spans_foreign_code = list_find(inner) && list_find(inner) == list_find(outer);
    outer(1);

    require_ok(jitsym_remove_range(NULL, SIZE_MAX));
    checkpoint();
    bool intact = list_is(&own_entry, &elf_entry) && elf_entry.symfile == (const uint8_t *)&elf &&
                  own_entry.symfile == own_format;
    printf("foreign entries %s\n", intact ? "intact" : "damaged");
    list_remove(&elf_entry);
    list_remove(&own_entry);
    return 0;
}
