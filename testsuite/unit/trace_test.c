/* <jitsym/patch.h>, <jitsym/trace.h> and computed locations, with no debugger. */
#include "testsuite/unit/support/allocator.h"
#include "testsuite/unit/support/audit.h"
#include "testsuite/unit/support/jit_interface.h"
#include "testsuite/unit/support/plain_functions.h"
#include "testsuite/unit/support/random.h"

#include <jitsym/patch.h>
#include <jitsym/pieces.h>
#include <jitsym/trace.h>
#include <jitsym/variables.h>
#include <sys/resource.h>

enum { SLOT = 64 };

static struct model model;

static void fill(uint32_t count)
{
    static uint32_t last_id;

    for (uintptr_t i = 0; i < count; i++) {
        struct change change = {.function = {CODE_BASE + SLOT * i, 40, ++last_id, false}};
        if (model_overlaps(&model, change.function.start, SLOT).first <
            model_overlaps(&model, change.function.start, SLOT).end)
            continue;
        assert_ok(perform_change(&change));
        model_apply(&model, &change);
    }
}

static void move_in_model(struct stretch moving, uintptr_t from, size_t size, uintptr_t to)
{
    size_t count = moving.end - moving.first;
    struct function moved[count];

    memcpy(moved, model.functions + moving.first, sizeof moved);
    model_apply(&model, &(struct change){CHANGE_REMOVE_RANGE, .from = from, .range_size = size});
    model_apply(&model, &(struct change){CHANGE_REMOVE_RANGE, .from = to, .range_size = size});
    for (size_t i = 0; i < count; i++) {
        moved[i].start += to - from;
        model_apply(&model, &(struct change){.function = moved[i]});
    }
}

static void ranges_move_at_random(const void *outputs)
{
    uint64_t random = 1;

    assert_ok(jitsym_configure(outputs));
    for (int round = 0; round < 60; round++) {
        fill(round < 20 ? 40 : 1500);
        struct stretch moving = {random_below(&random, model.count), 0};
        moving.end = moving.first + 1 + random_below(&random, model.count - moving.first);
        uintptr_t from = model.functions[moving.first].start;
        size_t size = model.functions[moving.end - 1].start + 40 - from;
        size_t reach = one_in(&random, 2) ? 100 : 2 * size;
        uintptr_t to = from + random_below(&random, 2 * reach) - reach;
        assert_ok(jitsym_move_range((void *)from, size, (void *)to));
        move_in_model(moving, from, size, to);
        audit_registry(&model);
        audit_symfiles(&model, outputs);
        if (model.count > 3000) {
            assert_ok(jitsym_remove_range(NULL, SIZE_MAX));
            model.count = 0;
        }
    }
}

static void bad_ranges_change_nothing(void)
{
    fill(4);
    assert_int_equal(jitsym_move_range(NULL, 1, at(0)), JITSYM_ERROR_NULL_ADDRESS);
    assert_int_equal(jitsym_move_range(at(0), 0, at(1)), JITSYM_OK);
    assert_int_equal(jitsym_move_range(at(0), SLOT, (void *)-2), JITSYM_ERROR_RANGE_WRAPS);
    assert_int_equal(jitsym_move_range(at(1), SLOT, at(999)), JITSYM_ERROR_INVALID_ARGUMENT);
    assert_int_equal(jitsym_move_range(at(0), SLOT + 1, at(999)), JITSYM_ERROR_INVALID_ARGUMENT);
    assert_ok(jitsym_move_range(at(0), SLOT, at(0)));
    assert_ok(jitsym_move_range(at(5000), SLOT, at(6000)));
    audit_symfiles(&model, "gdb");
}

static void add_to_model(void *context, const jitsym_function *function)
{
    (void)context;
    model_apply(&model,
                &(struct change){.function = {(uintptr_t)jitsym_function_code(function), 40,
                                              id_in_name(jitsym_function_name(function)), false}});
}

static void symfiles_agree_whichever_allocation_fails(void)
{
    assert_ok(jitsym_configure("gdb,gdb-reader"));
    for (size_t nth = 1; nth == allocator.failures + 1; nth++) {
        fill(32); /* more than the spare symfiles */
        allocator.fail_at = allocator.calls + nth;
        jitsym_status status = jitsym_move_range(at(2 * SLOT), 28 * SLOT, at(SLOT + 8));
        allocator.fail_at = 0;
        assert_true(status == JITSYM_OK || status == JITSYM_ERROR_NO_MEMORY);
        model.count = 0;
        assert_ok(jitsym_for_each(NULL, SIZE_MAX, add_to_model, NULL));
        assert_true(status || model.count == 31);
        audit_symfiles(&model, "gdb,gdb-reader");
        assert_ok(jitsym_remove_range(NULL, SIZE_MAX));
        model.count = 0;
    }
    assert_true(allocator.failures > 10);
    assert_ok(jitsym_configure("off"));
    assert_int_equal(allocator.live_blocks, 0);
}

/* It takes about a second, and minutes if each function walks the retired symfiles. */
static void a_symfile_for_each_function_is_not_too_slow(void)
{
    enum { COUNT = 40000, CPU_SECONDS = 30 };

    assert_int_equal(setrlimit(RLIMIT_CPU, &(struct rlimit){CPU_SECONDS, CPU_SECONDS}), 0);
    assert_ok(jitsym_configure("lldb"));
    for (uintptr_t i = 0; i < COUNT; i++)
        assert_ok(jitsym_add("f", at(SLOT * i), 40));
    assert_ok(jitsym_move_range(at(0), (size_t)SLOT * COUNT, at(SLOT)));
    assert_int_equal(count_symfiles(SYMFILE_DWARF), COUNT);
    assert_ok(jitsym_remove_range(NULL, SIZE_MAX));
}

static void pieces_move_or_go_together(void)
{
    const jitsym_piece pieces[] = {{at(0), 16}, {at(100), 16}, {at(1000), 16}};

    assert_ok(jitsym_commit_pieces(jitsym_begin("f"), pieces, 3));
    assert_ok(jitsym_move_range(at(0), 200, at(100)));
    assert_int_equal(count_functions(), 3);
    assert_ok(jitsym_move_range(at(100), 200, at(990)));
    assert_int_equal(count_functions(), 0);
    assert_null(__jit_debug_descriptor.first);
}

static void a_bracket_checks_its_range(void)
{
    jitsym_end_patch();
    assert_int_equal(jitsym_begin_patch(NULL, 1), JITSYM_ERROR_NULL_ADDRESS);
    jitsym_end_patch();
    assert_ok(jitsym_begin_patch(at(0), 5));
    jitsym_end_patch();
    assert_int_equal(allocator.calls, 0);
}

static void as_at_needs_a_function_with_rules(void)
{
    assert_ok(jitsym_add("plain", at(0), SLOT));
    for (uintptr_t i = 0; i < 2; i++) {
        jitsym_builder *b = jitsym_begin("trace");
        jitsym_as_at(b, 0, at(i * SLOT));
        assert_int_equal(jitsym_commit(b, at(999), 1),
                         i ? JITSYM_ERROR_NOT_GENERATED_CODE : JITSYM_ERROR_NO_CALLER);
    }
}

static jitsym_status commit_value(const jitsym_operation *operations, size_t count, uint32_t size)
{
    jitsym_types *types = jitsym_types_create();
    jitsym_builder *b = jitsym_begin("f");

    jitsym_computed_value(b, 0, jitsym_local(b, 0, "v", jitsym_signed_type(types, "t", size)),
                          operations, count);
    jitsym_types_release(types);
    return jitsym_commit(b, at(0), SLOT);
}

static void bad_expressions(void)
{
    static const jitsym_operation bad[] = {{JITSYM_OP_CONSTANT, 0},
                                           {JITSYM_OP_ADD, 0},
                                           {JITSYM_OP_LOAD, 0},
                                           {JITSYM_OP_LOAD, 3},
                                           {JITSYM_OP_LOAD, 16},
                                           {0, 0},
                                           {99, 0}};
    jitsym_operation program[JITSYM_MAX_OPERATIONS + 1] = {{JITSYM_OP_CONSTANT, 0}};

    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++) {
        program[1] = bad[i];
        assert_int_equal(commit_value(program, 2, 8), JITSYM_ERROR_BAD_EXPRESSION);
    }
    assert_int_equal(commit_value(NULL, 1, 8), JITSYM_ERROR_BAD_EXPRESSION);
    assert_int_equal(commit_value(program, 0, 8), JITSYM_ERROR_BAD_EXPRESSION);
    assert_int_equal(commit_value(&(jitsym_operation){JITSYM_OP_REGISTER, -1}, 1, 8),
                     JITSYM_ERROR_BAD_EXPRESSION);
    assert_int_equal(commit_value(&(jitsym_operation){JITSYM_OP_CFA, INT64_MAX}, 1, 8),
                     JITSYM_ERROR_BAD_EXPRESSION);
    assert_int_equal(commit_value(program, 1, 16), JITSYM_ERROR_BAD_TYPE);
    for (size_t i = 1; i <= JITSYM_MAX_OPERATIONS; i++)
        program[i] = (jitsym_operation){JITSYM_OP_LOAD, 8};
    assert_ok(commit_value(program, JITSYM_MAX_OPERATIONS, 8));
    assert_int_equal(commit_value(program, JITSYM_MAX_OPERATIONS + 1, 8),
                     JITSYM_ERROR_OUT_OF_RANGE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FOR_BOTH_FORMATS(ranges_move_at_random),
        ISOLATED(bad_ranges_change_nothing),
        ISOLATED(symfiles_agree_whichever_allocation_fails),
        ISOLATED(a_symfile_for_each_function_is_not_too_slow),
        ISOLATED(pieces_move_or_go_together),
        ISOLATED(a_bracket_checks_its_range),
        ISOLATED(as_at_needs_a_function_with_rules),
        ISOLATED(bad_expressions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
