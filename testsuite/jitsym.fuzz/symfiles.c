/* Writes small compact symfiles of random functions, as seeds for the reader's fuzzer.
 * Usage: symfiles FOLDER */
#include "testsuite/lib/early_merges.h"
#include "testsuite/unit/support/description.h"
#include "testsuite/unit/support/jit_interface.h"
#include "testsuite/unit/support/require.h"

#include <jitsym/variables.h>
#include <unistd.h>

enum { SEEDS = 24, ENOUGH_TO_MERGE = 17, MORE_THAN_ONE_SCAN = 140, STRIDE = 4096 };

static const uintptr_t base = UINT64_C(0x200000000000);

static void write_and_forget(unsigned seed)
{
    const struct jit_entry *largest = NULL;
    char name[32];

    snprintf(name, sizeof name, "seed-%u", seed);
    FILE *out = fopen(name, "wb");
    REQUIRE(out, "cannot write %s", name);
    for (const struct jit_entry *entry = __jit_debug_descriptor.first; entry; entry = entry->next)
        if (kind_of(entry) == SYMFILE_COMPACT && (!largest || entry->size > largest->size))
            largest = entry;
    REQUIRE(largest && fwrite(largest->symfile, largest->size, 1, out) && !fclose(out) &&
                !jitsym_remove_range(NULL, SIZE_MAX),
            "cannot finish %s", name);
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 2 && chdir(argv[1]) == 0, "the argument must be a folder");
    merge_early();
    REQUIRE(!jitsym_configure("gdb-reader"), "cannot configure");
    for (uint32_t seed = 0; seed < SEEDS; seed++) {
        for (uint32_t i = 0; i < (seed % 8 ? 1 : ENOUGH_TO_MERGE); i++)
            REQUIRE(!commit_function((struct function){base + (uintptr_t)i * STRIDE, STRIDE / 2,
                                                       seed + i, seed % 4 == 3}),
                    "a commit failed");
        write_and_forget(seed);
    }
    /* An output that starts late puts many functions in one symfile. */
    REQUIRE(!jitsym_configure("gdb"), "cannot configure");
    for (uintptr_t i = 0; i < MORE_THAN_ONE_SCAN; i++)
        REQUIRE(!jitsym_add("f", (const void *)(base + i), 1), "a commit failed");
    REQUIRE(!jitsym_configure("gdb-reader"), "cannot configure");
    write_and_forget(SEEDS);

    jitsym_builder *b = jitsym_begin("with statements");
    for (uint32_t i = 0; i < 4; i++) {
        jitsym_line(b, 4 * i, "/a.js", i, 0);
        jitsym_statement(b, 3 * (i / 2), i % 2 ? "/a.js" : "/b.js", i + 1, 0);
    }
    REQUIRE(!jitsym_commit(b, (const void *)base, STRIDE), "a commit failed");
    write_and_forget(SEEDS + 1);
    return 0;
}
