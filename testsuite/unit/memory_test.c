/* Running out of memory, and giving memory back. */
#include "testsuite/unit/support/allocator.h"
#include "testsuite/unit/support/audit.h"
#include "testsuite/unit/support/fake_debugger.h"
#include "testsuite/unit/support/plain_functions.h"
#include "testsuite/unit/support/random.h"
#include "testsuite/unit/support/require.h"
#include "testsuite/unit/support/workload.h"

#include <string.h>

static struct model model;
static const char *outputs;
static size_t refusals;

static void audit(void)
{
    audit_registry(&model);
    audit_symfiles(&model, outputs);
}

/* Returns whether a call that met a failure was refused. It may also have done without. */
static bool was_refused(jitsym_status status, size_t failures_before)
{
    if (allocator.failures == failures_before) {
        assert_ok(status);
        return false;
    }
    allocator.fail_at = 0;
    if (status)
        assert_int_equal(status, JITSYM_ERROR_NO_MEMORY);
    refusals += status != JITSYM_OK;
    return status != JITSYM_OK;
}

/* Tries again after a refusal, so that every run takes the same course. */
static void change_with(struct change change, bool audit_after_failure)
{
    size_t failures = allocator.failures;
    bool refused = was_refused(watched_change(&model, &change), failures);

    if (audit_after_failure && allocator.failures != failures)
        audit();
    if (refused) {
        assert_true(change.kind == CHANGE_ADD || change.kind == CHANGE_MOVE);
        assert_ok(watched_change(&model, &change));
    }
}

static void configure(const char *list)
{
    size_t failures = allocator.failures;
    unsigned formats = strcmp(list, "off") == 0 ? 0 : 1 + (strchr(list, ',') != NULL);

    if (was_refused(watched_configure(list, formats), failures)) {
        audit();
        assert_ok(watched_configure(list, formats));
    }
    outputs = list;
    if (allocator.failures != failures)
        audit();
}

static void finish_with_nothing_allocated(void)
{
    change_with((struct change){.kind = CHANGE_REMOVE_RANGE, .range_size = SIZE_MAX}, true);
    configure("off");
    assert_int_equal(allocator.live_blocks, 0);
    assert_int_equal(allocator.live_bytes, 0);
}

/* Runs the scenario once for each allocation that it makes, with that one failing; then again with
 * the rest of that call's allocations failing too. */
static void fail_each_allocation(void (*scenario)(const char *), const char *list)
{
    configure("off");
    for (int keep_failing = 0; keep_failing < 2; keep_failing++) {
        for (size_t turn = 1;; turn++) {
            allocator = (struct allocator){.fail_at = turn, .keep_failing = keep_failing};
            scenario(list);
            finish_with_nothing_allocated();
            if (!allocator.failures)
                break;
        }
    }
    assert_true(refusals > 0);
}

static void run_workload(struct workload workload, enum layout layout)
{
    struct change change;

    workload.layout = layout;
    while (workload_next(&workload, &model, &change))
        change_with(change, true);
}

static void churn(const char *list)
{
    configure(list);
    run_workload((struct workload){.population = 24, .churn_steps = 50, .wild_odds = 6},
                 LAYOUT_UPWARD);
}

static void churn_in_readable_code(const char *list)
{
    struct workload workload = {.population = 18, .churn_steps = 40, .wild_odds = 1000};
    static char arena[1 << 18];

    assert_true(workload_arena_size(&workload) <= sizeof arena);
    if (!arena[0])
        memset(arena, 0xcc, sizeof arena);
    workload.arena = arena;
    configure(list);
    run_workload(workload, LAYOUT_DENSE);
}

static void switch_outputs(const char *list)
{
    configure(list);
    for (uint32_t id = 1; id <= 20; id++)
        change_with((struct change){.function = {CODE_BASE + (uintptr_t)id * 64, 60, id, false}},
                    true);
    configure("gdb,gdb-reader");
    configure("off");
    configure("gdb,gdb-reader");
    configure("gdb");
    configure("gdb-reader");
}

/* Outgrows every array of the builder, the stack workspace and the store's page. */
static jitsym_status commit_big_function(void)
{
    static char name[1000] = "f0";

    memset(name + 2, 'x', sizeof name - 3);
    jitsym_builder *b = jitsym_begin(name);
    for (uint32_t i = 300; i--;) {
        jitsym_line(b, i, source_file(i % 40), i + 1, 0);
        jitsym_cfa(b, i, JITSYM_X86_64_RSP, (int32_t)i);
    }
    return jitsym_commit(b, at(0), 300);
}

static void big_record(const char *list)
{
    configure(list);
    size_t failures = allocator.failures;
    if (was_refused(commit_big_function(), failures))
        audit();
    else
        assert_ok(jitsym_remove(at(0)));
}

static void late_listener(const char *list)
{
    jitsym_listener listener = {.struct_size = sizeof listener};
    jitsym_listener_id id;

    configure(list);
    size_t failures = allocator.failures;
    if (was_refused(jitsym_add_listener(&listener, JITSYM_REPLAY, &id), failures))
        assert_int_equal(id, 0);
    else
        assert_ok(jitsym_remove_listener(id));
}

static void each_failure_in_churn(const void *list)
{
    fail_each_allocation(churn, list);
}

static void each_failure_in_readable_code(void)
{
    fail_each_allocation(churn_in_readable_code, "gdb");
}

static void each_failure_in_configure(const void *list)
{
    fail_each_allocation(switch_outputs, list);
}

static void each_failure_in_a_big_record(const void *list)
{
    fail_each_allocation(big_record, list);
}

static void each_failure_in_adding_a_listener(void)
{
    fail_each_allocation(late_listener, "gdb");
}

static void the_first_call_can_be_repeated(void)
{
    struct change change = {.function = {CODE_BASE, 60, 1, false}};

    outputs = "gdb";
    allocator.keep_failing = true;
    for (size_t turn = 1; !model.count; turn++) {
        allocator.fail_at = allocator.calls + turn;
        size_t failures = allocator.failures;
        was_refused(watched_change(&model, &change), failures);
        audit();
    }
    assert_true(refusals > 2);
    finish_with_nothing_allocated();
}

/* Reaches the upper tiers, and splits, which are too far in for failing each allocation in turn. */
static void random_failures_among_thousands(const void *list)
{
    struct workload workload = {LAYOUT_STREAMS, 4000, 5000, .wild_odds = 64};
    struct change change;
    uint64_t random = 0;

    configure(list);
    for (size_t step = 1; workload_next(&workload, &model, &change); step++) {
        allocator.fail_at = allocator.calls + 1 + random_below(&random, 24);
        allocator.keep_failing = one_in(&random, 2);
        change_with(change, false);
        if (step % 4000 == 0)
            audit();
    }
    assert_true(refusals > 100);
    finish_with_nothing_allocated();
}

static void grow(struct workload *workload)
{
    struct change change;

    while (model.count < workload->population && workload_next(workload, &model, &change))
        change_with(change, false);
}

static void remove_at_random_down_to(size_t count)
{
    uint64_t random = count;

    while (model.count > count) {
        uintptr_t start = model.functions[random_below(&random, model.count)].start;
        struct change change = {.kind = model.count % 16 ? CHANGE_REMOVE : CHANGE_REMOVE_RANGE,
                                .from = start,
                                .range_size = 300};
        assert_ok(watched_change(&model, &change));
    }
}

static void removal_needs_no_memory(const void *list)
{
    configure(list);
    grow(&(struct workload){LAYOUT_UPWARD, 1500, .wild_odds = 64});
    allocator.fail_at = 1;
    allocator.keep_failing = true;
    remove_at_random_down_to(200);
    audit();
    remove_at_random_down_to(0);
    assert_true(allocator.failures > 0);
    finish_with_nothing_allocated();
}

/* What the model's functions take when they are registered afresh. */
static size_t bytes_without_history(void)
{
    struct model live = model;

    model = (struct model){0};
    for (size_t i = 0; i < live.count; i++)
        model_apply(&model, &(struct change){.function = live.functions[i]});
    change_with((struct change){.kind = CHANGE_REMOVE_RANGE, .range_size = SIZE_MAX}, false);
    for (size_t i = 0; i < live.count; i++)
        change_with((struct change){.function = live.functions[i]}, false);
    model_free(&live);
    return allocator.live_bytes;
}

static void memory_follows_the_live_functions_in_churn(const void *list)
{
    struct workload workload = {LAYOUT_UPWARD, 500, 20000, .wild_odds = 64};
    struct change change;

    configure(list);
    while (workload_next(&workload, &model, &change) && workload.phase != PHASE_SHRINK)
        change_with(change, false);
    size_t bytes = allocator.live_bytes;
    assert_in_range(bytes, 1, 3 * bytes_without_history());
}

static void memory_follows_the_live_functions_after_a_peak(const void *list)
{
    configure(list);
    grow(&(struct workload){LAYOUT_UPWARD, 10000, .wild_odds = 64});
    remove_at_random_down_to(300);
    size_t bytes = allocator.live_bytes;
    assert_in_range(bytes, 1, 3 * bytes_without_history());
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FOR_BOTH_FORMATS(each_failure_in_churn),
        ISOLATED(each_failure_in_readable_code),
        FOR_BOTH_FORMATS(each_failure_in_configure),
        FOR_BOTH_FORMATS(each_failure_in_a_big_record),
        ISOLATED(each_failure_in_adding_a_listener),
        ISOLATED(the_first_call_can_be_repeated),
        FOR_BOTH_FORMATS(random_failures_among_thousands),
        FOR_BOTH_FORMATS(removal_needs_no_memory),
        FOR_BOTH_FORMATS(memory_follows_the_live_functions_in_churn),
        FOR_BOTH_FORMATS(memory_follows_the_live_functions_after_a_peak),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
