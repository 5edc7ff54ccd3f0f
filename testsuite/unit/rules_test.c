/* The rarer unwind rules: what listeners get back, and what the builder refuses. */
#include <jitsym/listener.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

enum { RBX = JITSYM_X86_64_RBX, RSP = JITSYM_X86_64_RSP, R15 = JITSYM_X86_64_R15 };
enum { RETURN_ADDRESS = JITSYM_X86_64_RETURN_ADDRESS, MAX_ROWS = 100 };

static const char code[256];

struct rows {
    size_t count;
    jitsym_rule_row items[MAX_ROWS];
};

static void keep_row(void *context, const jitsym_rule_row *row)
{
    struct rows *rows = context;

    if (rows->count < MAX_ROWS)
        rows->items[rows->count] = *row;
    rows->count++;
}

static void keep_rows(void *context, const jitsym_function *function)
{
    jitsym_function_rules(function, keep_row, context);
}

static void assert_commits_as(jitsym_builder *b, const jitsym_rule_row *expected, size_t count)
{
    struct rows rows = {0};

    assert_int_equal(jitsym_commit(b, code, sizeof code), JITSYM_OK);
    assert_int_equal(jitsym_for_each(code, sizeof code, keep_rows, &rows), JITSYM_OK);
    assert_int_equal(jitsym_remove(code), JITSYM_OK);
    assert_int_equal(rows.count, count);
    assert_memory_equal(rows.items, expected, count * sizeof *expected);
}

static void listeners_get_each_kind(void **state)
{
    static const jitsym_rule_row expected[] = {
        {1, JITSYM_RULE_HELD, RBX, R15, 0},
        {2, JITSYM_RULE_CFA_LOADED, RSP, -8, 24},
        {2, JITSYM_RULE_CFA, RSP, 16, 0},
        {30, JITSYM_RULE_UNDEFINED, RETURN_ADDRESS, 0, 0},
        {31, JITSYM_RULE_RESTORED, RETURN_ADDRESS, 0, 0},
        {32, JITSYM_RULE_CFA, RBX, 8, 0},
        {200, JITSYM_RULE_AS_AT_ENTRY, 0, 0, 0},
        {201, JITSYM_RULE_CFA, RBX, 16, 0},
    };
    jitsym_builder *b = jitsym_begin("f");

    (void)state;
    jitsym_as_at_entry(b, 200);
    jitsym_cfa(b, 201, RBX, 16);
    jitsym_held_in(b, 1, RBX, R15);
    jitsym_cfa_loaded(b, 2, RSP, -8, 24);
    jitsym_cfa(b, 2, RSP, 16);
    jitsym_outermost(b, 30);
    jitsym_restored(b, 31, RETURN_ADDRESS);
    jitsym_cfa(b, 32, RBX, 8);
    assert_commits_as(b, expected, sizeof expected / sizeof *expected);
}

static void the_longest_rules_fit_their_phrases(void **state)
{
    jitsym_rule_row expected[MAX_ROWS];
    jitsym_builder *b = jitsym_begin("f");

    (void)state;
    for (uint32_t i = 0; i < MAX_ROWS - 1; i++) {
        jitsym_cfa_loaded(b, i, R15, INT32_MIN, JITSYM_MAX_CFA_ADDEND);
        expected[i] =
            (jitsym_rule_row){i, JITSYM_RULE_CFA_LOADED, R15, INT32_MIN, JITSYM_MAX_CFA_ADDEND};
    }
    jitsym_as_at_entry(b, MAX_ROWS);
    expected[MAX_ROWS - 1] = (jitsym_rule_row){MAX_ROWS, JITSYM_RULE_AS_AT_ENTRY, 0, 0, 0};
    assert_commits_as(b, expected, MAX_ROWS);
}

#define ASSERT_REFUSED(status, call, ...)                              \
    do {                                                               \
        jitsym_builder *b = jitsym_begin("f");                         \
        call(NULL, __VA_ARGS__);                                       \
        call(b, __VA_ARGS__);                                          \
        assert_int_equal(jitsym_commit(b, code, sizeof code), status); \
    } while (0)

static void bad_rules_are_refused(void **state)
{
    (void)state;
    ASSERT_REFUSED(JITSYM_ERROR_UNKNOWN_REGISTER, jitsym_held_in, 0, RSP, RBX);
    ASSERT_REFUSED(JITSYM_ERROR_UNKNOWN_REGISTER, jitsym_held_in, 0, RBX, RSP);
    ASSERT_REFUSED(JITSYM_ERROR_UNKNOWN_REGISTER, jitsym_held_in, 0, RBX, JITSYM_X86_64_XMM0);
    ASSERT_REFUSED(JITSYM_ERROR_UNKNOWN_REGISTER, jitsym_undefined, 0, JITSYM_AARCH64_V0);
    ASSERT_REFUSED(JITSYM_ERROR_UNKNOWN_REGISTER, jitsym_cfa_loaded, 0, RETURN_ADDRESS, 0, 0);
    ASSERT_REFUSED(JITSYM_ERROR_OUT_OF_RANGE, jitsym_cfa_loaded, 0, RSP, 0,
                   JITSYM_MAX_CFA_ADDEND + 1);
    ASSERT_REFUSED(JITSYM_ERROR_OFFSET_PAST_END, jitsym_outermost, sizeof code + 1);
    ASSERT_REFUSED(JITSYM_ERROR_OFFSET_PAST_END, jitsym_frame_prologue, sizeof code - 3);
    ASSERT_REFUSED(JITSYM_ERROR_OFFSET_PAST_END, jitsym_frame_prologue, UINT32_MAX);
    ASSERT_REFUSED(JITSYM_ERROR_INVALID_ARGUMENT, jitsym_frame_epilogue, 8, 9);
    ASSERT_REFUSED(JITSYM_ERROR_INVALID_ARGUMENT, jitsym_frame_epilogue, UINT32_MAX, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(listeners_get_each_kind),
        cmocka_unit_test(the_longest_rules_fit_their_phrases),
        cmocka_unit_test(bad_rules_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
