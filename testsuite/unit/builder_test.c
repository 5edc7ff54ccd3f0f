/* Worked examples of what the builder's calls mean. */
#include "testsuite/unit/support/plain_functions.h"

#include <stdio.h>
#include <string.h>

enum { SIZE = 100 };

static void print_line(void *out, const jitsym_line_row *row)
{
    fprintf(out, " %u=%s:%u:%u", row->offset, row->file ? row->file : "", row->line, row->column);
}

static void print_rule(void *out, const jitsym_rule_row *row)
{
    static const char *const kinds[] = {"cfa", "saved", "restored"};
    fprintf(out, " %u=%s:r%u%+d", row->offset, kinds[row->kind], row->reg, row->value);
}

static void print_function(void *out, const jitsym_function *function)
{
    uint32_t line = UINT32_MAX;
    const char *file = jitsym_function_declared_at(function, &line);

    fputs(jitsym_function_name(function), out);
    if (file || line)
        fprintf(out, "(%s:%u)", file ? file : "", line);
    jitsym_function_lines(function, print_line, out);
    jitsym_function_rules(function, print_rule, out);
}

static const char *printed(const void *start, size_t size)
{
    static char text[512];
    FILE *out = fmemopen(text, sizeof text, "w");

    text[0] = '\0';
    assert_ok(jitsym_for_each(start, size, print_function, out));
    fclose(out);
    return text;
}

static const char *committed(jitsym_builder *b)
{
    assert_ok(jitsym_commit(b, at(0), SIZE));
    return printed(NULL, SIZE_MAX);
}

static void lines_are_sorted_and_the_later_wins(void)
{
    jitsym_builder *b = jitsym_begin("f");

    jitsym_line(b, 20, "a", 3, 0);
    jitsym_line(b, 10, "a", 2, 0);
    jitsym_line(b, 20, "b", 4, UINT32_MAX);
    jitsym_line(b, 0, "a", 9, 0);
    jitsym_line(b, 0, "a", 1, 5);
    assert_string_equal(committed(b), "f 0=a:1:5 10=a:2:0 20=b:4:4294967295");
}

static void rules_at_one_offset_keep_their_order(void)
{
    jitsym_builder *b = jitsym_begin("f");

    jitsym_saved(b, 50, JITSYM_X86_64_RBX, -16);
    jitsym_cfa(b, 1, JITSYM_X86_64_RBP, -3);
    jitsym_restored(b, 50, JITSYM_X86_64_RBX);
    jitsym_cfa(b, 1, JITSYM_X86_64_RSP, 16);
    assert_string_equal(committed(b), "f 1=cfa:r6-3 1=cfa:r7+16 50=saved:r3-16 50=restored:r3+0");
}

static void line_zero_has_no_file_and_no_column(void)
{
    jitsym_builder *b = jitsym_begin("f");

    jitsym_line(b, 0, NULL, 0, 7);
    jitsym_line(b, 10, "a", 2, 0);
    jitsym_line(b, 20, "ignored", 0, 7);
    assert_string_equal(committed(b), "f 0=:0:0 10=a:2:0 20=:0:0");
}

static void the_declaration_covers_code_before_the_first_row(void)
{
    jitsym_builder *b = jitsym_begin("f");

    jitsym_declared_at(b, "early", 1);
    jitsym_line(b, 10, "a", 8, 0);
    jitsym_declared_at(b, "b", 7);
    assert_string_equal(committed(b), "f(b:7) 0=b:7:0 10=a:8:0");

    b = jitsym_begin("g");
    jitsym_declared_at(b, "b", 7);
    jitsym_line(b, 0, "a", 8, 0);
    assert_string_equal(committed(b), "g(b:7) 0=a:8:0");
}

static void rows_at_the_end_have_no_effect(void)
{
    jitsym_builder *b = jitsym_begin("f");

    jitsym_line(b, SIZE, "a", 1, 0);
    jitsym_cfa(b, SIZE, JITSYM_X86_64_RSP, 16);
    assert_string_equal(committed(b), "f");
}

static void strings_are_copied(void)
{
    char text[] = "f";
    jitsym_builder *b = jitsym_begin(text);

    text[0] = 'a';
    jitsym_declared_at(b, text, 1);
    text[0] = 'b';
    jitsym_line(b, 5, text, 2, 0);
    text[0] = 'c';
    jitsym_line(b, 6, text, 3, 0);
    text[0] = 'x';
    assert_string_equal(committed(b), "f(a:1) 0=a:1:0 5=b:2:0 6=c:3:0");
}

static void builders_can_be_interleaved(void)
{
    jitsym_builder *outer = jitsym_begin("outer");
    jitsym_builder *inner = jitsym_begin("inner");

    jitsym_line(outer, 0, "a", 1, 0);
    jitsym_line(inner, 0, "b", 2, 0);
    assert_string_equal(committed(inner), "inner 0=b:2:0");
    jitsym_discard(jitsym_begin("dropped"));
    jitsym_line(outer, 1, "a", 3, 0);
    assert_string_equal(committed(outer), "outer 0=a:1:0 1=a:3:0");
}

static void a_range_takes_each_function_with_a_byte_in_it(void)
{
    assert_ok(jitsym_add("c", at(30), 10));
    assert_ok(jitsym_add("a", at(0), 10));
    assert_ok(jitsym_add("a", at(10), 10));
    assert_string_equal(printed(at(9), 22), "aac");
    assert_string_equal(printed(at(10), 20), "a");
    assert_string_equal(printed(at(20), 10), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ISOLATED(lines_are_sorted_and_the_later_wins),
        ISOLATED(rules_at_one_offset_keep_their_order),
        ISOLATED(line_zero_has_no_file_and_no_column),
        ISOLATED(the_declaration_covers_code_before_the_first_row),
        ISOLATED(rows_at_the_end_have_no_effect),
        ISOLATED(strings_are_copied),
        ISOLATED(builders_can_be_interleaved),
        ISOLATED(a_range_takes_each_function_with_a_byte_in_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
