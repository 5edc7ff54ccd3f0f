/* jitsym_configure and the JITSYM variable. */
#include "testsuite/unit/support/audit.h"
#include "testsuite/unit/support/fake_debugger.h"
#include "testsuite/unit/support/plain_functions.h"
#include "testsuite/unit/support/require.h"

#include <string.h>

static struct model model;

static void add_functions(uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        uint32_t id = (uint32_t)model.count + 1;
        struct change change = {.function = {CODE_BASE + (uintptr_t)id * 64, 60, id, id % 8 == 0}};
        assert_ok(perform_change(&change));
        model_apply(&model, &change);
    }
}

static const struct spelling {
    const char *given;
    const char *meaning;
} capitals = {"GDB-Reader", "gdb-reader"}, spaces = {" \tgdb-reader ,  gdb ", "gdb,gdb-reader"},
  crlf = {"gdb-reader\r\n", "gdb-reader"}, repeats = {",gdb-reader,,gdb-reader,", "gdb-reader"},
  empty = {"", "gdb"}, blank = {" , ", "gdb"}, off = {"OFF", "off"},
  off_among_others = {"gdb,off,gdb-reader", "off"};

static void spelled_in_the_variable(const void *argument)
{
    const struct spelling *spelling = argument;

    setenv("JITSYM", spelling->given, 1);
    capture_stderr();
    add_functions(3);
    assert_string_equal(captured_stderr(), "");
    audit_symfiles(&model, spelling->meaning);
}

static void spelled_in_the_call(const void *argument)
{
    const struct spelling *spelling = argument;

    assert_ok(jitsym_configure(spelling->given));
    add_functions(3);
    audit_symfiles(&model, spelling->meaning);
}

static void gdb_is_the_default(void)
{
    add_functions(3);
    audit_symfiles(&model, "gdb");
    assert_ok(jitsym_configure("gdb-reader"));
    assert_ok(jitsym_configure(NULL));
    audit_symfiles(&model, "gdb");
}

static void the_call_refuses_unknown_words_in_silence(void)
{
    static const char *const lists[] = {"gd", "gdbx", "gdb-", "off,x", "gdb;gdb-reader", "\xff"};

    assert_ok(jitsym_configure("gdb-reader"));
    add_functions(3);
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        capture_stderr();
        jitsym_status status = jitsym_configure(lists[i]);
        assert_string_equal(captured_stderr(), "");
        assert_int_equal(status, JITSYM_ERROR_UNKNOWN_OUTPUT);
        audit_symfiles(&model, "gdb-reader");
    }
}

/* As from a file saved with a byte order mark, and a line copied from a web page. */
static void invisible_characters_show_in_the_message(void)
{
    setenv("JITSYM", "\xef\xbb\xbfgdb-reader,\xc2\xa0stats\r\n", 1);
    capture_stderr();
    add_functions(1);
    const char *text = captured_stderr();

    assert_non_null(strstr(text, "\"\\xef\\xbb\\xbfgdb-reader\""));
    assert_non_null(strstr(text, "\"\\xc2\\xa0stats\""));
}

static void an_unknown_word_is_reported_once(void)
{
    setenv("JITSYM", "gbd,gdb-reader", 1);
    capture_stderr();
    jitsym_status status = jitsym_configure("gdb");
    add_functions(3);
    const char *text = captured_stderr();

    assert_ok(status);
    assert_non_null(strstr(text, "\"gbd\""));
    assert_non_null(strstr(text, "gdb-reader"));
    assert_string_equal(strchr(text, '\n'), "\n");
    audit_symfiles(&model, "gdb-reader");
}

static void a_variable_with_no_known_word_overrides_nothing(const void *list)
{
    setenv("JITSYM", list, 1);
    capture_stderr();
    add_functions(3);
    assert_in_range(strlen(captured_stderr()), 0, 500);
    audit_symfiles(&model, "gdb");
    assert_ok(jitsym_configure("gdb-reader"));
    audit_symfiles(&model, "gdb-reader");
}

static void the_variable_overrides_the_call(const void *list)
{
    setenv("JITSYM", list, 1);
    assert_ok(jitsym_configure("gdb"));
    add_functions(3);
    audit_symfiles(&model, list);
    assert_ok(jitsym_configure("gdb,gdb-reader"));
    assert_int_equal(jitsym_configure("nonsense"), JITSYM_ERROR_UNKNOWN_OUTPUT);
    audit_symfiles(&model, list);
}

static void the_variable_is_read_once(void)
{
    add_functions(1);
    setenv("JITSYM", "off", 1);
    assert_ok(jitsym_configure("gdb-reader"));
    audit_symfiles(&model, "gdb-reader");
}

static void off_records_nothing_but_checks_name_and_range(void)
{
    setenv("JITSYM", "off", 1);
    assert_ok(jitsym_add("f", at(0), 10));
    assert_ok(jitsym_add("f", at(10), 10));
    assert_int_equal(count_functions(), 0);
    assert_ok(jitsym_remove(at(50)));
    assert_ok(jitsym_move(at(50), at(60)));
    assert_ok(jitsym_remove_range(at(0), 10));
    assert_int_equal(jitsym_add("", at(0), 10), JITSYM_ERROR_NO_NAME);
    assert_int_equal(jitsym_add("f", at(0), 0), JITSYM_ERROR_ZERO_SIZE);
    assert_int_equal(jitsym_remove_range(at(0), SIZE_MAX), JITSYM_ERROR_RANGE_WRAPS);
    assert_int_equal(debugger_counts.events, 0);
}

static void an_output_turned_on_late_learns_of_live_functions(const void *outputs)
{
    assert_ok(jitsym_configure("off"));
    assert_ok(
        jitsym_add_listener(&(jitsym_listener){.struct_size = sizeof(jitsym_listener)}, 0, NULL));
    add_functions(2000);
    audit_symfiles(&model, "off");
    assert_ok(jitsym_configure(outputs));
    assert_in_range(debugger_counts.events, 1, 200);
    audit_symfiles(&model, outputs);
    add_functions(20);
    audit_symfiles(&model, outputs);
}

static void functions_outlast_a_spell_of_off(void)
{
    add_functions(40);
    assert_ok(jitsym_configure("off"));
    audit_symfiles(&model, "off");
    assert_int_equal(debugger_counts.symfiles, 0);
    add_functions(40);
    assert_ok(jitsym_configure("gdb"));
    audit_symfiles(&model, "gdb");
}

static void the_same_list_again_does_nothing(void)
{
    add_functions(40);
    size_t events = debugger_counts.events;
    assert_ok(jitsym_configure("gdb"));
    assert_int_equal(debugger_counts.events, events);
}

#define BOTH_SPELLINGS(spelling) \
    ISOLATED_WITH(spelled_in_the_variable, spelling), ISOLATED_WITH(spelled_in_the_call, spelling)

int main(void)
{
    static char long_word[10000];
    const struct CMUnitTest tests[] = {
        BOTH_SPELLINGS(&capitals),
        BOTH_SPELLINGS(&spaces),
        BOTH_SPELLINGS(&crlf),
        BOTH_SPELLINGS(&repeats),
        BOTH_SPELLINGS(&empty),
        BOTH_SPELLINGS(&blank),
        BOTH_SPELLINGS(&off),
        BOTH_SPELLINGS(&off_among_others),
        ISOLATED(gdb_is_the_default),
        ISOLATED(the_call_refuses_unknown_words_in_silence),
        ISOLATED(an_unknown_word_is_reported_once),
        ISOLATED(invisible_characters_show_in_the_message),
        ISOLATED_WITH(a_variable_with_no_known_word_overrides_nothing, ""),
        ISOLATED_WITH(a_variable_with_no_known_word_overrides_nothing, long_word),
        ISOLATED_WITH(the_variable_overrides_the_call, "gdb-reader"),
        ISOLATED_WITH(the_variable_overrides_the_call, "off"),
        ISOLATED(the_variable_is_read_once),
        ISOLATED(off_records_nothing_but_checks_name_and_range),
        FOR_BOTH_FORMATS(an_output_turned_on_late_learns_of_live_functions),
        ISOLATED(functions_outlast_a_spell_of_off),
        ISOLATED(the_same_list_again_does_nothing),
    };

    memset(long_word, 'x', sizeof long_word - 1);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
