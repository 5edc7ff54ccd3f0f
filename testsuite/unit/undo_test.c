/* Functions that a failed group had overlapped, while memory is too short to bring them back.
 * jitsym.faults/sweep.c covers their return after each single failure. */
#include "testsuite/unit/support/allocator.h"
#include "testsuite/unit/support/plain_functions.h"

#include <jitsym/group.h>
#include <jitsym/pieces.h>
#include <stdbool.h>

enum { SIZE = 16, PLAIN = 0, PIECE = 20, FAR_PIECE = 500, MEMBER = 40, LAST = 100 };

static jitsym_status verdict;
static jitsym_status verdict_from_the_last_on;
static jitsym_group_id old_group;
static bool old_group_has_ended;

static jitsym_status judge(void *context, const jitsym_function *function)
{
    (void)context;
    if (jitsym_function_code(function) == at(LAST))
        verdict = verdict_from_the_last_on;
    return verdict;
}

static void note_ending(void *context)
{
    (void)context;
    old_group_has_ended = true;
}

/* The group's first member frees three functions, and from its last on everything is refused. */
static jitsym_listener_id fail_a_group(jitsym_status status)
{
    jitsym_piece pieces[] = {{at(PIECE), SIZE}, {at(FAR_PIECE), SIZE}};
    jitsym_group_member old = {jitsym_begin("member"), at(MEMBER), SIZE};
    jitsym_listener_id id;

    assert_ok(jitsym_add("plain", at(PLAIN), SIZE));
    assert_ok(jitsym_commit_pieces(jitsym_begin("pieces"), pieces, 2));
    assert_ok(jitsym_commit_group(
        &(jitsym_group){sizeof(jitsym_group), &old, 1, .ended = note_ending}, &old_group));
    assert_ok(
        jitsym_add_listener(&(jitsym_listener){sizeof(jitsym_listener), .reserve = judge}, 0, &id));

    jitsym_group_member members[] = {{jitsym_begin("wide"), at(0), LAST},
                                     {jitsym_begin("last"), at(LAST), SIZE}};
    jitsym_group group = {.struct_size = sizeof group, .members = members, .member_count = 2};
    verdict_from_the_last_on = status;
    assert_int_equal(jitsym_commit_group(&group, NULL), status);
    assert_int_equal(count_functions(), 0);
    return id;
}

static void assert_nothing_is_left(jitsym_listener_id id)
{
    assert_true(old_group_has_ended);
    assert_ok(jitsym_remove_listener(id));
    assert_int_equal(count_functions(), 0);
    assert_ok(jitsym_configure("off"));
    assert_int_equal(allocator.live_blocks, 0);
}

static void they_return_with_the_memory(void)
{
    jitsym_listener_id id = fail_a_group(JITSYM_ERROR_NO_MEMORY);

    assert_int_equal(jitsym_add("new", at(PLAIN), SIZE), JITSYM_ERROR_NO_MEMORY);
    assert_int_equal(jitsym_move(at(PLAIN), at(1000)), JITSYM_ERROR_NO_MEMORY);
    verdict = JITSYM_OK;
    assert_ok(jitsym_move(at(PLAIN), at(1000)));
    assert_int_equal(count_functions(), 4);
    assert_int_equal(jitsym_group_at(at(MEMBER)), old_group);
    assert_false(old_group_has_ended);
    assert_ok(jitsym_remove(at(FAR_PIECE)));
    assert_int_equal(count_functions(), 2);
    assert_ok(jitsym_remove_range(NULL, SIZE_MAX));
    assert_nothing_is_left(id);
}

static void they_can_be_removed_meanwhile(void)
{
    jitsym_listener_id id = fail_a_group(JITSYM_ERROR_NO_MEMORY);

    assert_int_equal(jitsym_remove(at(PLAIN + 1)), JITSYM_ERROR_UNKNOWN_ADDRESS);
    assert_ok(jitsym_remove(at(PLAIN)));
    assert_ok(jitsym_remove_range(at(FAR_PIECE + 1), 1));
    assert_false(old_group_has_ended);
    assert_ok(jitsym_remove_group(old_group));
    assert_nothing_is_left(id);
}

static void another_refusal_is_final(void)
{
    jitsym_listener_id id = fail_a_group(JITSYM_ERROR_OUT_OF_RANGE);

    verdict = JITSYM_OK;
    assert_nothing_is_left(id);
}

int main(void)
{
    const struct CMUnitTest tests[] = {ISOLATED(they_return_with_the_memory),
                                       ISOLATED(they_can_be_removed_meanwhile),
                                       ISOLATED(another_refusal_is_final)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
