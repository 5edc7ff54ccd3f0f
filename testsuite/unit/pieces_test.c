/* A function in pieces, as the registry and listeners see it. */
#include "testsuite/unit/support/allocator.h"
#include "testsuite/unit/support/isolated.h"

#include <jitsym/listener.h>
#include <jitsym/pieces.h>
#include <jitsym/variables.h>
#include <stdio.h>
#include <string.h>

static uint8_t memory[4096];
static const jitsym_piece three[] = {{memory + 100, 10}, {memory + 10, 10}, {memory + 2000, 10}};
static char text[1024];

#define NOTE(...) snprintf(text + strlen(text), sizeof text - strlen(text), __VA_ARGS__)

static void note_function(void *context, const jitsym_function *function)
{
    (void)context;
    NOTE("%s@%td ", jitsym_function_name(function),
         (const uint8_t *)jitsym_function_code(function) - memory);
}

static void note_line(void *context, const jitsym_line_row *row)
{
    (void)context;
    NOTE("%u:%u ", row->offset, row->line);
}

static void note_rule(void *context, const jitsym_rule_row *row)
{
    (void)context;
    NOTE("%u:%s%d ", row->offset, row->kind == JITSYM_RULE_CFA ? "cfa" : "reg", row->value);
}

static void note_rows(void *context, const jitsym_function *function)
{
    note_function(context, function);
    jitsym_function_lines(function, note_line, NULL);
    jitsym_function_rules(function, note_rule, NULL);
}

static const char *listing(jitsym_function_visitor *visit)
{
    *text = '\0';
    jitsym_for_each(NULL, SIZE_MAX, visit, NULL);
    return text;
}

#define assert_live(expected) assert_string_equal(listing(note_function), expected)

static jitsym_status commit(const jitsym_piece *pieces, size_t count)
{
    jitsym_builder *b = jitsym_begin("f");

    jitsym_line(b, 20, "f.js", 3, 0);
    jitsym_line(b, 0, "f.js", 1, 0);
    jitsym_line(b, 5, "f.js", 2, 0);
    jitsym_cfa(b, 1, JITSYM_X86_64_RSP, 16);
    jitsym_saved(b, 1, JITSYM_X86_64_RBX, -16);
    jitsym_cfa(b, 12, JITSYM_X86_64_RSP, 8);
    jitsym_restored(b, 12, JITSYM_X86_64_RBX);
    jitsym_types *types = jitsym_types_create();
    jitsym_type *word = jitsym_signed_type(types, "word", 8);
    jitsym_constant(b, 2, jitsym_local(b, JITSYM_FUNCTION_SCOPE, "x", word), 1);
    jitsym_types_release(types);
    return jitsym_commit_pieces(b, pieces, count);
}

static void rows_carry_over(void)
{
    assert_int_equal(commit(three, 3), JITSYM_OK);
    assert_string_equal(listing(note_rows), "f@10 0:2 0:reg-16 0:cfa16 2:cfa8 2:reg0 "
                                            "f@100 0:1 5:2 1:cfa16 1:reg-16 "
                                            "f@2000 0:3 0:cfa8 ");
}

static void pieces_go_together(const void *output)
{
    jitsym_configure(output);
    size_t blocks = allocator.live_blocks;
    for (int i = 0; i < 3; i++) {
        const uint8_t *code = three[i].code;
        commit(three, 3);
        assert_int_equal(jitsym_remove(code), JITSYM_OK);
        assert_live("");
        commit(three, 3);
        jitsym_remove_range(code + 9, 1);
        assert_live("");
        commit(three, 3);
        commit(three, 3);
        assert_live("f@10 f@100 f@2000 ");
        jitsym_add("g", memory + 50, 4);
        assert_int_equal(jitsym_move(memory + 50, code + 1), JITSYM_OK);
        assert_int_equal(jitsym_remove(code + 1), JITSYM_OK);
        assert_live("");
    }
    assert_int_equal(allocator.live_blocks, blocks);
}

static void pieces_move_alone(const void *output)
{
    jitsym_configure(output);
    commit(three, 3);
    assert_int_equal(jitsym_move(memory + 10, memory + 95), JITSYM_ERROR_PIECES_OVERLAP);
    assert_int_equal(jitsym_move(memory + 10, memory + 12), JITSYM_OK);
    assert_int_equal(jitsym_move(memory + 100, memory + 3000), JITSYM_OK);
    jitsym_add("g", memory + 100, 10);
    assert_live("f@12 g@100 f@2000 f@3000 ");
    jitsym_remove(memory + 12);
    assert_live("g@100 ");
}

static void bad_input_changes_nothing(void)
{
    jitsym_piece first = three[0];

    jitsym_add("g", memory + 100, 10);
    assert_int_equal(commit(NULL, 2), JITSYM_ERROR_INVALID_ARGUMENT);
    assert_int_equal(commit(three, 0), JITSYM_ERROR_INVALID_ARGUMENT);
    assert_int_equal(commit(three, JITSYM_MAX_PIECES + 1), JITSYM_ERROR_TOO_MANY_PIECES);
#define WITH_SECOND(code, size) commit((jitsym_piece[]){first, {code, size}}, 2)
    assert_int_equal(WITH_SECOND(NULL, 10), JITSYM_ERROR_NULL_ADDRESS);
    assert_int_equal(WITH_SECOND(memory, 0), JITSYM_ERROR_ZERO_SIZE);
    assert_int_equal(WITH_SECOND(memory, 101), JITSYM_ERROR_PIECES_OVERLAP);
    assert_int_equal(WITH_SECOND(memory, 9), JITSYM_ERROR_OFFSET_PAST_END);
    assert_int_equal(WITH_SECOND(memory + 200, UINT32_MAX), JITSYM_ERROR_CODE_TOO_LARGE);
    assert_live("g@100 ");
}

static jitsym_status refuse_the_entry(void *context, const jitsym_function *function)
{
    (void)context;
    return jitsym_function_code(function) == three[0].code ? JITSYM_ERROR_OUT_OF_RANGE : JITSYM_OK;
}

static void a_refusal_changes_nothing(void)
{
    jitsym_listener listener = {.struct_size = sizeof listener,
                                .reserve = refuse_the_entry,
                                .emitted = note_function,
                                .freed = note_function};

    jitsym_add("g", memory + 10, 10);
    jitsym_add_listener(&listener, 0, NULL);
    assert_int_equal(commit(three, 3), JITSYM_ERROR_OUT_OF_RANGE);
    assert_string_equal(text, "");
    assert_live("g@10 ");
}

static void all_or_none_without_memory(const void *output)
{
    jitsym_configure(output);
    size_t blocks = allocator.live_blocks;
    jitsym_status status = JITSYM_ERROR_NO_MEMORY;
    for (size_t nth = 1; status; nth++) {
        allocator.fail_at = allocator.calls + nth;
        status = commit(three, 3);
        allocator.fail_at = 0;
        assert_true(!status || status == JITSYM_ERROR_NO_MEMORY);
        assert_live(status ? "" : "f@10 f@100 f@2000 ");
        jitsym_remove_range(NULL, SIZE_MAX);
        assert_int_equal(allocator.live_blocks, blocks);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {ISOLATED(rows_carry_over),
                                       FOR_BOTH_FORMATS(pieces_go_together),
                                       FOR_BOTH_FORMATS(pieces_move_alone),
                                       ISOLATED(bad_input_changes_nothing),
                                       ISOLATED(a_refusal_changes_nothing),
                                       FOR_BOTH_FORMATS(all_or_none_without_memory),
                                       ISOLATED_WITH(pieces_go_together, "lldb"),
                                       ISOLATED_WITH(pieces_move_alone, "lldb"),
                                       ISOLATED_WITH(all_or_none_without_memory, "lldb")};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
