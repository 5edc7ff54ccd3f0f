/* What goes in comes back: through libdwarf, the compact decoder and the listeners' accessors. */
#include "testsuite/unit/support/audit.h"
#include "testsuite/unit/support/decoded.h"
#include "testsuite/unit/support/isolated.h"
#include "testsuite/unit/support/jit_interface.h"
#include "testsuite/unit/support/random.h"

#include <unistd.h>

static const uintptr_t base = UINT64_C(0x200000000000);

static void apply(struct model *model, struct change change)
{
    assert_int_equal(perform_change(&change), JITSYM_OK);
    model_apply(model, &change);
}

static void add(struct model *model, uintptr_t start, uint32_t size, uint32_t id)
{
    apply(model, (struct change){.kind = CHANGE_ADD, .function = {start, size, id, true}});
}

static void remove_at(struct model *model, uintptr_t start)
{
    apply(model, (struct change){.kind = CHANGE_REMOVE, .from = start});
}

static uint32_t pick_size(uint64_t *random)
{
    uint32_t size = (uint32_t)random_magnitude(random, 32);
    return size ? size : JITSYM_MAX_CODE_SIZE;
}

static void fill(struct model *model, uint32_t count)
{
    uint64_t random = count;
    uintptr_t start = base;

    for (uint32_t id = 1; id <= count; id++) {
        uint32_t size = pick_size(&random);
        add(model, start, size, id);
        start += size + random_magnitude(&random, 6);
    }
}

static void audit(const struct model *model, const char *outputs)
{
    audit_registry(model);
    audit_symfiles(model, outputs);
}

static void functions_alone(const void *outputs)
{
    struct model model = {0};
    uint64_t random = 1;

    assert_int_equal(jitsym_configure(outputs), JITSYM_OK);
    for (uint32_t id = 1; id <= 1500; id++) {
        add(&model, base, pick_size(&random), id);
        audit(&model, outputs);
    }
    model_free(&model);
}

static void functions_merged(const void *outputs)
{
    struct model model = {0};

    assert_int_equal(jitsym_configure(outputs), JITSYM_OK);
    fill(&model, 3000);
    assert_in_range(count_symfiles(SYMFILE_DWARF) + count_symfiles(SYMFILE_COMPACT), 1, 64);
    audit(&model, outputs);
    model_free(&model);
}

/* The files and shapes of the old functions go too, so their ids come back with new meanings. */
static void functions_erased_and_appended(const void *outputs)
{
    struct model model = {0};
    uint64_t random = 2;

    assert_int_equal(jitsym_configure(outputs), JITSYM_OK);
    fill(&model, 100);
    for (uint32_t id = 101; id <= 900; id++) {
        struct function old = model.functions[random_below(&random, model.count)];
        if (id % 2)
            remove_at(&model, old.start);
        if (id % 50 == 1)
            audit(&model, outputs);
        add(&model, old.start, old.size, id);
    }
    audit(&model, outputs);
    model_free(&model);
}

static void functions_at_the_ends_of_memory(const void *outputs)
{
    struct model model = {0};

    assert_int_equal(jitsym_configure(outputs), JITSYM_OK);
    for (uint32_t i = 0; i < 40; i++) {
        add(&model, 1 + i * 100, 100, 3 * i + 1);
        add(&model, UINTPTR_MAX - (uintptr_t)(i + 1) * 100, 100, 3 * i + 2);
        add(&model, (uintptr_t)INTPTR_MAX - 2050 + (uintptr_t)i * 100, 100, 3 * i + 3);
    }
    audit(&model, outputs);
    for (uintptr_t i = 1; i < 40; i += 4) {
        remove_at(&model, 1 + i * 100);
        remove_at(&model, UINTPTR_MAX - (i + 1) * 100);
    }
    audit(&model, outputs);
    model_free(&model);
}

static void check_folder(void *context, const struct decoded *function)
{
    ++*(int *)context;
    assert_int_equal(function->place_count, 1);
    assert_string_equal(function->places[0].file, function->name);
}

/* Each function is named after the whole path that it must come back with. */
static void relative_paths_keep_their_folder(const void *outputs)
{
    static const char *const cases[][3] = {{"/usr", "a.js", "/usr/a.js"},
                                           {"/dev", "b.js", "/dev/b.js"},
                                           {"/dev", "/c.js", "/c.js"},
                                           {"/dev", "a.js", "/usr/a.js"}};
    enum { COUNT = 40 };
    int met = 0;

    assert_int_equal(jitsym_configure(outputs), JITSYM_OK);
    for (uintptr_t i = 0; i < COUNT; i++) {
        assert_int_equal(chdir(cases[i % 4][0]), 0);
        jitsym_builder *b = jitsym_begin(cases[i % 4][2]);
        jitsym_line(b, 0, cases[i % 4][1], 1, 0);
        assert_int_equal(jitsym_commit(b, (const void *)(base + i * 16), 16), JITSYM_OK);
    }
    for (const struct jit_entry *entry = __jit_debug_descriptor.first; entry; entry = entry->next) {
        if (kind_of(entry) == SYMFILE_DWARF)
            decode_with_libdwarf(entry->symfile, check_folder, &met);
        else if (kind_of(entry) == SYMFILE_COMPACT)
            decode_compact(entry->symfile, entry->size, check_folder, &met);
    }
    assert_int_equal(met, COUNT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FOR_BOTH_FORMATS(functions_alone),
        FOR_BOTH_FORMATS(functions_merged),
        FOR_BOTH_FORMATS(functions_erased_and_appended),
        FOR_BOTH_FORMATS(functions_at_the_ends_of_memory),
        FOR_BOTH_FORMATS(relative_paths_keep_their_folder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
