/* The public calls, on x86-64 code. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include "testsuite/unit/support/require.h"

#include <cmocka.h>
#include <jitsym/extend.h>
#include <jitsym/infer.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* push rbx; sub rsp, 16; call rsi; add rsp, 16; pop rbx; ret */
static const uint8_t framed[] = {0x53, 0x48, 0x83, 0xec, 16,   0xff, 0xd6,
                                 0x48, 0x83, 0xc4, 16,   0x5b, 0xc3};

static size_t allocations, failing_allocation;

void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *block, size_t size);

void *__wrap_malloc(size_t size)
{
    return ++allocations == failing_allocation ? NULL : __real_malloc(size);
}

void *__wrap_calloc(size_t count, size_t size)
{
    return ++allocations == failing_allocation ? NULL : __real_calloc(count, size);
}

void *__wrap_realloc(void *block, size_t size)
{
    return ++allocations == failing_allocation ? NULL : __real_realloc(block, size);
}

/* Out of order, and with no rule for the pop of rbx, whose slot still holds the value. */
static jitsym_builder *written_by_hand(int32_t slot)
{
    jitsym_builder *b = jitsym_begin("f");

    jitsym_cfa(b, 12, JITSYM_X86_64_RSP, 8);
    jitsym_cfa(b, 1, JITSYM_X86_64_RSP, 16);
    jitsym_saved(b, 1, JITSYM_X86_64_RBX, slot);
    jitsym_cfa(b, 5, JITSYM_X86_64_RSP, 32);
    return b;
}

static void the_check_finds_the_first_wrong_rule(void **state)
{
    jitsym_unwind_check result = {.struct_size = sizeof result};
    jitsym_builder *b = written_by_hand(-16);

    (void)state;
    assert_int_equal(jitsym_check_unwind(b, framed, sizeof framed, &result),
                     JITSYM_ERROR_RULES_DISAGREE);
    assert_int_equal(result.offset, 11);
    assert_int_equal(result.given.offset, 5);
    assert_string_equal(result.message, "at offset 11, before `pop rbx`: the rules say CFA = "
                                        "register 7+32, but CFA = register 7+16");
    jitsym_cfa(b, 11, JITSYM_X86_64_RSP, 16);
    assert_int_equal(jitsym_check_unwind(b, framed, sizeof framed, &result), JITSYM_OK);
    assert_int_equal(result.unchecked_bytes, 0);
    assert_int_equal(jitsym_commit(b, framed, sizeof framed), JITSYM_OK);

    b = written_by_hand(-24);
    assert_int_equal(jitsym_check_unwind(b, framed, sizeof framed, &result),
                     JITSYM_ERROR_RULES_DISAGREE);
    assert_int_equal(result.inferred.reg, JITSYM_X86_64_RBX);
    assert_int_equal(result.inferred.value, -16);
    result.struct_size = 1;
    assert_int_equal(jitsym_check_unwind(b, framed, sizeof framed, &result),
                     JITSYM_ERROR_INVALID_ARGUMENT);
    jitsym_discard(b);
}

static void keep_gap(void *kept, const jitsym_gap *gap)
{
    *(jitsym_gap *)kept = *gap;
}

static void keep_rule(void *kept, const jitsym_rule_row *rule)
{
    *(jitsym_rule_row *)kept = *rule;
}

static void a_gap_is_told_and_ends_backtraces(void **state)
{
    static const uint8_t code[] = {0x48, 0x29, 0xfc, 0xff, 0xd6, 0xc3}; /* sub rsp, rdi; ... */
    jitsym_builder *b = jitsym_begin("f");
    jitsym_gap gap = {0};
    jitsym_rule_row last = {0};

    (void)state;
    jitsym_infer_unwind_with_gaps(b, code, sizeof code, keep_gap, &gap);
    assert_true(gap.offset == 3 && gap.size == 3 && gap.reason == JITSYM_GAP_STACK_POINTER_LOST);
    assert_non_null(strstr(jitsym_gap_text(gap.reason), "depth is unknown"));
    assert_int_equal(jitsym_builder_rules(b, keep_rule, &last), JITSYM_OK);
    assert_true(last.offset == 3 && last.kind == JITSYM_RULE_UNDEFINED &&
                last.reg == JITSYM_X86_64_RETURN_ADDRESS);
    assert_int_equal(jitsym_commit(b, code, sizeof code), JITSYM_OK);
}

static void rules_given_for_a_gap_end_with_it(void **state)
{
    static const uint8_t code[] = {0xeb, 3, 0x53, 0xff, 0xe0, 0xc3}; /* over `push rbx; jmp rax` */
    jitsym_builder *b = jitsym_begin("f");
    jitsym_gap gap = {0};

    (void)state;
    jitsym_infer_unwind_with_gaps(b, code, sizeof code, keep_gap, &gap);
    assert_true(gap.offset == 2 && gap.size == 3);
    jitsym_as_at_entry(b, 2);
    jitsym_cfa(b, 3, JITSYM_X86_64_RSP, 16);
    jitsym_saved(b, 3, JITSYM_X86_64_RBX, -16);
    assert_int_equal(jitsym_check_unwind(b, code, sizeof code, NULL), JITSYM_OK);
    jitsym_discard(b);
}

static void a_rule_that_the_callee_spoils_ends_inside_the_call(void **state)
{
    static const uint8_t code[] = {0x48, 0x89, 0xe0, 0x48, 0x29, 0xfc, 0xff, 0xd6}; /* CFA by rax */
    jitsym_builder *b = jitsym_begin("f");
    jitsym_gap gap = {0};

    (void)state;
    jitsym_infer_unwind_with_gaps(b, code, sizeof code, keep_gap, &gap);
    assert_int_equal(gap.offset, sizeof code - 1);
    jitsym_discard(b);
}

static jitsym_status status_of(jitsym_builder *b, const void *code, size_t size)
{
    jitsym_infer_unwind(b, code, size);
    return jitsym_commit(b, framed, sizeof framed);
}

static void bad_input_sticks(void **state)
{
    (void)state;
    assert_int_equal(status_of(NULL, framed, 1), JITSYM_ERROR_NO_MEMORY);
    assert_int_equal(status_of(jitsym_begin(""), framed, 1), JITSYM_ERROR_NO_NAME);
    assert_int_equal(status_of(jitsym_begin("f"), NULL, 1), JITSYM_ERROR_NULL_ADDRESS);
    assert_int_equal(status_of(jitsym_begin("f"), framed, 0), JITSYM_ERROR_ZERO_SIZE);
    assert_int_equal(status_of(jitsym_begin("f"), framed, SIZE_MAX), JITSYM_ERROR_RANGE_WRAPS);
    assert_int_equal(status_of(jitsym_begin("f"), framed, JITSYM_MAX_INFERRED_SIZE + 1),
                     JITSYM_ERROR_OUT_OF_RANGE);
    assert_int_equal(status_of(written_by_hand(-16), framed, 1), JITSYM_ERROR_HAS_RULES);
}

static jitsym_status status_from(jitsym_builder *b, const uint32_t *entries, size_t count)
{
    jitsym_infer_unwind_from(b, framed, sizeof framed, entries, count, NULL, NULL);
    return jitsym_commit(b, framed, sizeof framed);
}

static void bad_entries_are_refused(void **state)
{
    static const uint32_t entries[] = {0, 1, 1, sizeof framed};
    jitsym_builder *b = jitsym_begin("f");

    (void)state;
    assert_int_equal(status_from(NULL, entries, 1), JITSYM_ERROR_NO_MEMORY);
    assert_int_equal(status_from(jitsym_begin("f"), NULL, 1), JITSYM_ERROR_INVALID_ARGUMENT);
    assert_int_equal(status_from(jitsym_begin("f"), entries, 0), JITSYM_ERROR_INVALID_ARGUMENT);
    assert_int_equal(status_from(jitsym_begin("f"), entries, 3), JITSYM_ERROR_INVALID_ARGUMENT);
    assert_int_equal(status_from(jitsym_begin("f"), entries + 2, 2), JITSYM_ERROR_OFFSET_PAST_END);
    assert_int_equal(status_from(written_by_hand(-16), entries, 2), JITSYM_ERROR_HAS_RULES);
    assert_int_equal(jitsym_check_unwind_from(b, framed, sizeof framed, entries, 3, NULL),
                     JITSYM_ERROR_INVALID_ARGUMENT);
    assert_int_equal(status_from(b, entries, 1), JITSYM_OK);
}

static void the_check_starts_from_the_stated_frames(void **state)
{
    static const uint8_t code[] = {0x50, 0xff, 0xd7, 0xff, 0xe6}; /* push rax; call rdi; jmp rsi */
    static const uint32_t entries[] = {0, 1};
    jitsym_unwind_check result = {.struct_size = sizeof result};
    jitsym_builder *b = jitsym_begin("f");

    (void)state;
    jitsym_cfa(b, 0, JITSYM_X86_64_RSP, 24);
    for (size_t count = 1; count <= 2; count++) {
        assert_int_equal(jitsym_check_unwind_from(b, code, sizeof code, entries, count, &result),
                         JITSYM_ERROR_RULES_DISAGREE);
        assert_true(result.offset == 1 && result.inferred.value == 32);
    }
    jitsym_cfa(b, 1, JITSYM_X86_64_RSP, 32);
    assert_int_equal(jitsym_check_unwind_from(b, code, sizeof code, entries, 2, &result),
                     JITSYM_OK);
    assert_int_equal(result.unchecked_bytes, 0);
    assert_int_equal(jitsym_check_unwind(b, code, sizeof code, NULL), JITSYM_ERROR_RULES_DISAGREE);
    jitsym_discard(b);
}

static void entries_that_contradict_each_other_make_a_gap(void **state)
{
    static const uint8_t code[] = {0x50, 0xff, 0xe6}; /* push rax; jmp rsi */
    jitsym_builder *b = jitsym_begin("f");
    jitsym_gap gap = {0};
    jitsym_rule_row last = {0};

    (void)state;
    jitsym_as_at_entry(b, 1);
    jitsym_infer_unwind_from(b, code, sizeof code, (uint32_t[]){0, 1}, 2, keep_gap, &gap);
    assert_true(gap.offset == 1 && gap.size == 2);
    assert_int_equal(jitsym_builder_rules(b, keep_rule, &last), JITSYM_OK);
    assert_true(last.offset == 1 && last.kind == JITSYM_RULE_UNDEFINED);
    jitsym_discard(b);
}

static void a_contradiction_after_a_call_is_told_as_one(void **state)
{
    /* 1: call rbx; pop rbx; ret; and the second entry: mov rax, rsp; and rsp, -64; push rax;
     * call rbx; pop rsp; jmp 1b */
    static const uint8_t code[] = {0xff, 0xd3, 0x5b, 0xc3, 0x48, 0x89, 0xe0, 0x48, 0x83,
                                   0xe4, 0xc0, 0x50, 0xff, 0xd3, 0x5c, 0xeb, 0xef};
    jitsym_builder *b = jitsym_begin("f");
    jitsym_gap gap = {0};

    (void)state;
    jitsym_cfa(b, 0, JITSYM_X86_64_RSP, 16);
    jitsym_cfa(b, 4, JITSYM_X86_64_RSP, 32);
    jitsym_infer_unwind_from(b, code, sizeof code, (uint32_t[]){0, 4}, 2, keep_gap, &gap);
    assert_true(gap.offset == 14 && gap.size == 3);
    assert_int_equal(gap.reason, JITSYM_GAP_CONTRADICTION);
    jitsym_discard(b);
}

static void each_allocation_may_fail(void **state)
{
    /* push rax; call rsi; mov [rsp], rbx; call rsi; pop rbx; call 1f; mov rsp, r11; 1: ret; ud2 */
    static const uint8_t code[] = {0x50, 0xff, 0xd6, 0x48, 0x89, 0x1c, 0x24, 0xff, 0xd6, 0x5b, 0xe8,
                                   3,    0,    0,    0,    0x4c, 0x89, 0xdc, 0xc3, 0x0f, 0x0b};

    (void)state;
    for (size_t failing = 1;; failing++) {
        jitsym_builder *b = jitsym_begin("f");
        allocations = 0;
        failing_allocation = failing;
        jitsym_infer_unwind_from(b, code, sizeof code, (uint32_t[]){0}, 1, NULL, NULL);
        failing_allocation = 0;
        bool failed = allocations >= failing;
        assert_int_equal(jitsym_commit(b, code, sizeof code),
                         failed ? JITSYM_ERROR_NO_MEMORY : JITSYM_OK);
        if (!failed) {
            assert_true(failing > 5);
            return;
        }
    }
}

/* Between two pages that fault. Whatever is inferred must pass the check. */
static void any_bytes_are_safe(void **state)
{
    static const uint8_t common[] = {0x53, 0x5b, 0x55, 0x5d, 0xc3, 0x74, 0xeb, 0xff, 0xd0,
                                     0xe0, 0x24, 0xc7, 0x48, 0x8d, 0x05, 0x90, 0,    0,
                                     0,    2,    8,    0xf8, 0xe8, 0xcc, 0x89, 0xe5};
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    uint8_t *pages = mmap(NULL, 3 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    unsigned seed = 1;

    (void)state;
    assert_int_equal(mprotect(pages + page, page, PROT_READ | PROT_WRITE), 0);
    for (int round = 0; round < 10000; round++) {
        size_t size = 1 + (size_t)rand_r(&seed) % 200;
        uint8_t *code = round % 2 ? pages + page : pages + 2 * page - size;
        for (size_t i = 0; i < size; i++)
            code[i] = round % 3 ? common[(size_t)rand_r(&seed) % COUNT_OF(common)]
                                : (uint8_t)rand_r(&seed);
        jitsym_builder *b = jitsym_begin("f");
        jitsym_infer_unwind(b, code, size);
        assert_int_equal(jitsym_check_unwind(b, code, size, NULL), JITSYM_OK);
        assert_int_equal(jitsym_commit(b, code, size), JITSYM_OK);

        uint32_t entries[] = {(uint32_t)size / 3, (uint32_t)size / 2};
        b = jitsym_begin("f");
        jitsym_cfa(b, entries[0], round % 5 ? JITSYM_X86_64_RSP : JITSYM_X86_64_RBP, 16);
        jitsym_infer_unwind_from(b, code, size, entries, 1 + (entries[0] < entries[1]), NULL, NULL);
        assert_int_equal(jitsym_commit(b, code, size), JITSYM_OK);
        jitsym_remove(code);
    }
    munmap(pages, 3 * page);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_check_finds_the_first_wrong_rule),
        cmocka_unit_test(a_gap_is_told_and_ends_backtraces),
        cmocka_unit_test(rules_given_for_a_gap_end_with_it),
        cmocka_unit_test(a_rule_that_the_callee_spoils_ends_inside_the_call),
        cmocka_unit_test(bad_input_sticks),
        cmocka_unit_test(bad_entries_are_refused),
        cmocka_unit_test(the_check_starts_from_the_stated_frames),
        cmocka_unit_test(entries_that_contradict_each_other_make_a_gap),
        cmocka_unit_test(a_contradiction_after_a_call_is_told_as_one),
        cmocka_unit_test(each_allocation_may_fail),
        cmocka_unit_test(any_bytes_are_safe),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
