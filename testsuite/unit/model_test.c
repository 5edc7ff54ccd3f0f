/* Seeded changes against a model. The fake debugger checks every call, and audits check the bytes.
 */
#include "testsuite/unit/support/audit.h"
#include "testsuite/unit/support/fake_debugger.h"
#include "testsuite/unit/support/isolated.h"
#include "testsuite/unit/support/jit_interface.h"
#include "testsuite/unit/support/plain_functions.h"
#include "testsuite/unit/support/workload.h"

#include <sys/mman.h>

static const char *outputs;
static size_t most_symfiles;

static size_t root_of(size_t number)
{
    size_t root = 0;
    while (root * root < number)
        root++;
    return root;
}

static void start(const char *chosen)
{
    outputs = chosen;
    assert_int_equal(watched_configure(outputs, 1), JITSYM_OK);
}

static size_t symfile_count(void)
{
    return debugger_counts.symfiles / (strcmp(outputs, "gdb") == 0 ? 1 : 2);
}

/* Audits at each change of phase too. */
static void run(struct workload workload, size_t steps_per_audit)
{
    struct model model = {0};
    struct change change;
    unsigned phase = PHASE_GROW;

    for (size_t step = 1; workload_next(&workload, &model, &change); step++) {
        if (workload.phase != phase || step % steps_per_audit == 0) {
            audit_registry(&model);
            audit_symfiles(&model, outputs);
        }
        phase = workload.phase;
        assert_int_equal(watched_change(&model, &change), JITSYM_OK);
        if (symfile_count() > most_symfiles)
            most_symfiles = symfile_count();
    }
    assert_null(__jit_debug_descriptor.first);
    assert_in_range(most_symfiles, 1, 32 + 4 * root_of(workload.population));
    most_symfiles = 0;
    model_free(&model);
}

static struct workload plan(enum layout layout, size_t population, size_t churn_steps)
{
    static uint64_t seed;

    return (struct workload){.layout = layout,
                             .population = population,
                             .churn_steps = churn_steps,
                             .random = ++seed << 32,
                             .wild_odds = population < 1000 ? 8 : 64};
}

static void a_few_functions(const void *chosen)
{
    start(chosen);
    for (enum layout layout = LAYOUT_DENSE; layout <= LAYOUT_STREAMS; layout++) {
        run(plan(layout, 3, 150), 1);
        run(plan(layout, 40, 600), 40);
    }
}

static void thousands_of_functions(const void *chosen)
{
    start(chosen);
    for (enum layout layout = LAYOUT_DENSE; layout <= LAYOUT_STREAMS; layout++)
        run(plan(layout, 1500, 2500), SIZE_MAX);
}

static void tens_of_thousands_in_order(const void *chosen)
{
    start(chosen);
    run(plan(strcmp(chosen, "gdb") == 0 ? LAYOUT_UPWARD : LAYOUT_DOWNWARD, 36000, 3000), SIZE_MAX);
}

static void tens_of_thousands_scattered(void)
{
    start("gdb-reader");
    run(plan(LAYOUT_DENSE, 20000, 3000), SIZE_MAX);
}

/* Overwriting or moving code that can be read, and has traps in it, brings in a placeholder
 * symfile. */
static void readable_code(const void *chosen)
{
    start(chosen);
    for (int fill = 0; fill <= 0xcc; fill += 0xcc) {
        struct workload workload = plan(fill ? LAYOUT_DENSE : LAYOUT_UPWARD, 200, 2000);
        size_t size = workload_arena_size(&workload);
        workload.arena =
            mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        assert_ptr_not_equal(workload.arena, MAP_FAILED);
        memset(workload.arena, fill, size);
        run(workload, 500);
        munmap(workload.arena, size);
    }
}

static void grow(struct model *model, struct workload workload)
{
    struct change change;

    while (workload_next(&workload, model, &change) && workload.phase == PHASE_GROW)
        assert_int_equal(watched_change(model, &change), JITSYM_OK);
}

static void a_range_removal_is_a_few_events(const void *chosen)
{
    struct model model = {0};

    start(chosen);
    grow(&model, plan(LAYOUT_UPWARD, 5000, 0));
    struct change change = {.kind = CHANGE_REMOVE_RANGE, .from = model.functions[300].start};
    change.range_size = model.functions[4300].start - change.from;
    size_t before = debugger_counts.events;
    assert_int_equal(watched_change(&model, &change), JITSYM_OK);
    assert_int_equal(model.count, 1000);
    assert_in_range(debugger_counts.events - before, 1, 48);
    audit_symfiles(&model, outputs);

    change = (struct change){.kind = CHANGE_REMOVE_RANGE, .range_size = SIZE_MAX};
    assert_int_equal(watched_change(&model, &change), JITSYM_OK);
    assert_null(__jit_debug_descriptor.first);
    model_free(&model);
}

/* Once alone, and once for each tier. */
static void code_in_order_is_read_a_few_times(const void *chosen)
{
    enum { COUNT = 20000 };
    struct model model = {0};

    start(chosen);
    grow(&model, plan(LAYOUT_STREAMS, COUNT, 0));
    assert_in_range(debugger_counts.functions_read, COUNT, 6 * COUNT);
    assert_in_range(symfile_count(), 1, STREAM_COUNT * 80);
    model_free(&model);
}

static void add_at(struct model *model, uintptr_t start)
{
    struct change change = {.function = {.start = start, .size = 48, .id = model->count}};
    assert_int_equal(watched_change(model, &change), JITSYM_OK);
}

static void code_merges_between_throwaway_functions(const void *chosen)
{
    struct model model = {0};

    start(chosen);
    for (uintptr_t i = 0; i < 2000; i++) {
        add_at(&model, CODE_BASE + 64 * i);
        add_at(&model, CODE_BASE + 64 * (i + 1));
        struct change change = {.kind = CHANGE_REMOVE, .from = CODE_BASE + 64 * (i + 1)};
        assert_int_equal(watched_change(&model, &change), JITSYM_OK);
    }
    assert_in_range(symfile_count(), 1, 80);
    model_free(&model);
}

static void code_merges_at_both_ends_of_an_arena(const void *chosen)
{
    struct model model = {0};

    start(chosen);
    for (uintptr_t i = 0; i < 2000; i++) {
        add_at(&model, CODE_BASE + 64 * i);
        add_at(&model, CODE_BASE + (1 << 30) - 64 * i);
    }
    assert_in_range(symfile_count(), 1, 160);
    model_free(&model);
}

static void outputs_switch_in_mid_work(void)
{
    static const char *const lists[] = {"gdb", "gdb-reader", "gdb,gdb-reader", "gdb-reader"};
    struct workload workload = plan(LAYOUT_STREAMS, 300, 1500);
    struct model model = {0};
    struct change change;

    for (size_t step = 0; workload_next(&workload, &model, &change); step++) {
        const char *list = lists[step / 150 % 4];
        if (step % 150 == 0)
            assert_int_equal(watched_configure(list, strchr(list, ',') ? 2 : 1), JITSYM_OK);
        assert_int_equal(watched_change(&model, &change), JITSYM_OK);
        if (step % 150 == 0)
            audit_symfiles(&model, list);
    }
    assert_null(__jit_debug_descriptor.first);
    model_free(&model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FOR_BOTH_FORMATS(a_few_functions),
        FOR_BOTH_FORMATS(thousands_of_functions),
        FOR_BOTH_FORMATS(tens_of_thousands_in_order),
        ISOLATED(tens_of_thousands_scattered),
        FOR_BOTH_FORMATS(readable_code),
        FOR_BOTH_FORMATS(a_range_removal_is_a_few_events),
        FOR_BOTH_FORMATS(code_in_order_is_read_a_few_times),
        FOR_BOTH_FORMATS(code_merges_between_throwaway_functions),
        FOR_BOTH_FORMATS(code_merges_at_both_ends_of_an_arena),
        ISOLATED(outputs_switch_in_mid_work),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
