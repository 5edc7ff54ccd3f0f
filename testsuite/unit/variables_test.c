/* Scopes, variables and types: bad input, the accessors, lifetimes and lack of memory. */
#include "format/inlines.h"
#include "registrar/core/function.h"
#include "testsuite/unit/support/allocator.h"
#include "testsuite/unit/support/isolated.h"

#include <jitsym/variables.h>
#include <stdio.h>

enum { SIZE = 16 };

static const char code[64][SIZE];

#define REFUSED(calls, status)                                                 \
    do {                                                                       \
        jitsym_builder *b = jitsym_begin("f");                                 \
        calls;                                                                 \
        assert_int_equal(jitsym_commit(b, code, SIZE), JITSYM_ERROR_##status); \
        assert_int_equal(jitsym_remove(code), JITSYM_ERROR_UNKNOWN_ADDRESS);   \
    } while (0)
#define NO_TYPE(type, status) assert_int_equal(jitsym_type_status(type), JITSYM_ERROR_##status)

static void bad_types(void)
{
    jitsym_types *set = jitsym_types_create(), *other = jitsym_types_create();
    jitsym_type *word = jitsym_signed_type(set, "word", 8);
    jitsym_type *a = jitsym_struct_type(set, "a", 8), *b = jitsym_struct_type(set, "b", 8);

    NO_TYPE(jitsym_signed_type(NULL, "t", 8), NO_MEMORY);
    NO_TYPE(jitsym_signed_type(set, NULL, 8), NO_NAME);
    NO_TYPE(jitsym_pointer_type(set, jitsym_signed_type(set, "t", 3)), BAD_TYPE);
    NO_TYPE(jitsym_pointer_type(other, word), BAD_TYPE);
    NO_TYPE(jitsym_array_type(set, word, 1u << 29), BAD_TYPE);
    NO_TYPE(jitsym_named_type(set, "t", NULL), INVALID_ARGUMENT);
    NO_TYPE(jitsym_enum_type(set, "t", a), BAD_TYPE);
    assert_int_equal(jitsym_add_member(a, "m", word, 1), JITSYM_ERROR_BAD_TYPE);
    assert_int_equal(jitsym_add_enumerator(a, "m", 1), JITSYM_ERROR_BAD_TYPE);

    /* No structure can hold itself, however indirectly. */
    assert_int_equal(jitsym_add_member(a, "m", jitsym_named_type(set, "t", a), 0),
                     JITSYM_ERROR_BAD_TYPE);
    assert_int_equal(jitsym_add_member(a, "m", b, 0), JITSYM_OK);
    assert_int_equal(jitsym_add_member(b, "m", a, 0), JITSYM_ERROR_BAD_TYPE);

    /* What an array of pointers leads to is not nested in the structure. */
    for (int i = 0; i < JITSYM_MAX_NESTING; i++) {
        jitsym_type *pointers = jitsym_array_type(set, jitsym_pointer_type(set, a), 1);
        a = jitsym_struct_type(set, "t", 8);
        assert_int_equal(jitsym_add_member(a, "m", pointers, 0), JITSYM_OK);
    }

    for (int i = 0; i < JITSYM_MAX_NESTING; i++)
        word = jitsym_pointer_type(set, word);
    NO_TYPE(word, NESTED_TOO_DEEPLY);
    jitsym_types_release(set);
    jitsym_types_release(other);
}

static void bad_descriptions(void)
{
    jitsym_types *set = jitsym_types_create(), *other = jitsym_types_create();
    jitsym_type *word = jitsym_signed_type(set, "word", 8);
    jitsym_type *big = jitsym_array_type(set, word, 3);

    REFUSED(jitsym_block(b, 1), INVALID_ARGUMENT);
    REFUSED(jitsym_enter_scope(b, SIZE + 1, 0), OFFSET_PAST_END);
    REFUSED(jitsym_statement(b, SIZE + 1, "a", 1, 0), OFFSET_PAST_END);
    REFUSED(jitsym_statement(b, 0, NULL, 1, 0), NO_FILE);
    REFUSED(jitsym_statement(b, 0, "a", 0, 0), INVALID_ARGUMENT);
    REFUSED(jitsym_inlined_call(b, 0, "", "a", 1, 0), NO_NAME);
    REFUSED(jitsym_inlined_call(b, 0, "g", NULL, 1, 0), NO_FILE);
    REFUSED(jitsym_inlined_call(b, 0, "g", "a", 0, 0), INVALID_ARGUMENT);
    REFUSED(jitsym_inlined_declared_at(b, 0, "a", 1), INVALID_ARGUMENT);
    REFUSED(for (int i = 0; i <= JITSYM_MAX_NESTING; i++) jitsym_block(b, i), NESTED_TOO_DEEPLY);
    REFUSED(jitsym_parameter(b, jitsym_block(b, 0), "v", word), INVALID_ARGUMENT);
    REFUSED(jitsym_local(b, 0, "v", NULL), INVALID_ARGUMENT);
    REFUSED(jitsym_local(b, 0, "v", jitsym_float_type(set, "t", 1)), BAD_TYPE);
    REFUSED(jitsym_returns(b, word); jitsym_returns(b, jitsym_bool_type(other, "t", 1)), BAD_TYPE);
    REFUSED(jitsym_dead(b, 0, 0), INVALID_ARGUMENT);
    REFUSED(jitsym_dead(b, SIZE + 1, jitsym_local(b, 0, "v", word)), OFFSET_PAST_END);
    REFUSED(jitsym_in_register(b, 0, jitsym_local(b, 0, "v", word), 999), UNKNOWN_REGISTER);
    REFUSED(jitsym_in_memory(b, 0, jitsym_local(b, 0, "v", word), 999, 0), UNKNOWN_REGISTER);
    REFUSED(jitsym_in_register(b, 0, jitsym_local(b, 0, "v", big), 3), BAD_TYPE);
    REFUSED(jitsym_constant(b, 0, jitsym_local(b, 0, "v", big), 0), BAD_TYPE);
    jitsym_types_release(set);
    jitsym_types_release(other);
}

/* Out of order, with a call that gets no code and a row that a later one overrides. */
static jitsym_status commit_sample(const void *place, jitsym_type *type)
{
    jitsym_builder *b = jitsym_begin("f");
    jitsym_scope lost = jitsym_inlined_call(b, 0, "lost", "f.src", 1, 0);
    jitsym_scope g = jitsym_inlined_call(b, 0, "g", "f.src", 2, 0);
    jitsym_scope h = jitsym_inlined_call(b, jitsym_block(b, g), "h", "g.src", 3, 0);
    jitsym_variable v = jitsym_local(b, g, "v", type);

    jitsym_enter_scope(b, 12, h);
    jitsym_enter_scope(b, 2, lost);
    jitsym_enter_scope(b, 2, g);
    jitsym_enter_scope(b, 4, h);
    jitsym_enter_scope(b, 6, g);
    jitsym_enter_scope(b, 8, 0);
    jitsym_dead(b, 7, v);
    jitsym_on_stack(b, 3, v, -16);
    return jitsym_commit(b, place, SIZE);
}

static void print_stretch(void *text, const jitsym_inlined_row *row)
{
    sprintf(strchr(text, 0), "%u %s %u-%u %s:%u, ", row->depth, row->name, row->offset, row->end,
            row->call_file, row->call_line);
}

static void print_function(void *text, const jitsym_function *function)
{
    struct jsym_inlines inlines = jsym_read_inlines(jsym_function_sections(function));
    struct jsym_inlined_call call;

    jitsym_function_inlined(function, print_stretch, text);
    for (uint32_t offset = 1; offset < SIZE; offset += 2) {
        for (uint32_t number = jsym_innermost_call(&inlines, offset);
             jsym_get_call(&inlines, number, &call); number = call.caller)
            sprintf(strchr(text, 0), "%s", jsym_call_name(&inlines, &call));
        sprintf(strchr(text, 0), "/");
    }
}

static void inlined_calls_read_back(void)
{
    jitsym_types *set = jitsym_types_create();
    char text[256] = "";

    assert_int_equal(commit_sample(code, jitsym_pointer_type(set, NULL)), JITSYM_OK);
    jitsym_types_release(set);
    assert_int_equal(jitsym_move(code[0], code[1]), JITSYM_OK);
    jitsym_for_each(NULL, SIZE_MAX, print_function, text);
    assert_string_equal(text, "1 g 2-8 f.src:2, 2 h 4-6 g.src:3, 1 g 12-16 f.src:2, "
                              "2 h 12-16 g.src:3, /g/hg/g///hg/hg/");
}

static jitsym_status use_a_recursive_type(size_t functions)
{
    jitsym_types *set = jitsym_types_create();
    jitsym_type *node = jitsym_struct_type(set, "node", 8);
    jitsym_status status = jitsym_add_member(node, "next", jitsym_pointer_type(set, node), 0);

    for (size_t i = 0; i < functions && !status; i++)
        status = commit_sample(code[i], node);
    jitsym_types_release(set);
    for (size_t i = 0; i < functions; i++)
        jitsym_remove(code[i]);
    return status;
}

static void nothing_leaks_whichever_allocation_fails(const void *output)
{
    jitsym_configure(output);
    assert_int_equal(use_a_recursive_type(64), JITSYM_OK);
    for (size_t nth = 1; nth == allocator.failures + 1; nth++) {
        allocator.fail_at = allocator.calls + nth;
        jitsym_status status = use_a_recursive_type(2);
        assert_true(status == JITSYM_OK || status == JITSYM_ERROR_NO_MEMORY);
    }
    allocator.fail_at = 0;
    assert_true(allocator.failures > 20);
    jitsym_configure("off");
    assert_int_equal(allocator.live_blocks, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {ISOLATED(bad_types), ISOLATED(bad_descriptions),
                                       ISOLATED(inlined_calls_read_back),
                                       FOR_BOTH_FORMATS(nothing_leaks_whichever_allocation_fails)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
