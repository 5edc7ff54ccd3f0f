/* Input that must be refused, with a status that names the cause and with nothing changed. */
#include "testsuite/unit/support/audit.h"
#include "testsuite/unit/support/fake_debugger.h"
#include "testsuite/unit/support/plain_functions.h"
#include "testsuite/unit/support/require.h"

#include <jitsym/lookup.h>
#include <string.h>

enum { SIZE = 100, ELSEWHERE = 1000, LAST_STATUS = JITSYM_ERROR_INDIRECT_PERSONALITY };

static struct model model;
static size_t events_before;

/* Refused calls aim at this function, so one that went halfway would destroy it. */
static void add_bystander(void)
{
    struct change change = {.kind = CHANGE_ADD, .function = {CODE_BASE, SIZE, 1, false}};

    assert_ok(watched_change(&model, &change));
    events_before = debugger_counts.events;
}

static void assert_unchanged(void)
{
    assert_int_equal(debugger_counts.events, events_before);
    audit_registry(&model);
    audit_symfiles(&model, "gdb");
}

#define assert_refused(call, status)    \
    do {                                \
        assert_int_equal(call, status); \
        assert_unchanged();             \
    } while (0)

#define assert_commit_refused(b, status) assert_refused(jitsym_commit(b, at(0), SIZE), status)

static void assert_accepted(jitsym_builder *b, const void *code, size_t size)
{
    assert_ok(jitsym_commit(b, code, size));
    assert_int_equal(count_functions(), 2);
    assert_ok(jitsym_remove(code));
    events_before = debugger_counts.events;
}

static const char *text_of_length(size_t length)
{
    static char text[JITSYM_MAX_NAME_LENGTH + 2];

    memset(text, 'f', length);
    text[length] = '\0';
    return text;
}

static void names(void)
{
    add_bystander();
    assert_refused(jitsym_add(NULL, at(0), SIZE), JITSYM_ERROR_NO_NAME);
    assert_refused(jitsym_add("", at(0), SIZE), JITSYM_ERROR_NO_NAME);
    assert_refused(jitsym_add(text_of_length(JITSYM_MAX_NAME_LENGTH + 1), at(0), SIZE),
                   JITSYM_ERROR_NAME_TOO_LONG);
    assert_accepted(jitsym_begin(text_of_length(JITSYM_MAX_NAME_LENGTH)), at(ELSEWHERE), SIZE);
}

static void code_ranges(void)
{
    const void *near_the_top = (const void *)(UINTPTR_MAX - SIZE);

    add_bystander();
    assert_refused(jitsym_add("f", NULL, SIZE), JITSYM_ERROR_NULL_ADDRESS);
    assert_refused(jitsym_add("f", at(0), 0), JITSYM_ERROR_ZERO_SIZE);
    assert_refused(jitsym_add("f", at(0), (size_t)JITSYM_MAX_CODE_SIZE + 1),
                   JITSYM_ERROR_CODE_TOO_LARGE);
    assert_refused(jitsym_add("f", near_the_top, SIZE + 1), JITSYM_ERROR_RANGE_WRAPS);
    assert_accepted(jitsym_begin("f"), at(ELSEWHERE), JITSYM_MAX_CODE_SIZE);
    assert_accepted(jitsym_begin("f"), near_the_top, SIZE);
}

static void removals_and_moves(void)
{
    add_bystander();
    assert_refused(jitsym_remove(NULL), JITSYM_ERROR_NULL_ADDRESS);
    assert_refused(jitsym_remove(at(1)), JITSYM_ERROR_UNKNOWN_ADDRESS);
    assert_refused(jitsym_remove(at(SIZE)), JITSYM_ERROR_UNKNOWN_ADDRESS);
    assert_refused(jitsym_remove((const void *)UINTPTR_MAX), JITSYM_ERROR_UNKNOWN_ADDRESS);
    assert_refused(jitsym_remove_range(at(0), 0), JITSYM_ERROR_ZERO_SIZE);
    assert_refused(jitsym_remove_range(at(0), SIZE_MAX), JITSYM_ERROR_RANGE_WRAPS);
    assert_refused(jitsym_move(NULL, at(0)), JITSYM_ERROR_NULL_ADDRESS);
    assert_refused(jitsym_move(at(0), NULL), JITSYM_ERROR_NULL_ADDRESS);
    assert_refused(jitsym_move(at(1), at(0)), JITSYM_ERROR_UNKNOWN_ADDRESS);
    assert_refused(jitsym_move(at(0), (const void *)(UINTPTR_MAX - SIZE + 1)),
                   JITSYM_ERROR_RANGE_WRAPS);
}

static void calls_with_nothing_to_do(void)
{
    add_bystander();
    assert_ok(jitsym_remove_range(NULL, CODE_BASE));
    assert_ok(jitsym_remove_range(at(SIZE), ELSEWHERE));
    assert_ok(jitsym_move(at(0), at(0)));
    jitsym_builder *b = jitsym_begin("f");
    jitsym_line(b, 0, "a.js", 1, 0);
    jitsym_discard(b);
    assert_unchanged();
}

static jitsym_builder *with_position(bool declared, const char *file, uint32_t line)
{
    jitsym_builder *b = jitsym_begin("f");

    if (declared)
        jitsym_declared_at(b, file, line);
    else
        jitsym_line(b, 0, file, line, 0);
    return b;
}

static void source_positions(void)
{
    add_bystander();
    for (int declared = 0; declared < 2; declared++) {
        assert_commit_refused(with_position(declared, NULL, 1), JITSYM_ERROR_NO_FILE);
        assert_commit_refused(with_position(declared, "", 1), JITSYM_ERROR_NO_FILE);
        assert_commit_refused(
            with_position(declared, text_of_length(JITSYM_MAX_FILE_LENGTH + 1), 1),
            JITSYM_ERROR_FILE_TOO_LONG);
        assert_commit_refused(with_position(declared, "a.js", JITSYM_MAX_LINE + 1u),
                              JITSYM_ERROR_LINE_TOO_LARGE);
        assert_accepted(
            with_position(declared, text_of_length(JITSYM_MAX_FILE_LENGTH), JITSYM_MAX_LINE),
            at(ELSEWHERE), SIZE);
        assert_accepted(with_position(declared, NULL, 0), at(ELSEWHERE), SIZE);
    }
}

/* Names each file twice, since only different ones count. */
static jitsym_builder *with_files(unsigned count)
{
    jitsym_builder *b = jitsym_begin("f");

    for (unsigned i = 0; i < 2 * count; i++) {
        char path[32];
        snprintf(path, sizeof path, "/%u.js", i % count);
        jitsym_line(b, i, path, 1, 0);
    }
    return b;
}

static void file_limit(void)
{
    add_bystander();
    assert_commit_refused(with_files(JITSYM_MAX_FILES + 1), JITSYM_ERROR_TOO_MANY_FILES);
    assert_accepted(with_files(JITSYM_MAX_FILES), at(ELSEWHERE), 2 * JITSYM_MAX_FILES);
}

static jitsym_builder *with_rows(uint32_t lines, uint32_t rules)
{
    jitsym_builder *b = jitsym_begin("f");

    for (uint32_t i = 0; i < lines; i++)
        jitsym_line(b, i, "a.js", i + 1, 0);
    for (uint32_t i = 0; i < rules; i++)
        jitsym_restored(b, i, JITSYM_X86_64_RBX);
    return b;
}

static void row_limit(void)
{
    add_bystander();
    assert_commit_refused(with_rows(JITSYM_MAX_ROWS + 1, 0), JITSYM_ERROR_TOO_MANY_ROWS);
    assert_commit_refused(with_rows(0, JITSYM_MAX_ROWS + 1), JITSYM_ERROR_TOO_MANY_ROWS);
    assert_accepted(with_rows(JITSYM_MAX_ROWS, JITSYM_MAX_ROWS), at(ELSEWHERE), JITSYM_MAX_ROWS);
}

/* Kinds 0 to 2 are the rules. A valid row follows, so that the one in question is not the last. */
static jitsym_builder *with_row(int kind, uint32_t offset, unsigned reg)
{
    jitsym_builder *b = jitsym_begin("f");

    if (kind == JITSYM_RULE_CFA)
        jitsym_cfa(b, offset, reg, 16);
    else if (kind == JITSYM_RULE_SAVED)
        jitsym_saved(b, offset, reg, -16);
    else if (kind == JITSYM_RULE_RESTORED)
        jitsym_restored(b, offset, reg);
    else
        jitsym_line(b, offset, "a.js", 2, 0);
    jitsym_line(b, 0, "a.js", 1, 0);
    jitsym_cfa(b, 0, JITSYM_X86_64_RSP, 8);
    return b;
}

static void offsets(void)
{
    add_bystander();
    for (int kind = 0; kind < 4; kind++) {
        assert_commit_refused(with_row(kind, SIZE + 1, 0), JITSYM_ERROR_OFFSET_PAST_END);
        assert_commit_refused(with_row(kind, UINT32_MAX, 0), JITSYM_ERROR_OFFSET_PAST_END);
        assert_accepted(with_row(kind, SIZE, 0), at(ELSEWHERE), SIZE);
    }
}

static void registers(void)
{
    add_bystander();
    for (int kind = JITSYM_RULE_CFA; kind <= JITSYM_RULE_RESTORED; kind++) {
        /* Past 256 too, where a number would wrap if it were narrowed before the check. */
        for (unsigned reg = 0; reg < 300; reg++) {
            if (kind == JITSYM_RULE_CFA ? reg <= JITSYM_X86_64_R15
                                        : reg <= JITSYM_X86_64_XMM15 && reg != JITSYM_X86_64_RSP)
                assert_accepted(with_row(kind, 1, reg), at(ELSEWHERE), SIZE);
            else
                assert_commit_refused(with_row(kind, 1, reg), JITSYM_ERROR_UNKNOWN_REGISTER);
        }
        assert_commit_refused(with_row(kind, 1, UINT32_MAX), JITSYM_ERROR_UNKNOWN_REGISTER);
    }
}

static jitsym_builder *with_more_errors(jitsym_builder *b)
{
    jitsym_line(b, 0, "a.js", 1, 0);
    jitsym_line(b, 0, "a.js", UINT32_MAX, 0);
    jitsym_declared_at(b, NULL, 1);
    jitsym_cfa(b, 0, 99, 0);
    jitsym_saved(b, 0, 99, 0);
    jitsym_restored(b, UINT32_MAX, 0);
    return b;
}

static void the_first_error_sticks(void)
{
    add_bystander();
    assert_commit_refused(with_more_errors(jitsym_begin("f")), JITSYM_ERROR_LINE_TOO_LARGE);
    assert_commit_refused(with_more_errors(jitsym_begin("")), JITSYM_ERROR_NO_NAME);
    assert_commit_refused(with_more_errors(with_position(false, "", 1)), JITSYM_ERROR_NO_FILE);
    assert_refused(jitsym_commit(with_more_errors(with_row(JITSYM_RULE_CFA, 0, 99)), NULL, 0),
                   JITSYM_ERROR_UNKNOWN_REGISTER);
    jitsym_discard(with_more_errors(jitsym_begin(NULL)));
    assert_accepted(jitsym_begin("f"), at(ELSEWHERE), SIZE);
}

static void a_null_builder_means_no_memory(void)
{
    add_bystander();
    assert_commit_refused(with_more_errors(NULL), JITSYM_ERROR_NO_MEMORY);
    jitsym_discard(NULL);
}

static void other_arguments(void)
{
    size_t count = 0;

    add_bystander();
    assert_refused(jitsym_configure("gdb-reader,nonsense"), JITSYM_ERROR_UNKNOWN_OUTPUT);
    assert_refused(jitsym_remove_listener(0), JITSYM_ERROR_UNKNOWN_LISTENER);
    assert_refused(jitsym_remove_listener(UINT64_MAX), JITSYM_ERROR_UNKNOWN_LISTENER);
    assert_refused(jitsym_for_each(NULL, 1, NULL, NULL), JITSYM_ERROR_INVALID_ARGUMENT);
    assert_refused(jitsym_for_each(at(0), 0, count_function, &count), JITSYM_ERROR_ZERO_SIZE);
    assert_refused(jitsym_for_each(at(0), SIZE_MAX, count_function, &count),
                   JITSYM_ERROR_RANGE_WRAPS);
    assert_int_equal(count, 0);
}

/* A stale or made-up id must not turn an output off, or stop the index of lookup. */
static void outputs_cannot_be_removed_as_listeners(void)
{
    add_bystander();
    assert_ok(jitsym_enable_lookup());
    for (jitsym_listener_id id = 1; id < 10; id++)
        assert_refused(jitsym_remove_listener(id), JITSYM_ERROR_UNKNOWN_LISTENER);
}

static void each_status_has_its_own_phrase(void)
{
    const char *unknown = jitsym_strerror((jitsym_status)10000);

    assert_non_null(unknown);
    assert_string_equal(jitsym_strerror((jitsym_status)-1), unknown);
    for (int status = JITSYM_OK; status <= LAST_STATUS; status++) {
        assert_string_not_equal(jitsym_strerror(status), unknown);
        for (int other = JITSYM_OK; other < status; other++)
            assert_string_not_equal(jitsym_strerror(status), jitsym_strerror(other));
    }
    assert_non_null(strstr(jitsym_strerror(JITSYM_ERROR_NAME_TOO_LONG), "65536"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ISOLATED(names),
        ISOLATED(code_ranges),
        ISOLATED(removals_and_moves),
        ISOLATED(calls_with_nothing_to_do),
        ISOLATED(source_positions),
        ISOLATED(file_limit),
        ISOLATED(row_limit),
        ISOLATED(offsets),
        ISOLATED(registers),
        ISOLATED(the_first_error_sticks),
        ISOLATED(a_null_builder_means_no_memory),
        ISOLATED(other_arguments),
        ISOLATED(outputs_cannot_be_removed_as_listeners),
        ISOLATED(each_status_has_its_own_phrase),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
