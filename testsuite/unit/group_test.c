/* Groups: all or nothing, and their lifetime. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <jitsym/group.h>
#include <jitsym/stats.h>
#include <jitsym/variables.h>

enum { COUNT = 40, SIZE = 16 };

static char code[4 * COUNT][SIZE];
static jitsym_group_member members[COUNT];
static int endings;

static void count_ending(void *context)
{
    (void)context;
    endings++;
}

static jitsym_group new_group(unsigned flags)
{
    static const char object[] = "no debugger is here to read this";

    for (size_t i = 0; i < COUNT; i++)
        members[i] = (jitsym_group_member){jitsym_begin("member"), code[2 * i], SIZE};
    endings = 0;
    return (jitsym_group){sizeof(jitsym_group), members, COUNT,        object,
                          sizeof object,        flags,   count_ending, NULL};
}

static jitsym_stats stats(void)
{
    jitsym_stats result = {.struct_size = sizeof result};

    jitsym_get_stats(&result);
    return result;
}

static void bad_input_changes_nothing(void **state)
{
    uint64_t before = stats().total_functions;
    jitsym_group group = new_group(0);

    (void)state;
    jitsym_line(members[COUNT - 1].builder, SIZE + 1, "file", 1, 0);
    assert_int_equal(jitsym_commit_group(&group, NULL), JITSYM_ERROR_OFFSET_PAST_END);
    group = new_group(0);
    members[3].size = 2 * SIZE + 1;
    assert_int_equal(jitsym_commit_group(&group, NULL), JITSYM_ERROR_MEMBERS_OVERLAP);
    assert_int_equal(stats().total_functions, before);
    assert_int_equal(endings, 0);
}

static jitsym_status refuse_the_last(void *context, const jitsym_function *function)
{
    (void)context;
    return jitsym_function_code(function) == members[COUNT - 1].code ? JITSYM_ERROR_NO_MEMORY
                                                                     : JITSYM_OK;
}

static void a_refusal_rolls_back(void **state)
{
    jitsym_listener listener = {.struct_size = sizeof listener, .reserve = refuse_the_last};
    jitsym_group group = new_group(JITSYM_SHOW_OBJECT);
    jitsym_listener_id id;

    (void)state;
    jitsym_add_listener(&listener, 0, &id);
    assert_int_equal(jitsym_commit_group(&group, NULL), JITSYM_ERROR_NO_MEMORY);
    jitsym_remove_listener(id);
    assert_int_equal(stats().live_functions + stats().live_object_bytes + endings, 0);
}

static void members_may_change_one_by_one(void **state)
{
    (void)state;
    for (int change = 0; change < 4; change++) {
        jitsym_group group = new_group(JITSYM_SHOW_OBJECT);
        jitsym_group_id id;

        for (size_t i = 0; i < COUNT; i++) /* between the members, and under the first */
            assert_int_equal(jitsym_add("other", code[i ? 2 * i + 1 : 0], SIZE), JITSYM_OK);
        assert_int_equal(jitsym_commit_group(&group, &id), JITSYM_OK);
        assert_int_equal(change == 0   ? jitsym_remove(code[2])
                         : change == 1 ? jitsym_move(code[2], code[3L * COUNT])
                         : change == 2 ? jitsym_add("over", code[2], SIZE)
                                       : jitsym_remove_range(code[2], 1),
                         JITSYM_OK);
        assert_int_equal(jitsym_group_at(code[2]), 0);
        assert_int_equal(jitsym_group_at(code[4] + 1), id);
        assert_int_equal(jitsym_remove_group(id), JITSYM_OK);
        assert_int_equal(stats().live_functions, COUNT - 1 + (change == 2));
        assert_int_equal(endings, 1);
        assert_int_equal(jitsym_remove_group(id), JITSYM_ERROR_UNKNOWN_GROUP);
        jitsym_remove_range(NULL, SIZE_MAX);
    }
}

static void a_flush_ends_the_group(void **state)
{
    jitsym_group group = new_group(JITSYM_SHOW_OBJECT);

    (void)state;
    assert_int_equal(jitsym_commit_group(&group, NULL), JITSYM_OK);
    assert_int_equal(stats().live_object_bytes, group.object_size);
    jitsym_remove_range(NULL, SIZE_MAX);
    assert_int_equal(endings, 1);
    assert_int_equal(stats().live_object_bytes, 0);
}

static void check_object(void *context, const jitsym_function *function)
{
    (void)context;
    assert_null(jitsym_function_object(function, NULL, NULL));
}

static void a_supplement_is_no_object(void **state)
{
    static const char supplement[] = "nor this";
    jitsym_group group = new_group(JITSYM_SHOW_OBJECT);

    (void)state;
    assert_int_equal(jitsym_commit_group_with(&group, supplement, sizeof supplement, NULL),
                     JITSYM_ERROR_INVALID_ARGUMENT);
    group = new_group(0);
    assert_int_equal(jitsym_commit_group_with(&group, NULL, 1, NULL),
                     JITSYM_ERROR_INVALID_ARGUMENT);
    group = new_group(0);
    assert_int_equal(jitsym_commit_group_with(&group, supplement, SIZE_MAX, NULL),
                     JITSYM_ERROR_OBJECT_TOO_LARGE);
    group = new_group(0);
    assert_int_equal(jitsym_commit_group_with(&group, supplement, sizeof supplement, NULL),
                     JITSYM_OK);
    jitsym_for_each(NULL, SIZE_MAX, check_object, NULL);
    jitsym_remove_range(NULL, SIZE_MAX);
    assert_int_equal(endings, 1);
}

static void add_scopes(jitsym_builder *b)
{
    jitsym_scope call = jitsym_inlined_call(b, JITSYM_FUNCTION_SCOPE, "callee", "file", 1, 0);

    jitsym_enter_scope(b, 2, jitsym_block(b, call));
    jitsym_enter_scope(b, 4, JITSYM_FUNCTION_SCOPE);
}

static void count_row(void *count, const jitsym_inlined_row *row)
{
    (void)row;
    ++*(int *)count;
}

static void count_inlined(void *count, const jitsym_function *function)
{
    jitsym_function_inlined(function, count_row, count);
}

static void members_may_have_scopes(void **state)
{
    jitsym_group group = new_group(0);
    int stretches = 0;

    (void)state;
    add_scopes(members[0].builder);
    assert_int_equal(jitsym_commit_group(&group, NULL), JITSYM_OK);
    jitsym_for_each(NULL, SIZE_MAX, count_inlined, &stretches);
    assert_int_equal(stretches, 1);
    jitsym_remove_range(NULL, SIZE_MAX);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bad_input_changes_nothing),     cmocka_unit_test(a_refusal_rolls_back),
        cmocka_unit_test(members_may_change_one_by_one), cmocka_unit_test(a_flush_ends_the_group),
        cmocka_unit_test(a_supplement_is_no_object),     cmocka_unit_test(members_may_have_scopes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
