/* What <jitsym/listener.h> promises on one thread. */
#include "testsuite/unit/support/jit_interface.h"
#include "testsuite/unit/support/plain_functions.h"

#include <stdio.h>

/* Writes down what it hears, and may do more after each callback. */
struct ear {
    char heard[512];
    jitsym_listener_id id;
    const char *refused_name;
    const char *act_on; /* the callback's name; NULL for all */
    void (*act)(struct ear *);
    struct ear *other;
};

static void hear(struct ear *ear, const char *callback, const jitsym_function *function)
{
    size_t used = strlen(ear->heard);
    char *end = ear->heard + used;

    if (function)
        snprintf(end, sizeof ear->heard - used, "%s %s@%lu, ", callback,
                 jitsym_function_name(function),
                 (uintptr_t)jitsym_function_code(function) - CODE_BASE);
    else
        snprintf(end, sizeof ear->heard - used, "%s.", callback);
    if (ear->act && (!ear->act_on || strcmp(ear->act_on, callback) == 0))
        ear->act(ear);
}

static void on_emitted(void *ear, const jitsym_function *function)
{
    hear(ear, "emitted", function);
}

static void on_moved(void *ear, const jitsym_function *function, const void *from)
{
    char text[32];

    snprintf(text, sizeof text, "moved %lu", (uintptr_t)from - CODE_BASE);
    hear(ear, text, function);
}

static void on_freed(void *ear, const jitsym_function *function)
{
    hear(ear, "freed", function);
}

static jitsym_status on_reserve(void *context, const jitsym_function *function)
{
    struct ear *ear = context;

    hear(ear, "reserve", function);
    return ear->refused_name && strcmp(ear->refused_name, jitsym_function_name(function)) == 0
               ? JITSYM_ERROR_OUTPUT_FAILED
               : JITSYM_OK;
}

static void on_settled(void *ear)
{
    hear(ear, "settled", NULL);
}

static jitsym_listener listener_for(struct ear *ear)
{
    return (jitsym_listener){.struct_size = sizeof(jitsym_listener),
                             .context = ear,
                             .emitted = on_emitted,
                             .moved = on_moved,
                             .freed = on_freed,
                             .reserve = on_reserve,
                             .settled = on_settled};
}

static jitsym_status attach(struct ear *ear, unsigned flags)
{
    jitsym_listener listener = listener_for(ear);
    jitsym_status status = jitsym_add_listener(&listener, flags, &ear->id);

    explicit_bzero(&listener, sizeof listener);
    return status;
}

#define assert_heard(ear, text)                 \
    do {                                        \
        assert_string_equal((ear).heard, text); \
        (ear).heard[0] = '\0';                  \
    } while (0)

static void add_three(void)
{
    assert_ok(jitsym_add("c", at(20), 10));
    assert_ok(jitsym_add("a", at(0), 10));
    assert_ok(jitsym_add("b", at(10), 10));
}

static void each_hears_each_event_once_and_in_order(const void *outputs)
{
    struct ear ears[3] = {0};

    assert_ok(jitsym_configure(outputs));
    for (int i = 0; i < 3; i++)
        assert_ok(attach(&ears[i], 0));
    add_three();
    assert_ok(jitsym_add("d", at(5), 10));
    assert_ok(jitsym_move(at(5), at(12)));
    assert_ok(jitsym_remove(at(12)));
    for (int i = 0; i < 3; i++)
        assert_heard(ears[i], "reserve c@20, emitted c@20, settled."
                              "reserve a@0, emitted a@0, settled."
                              "reserve b@10, emitted b@10, settled."
                              "reserve d@5, freed a@0, freed b@10, emitted d@5, settled."
                              "reserve d@12, freed c@20, moved 5 d@12, settled."
                              "freed d@12, settled.");
}

static void a_late_one_hears_only_what_becomes_of_older_code(void)
{
    struct ear ear = {0};

    add_three();
    assert_ok(attach(&ear, 0));
    assert_heard(ear, "");
    assert_ok(jitsym_move(at(0), at(50)));
    assert_heard(ear, "reserve a@50, moved 0 a@50, settled.");
    assert_ok(jitsym_remove_range(NULL, SIZE_MAX));
    assert_heard(ear, "freed b@10, freed c@20, freed a@50, settled.");
}

static void a_replay_goes_to_the_new_one_alone(void)
{
    struct ear old = {0};
    struct ear new = {0};

    add_three();
    assert_ok(attach(&old, 0));
    assert_ok(attach(&new, JITSYM_REPLAY));
    assert_heard(new, "reserve a@0, emitted a@0, reserve b@10, emitted b@10, "
                      "reserve c@20, emitted c@20, settled.");
    assert_heard(old, "");
}

static void one_that_refuses_its_replay_is_not_added(void)
{
    struct ear ear = {.refused_name = "b"};

    add_three();
    assert_int_equal(attach(&ear, JITSYM_REPLAY), JITSYM_ERROR_OUTPUT_FAILED);
    assert_int_equal(ear.id, 0);
    assert_ok(jitsym_remove(at(0)));
    assert_heard(ear, "reserve a@0, emitted a@0, reserve b@10, settled.");
}

static void a_refusal_stops_the_change_for_all(void)
{
    struct ear before = {0};
    struct ear refuser = {.refused_name = "a"};
    struct ear after = {0};

    add_three();
    assert_ok(attach(&before, 0));
    assert_ok(attach(&refuser, 0));
    assert_ok(attach(&after, 0));
    assert_int_equal(jitsym_add("a", at(5), 30), JITSYM_ERROR_OUTPUT_FAILED);
    assert_int_equal(jitsym_move(at(0), at(20)), JITSYM_ERROR_OUTPUT_FAILED);
    assert_heard(before, "reserve a@5, settled.reserve a@20, settled.");
    assert_heard(after, "settled.settled.");
    assert_ok(jitsym_remove_range(NULL, SIZE_MAX));
    assert_heard(after, "freed a@0, freed b@10, freed c@20, settled.");
    assert_null(__jit_debug_descriptor.first);
}

static void a_removed_one_hears_no_more(void)
{
    struct ear gone = {0};
    struct ear next = {0};

    assert_ok(attach(&gone, 0));
    assert_ok(jitsym_remove_listener(gone.id));
    assert_ok(attach(&next, 0));
    assert_int_not_equal(gone.id, 0);
    assert_int_not_equal(gone.id, next.id);
    assert_int_equal(jitsym_remove_listener(gone.id), JITSYM_ERROR_UNKNOWN_LISTENER);
    assert_ok(jitsym_add("a", at(0), 10));
    assert_heard(gone, "");
    assert_heard(next, "reserve a@0, emitted a@0, settled.");
}

static void remove_other(struct ear *ear)
{
    assert_ok(jitsym_remove_listener(ear->other->id));
    assert_int_equal(jitsym_remove_listener(ear->other->id), JITSYM_ERROR_UNKNOWN_LISTENER);
    ear->act = NULL;
}

static void a_callback_may_remove_any_listener(void)
{
    static const char *const cut_short[] = {"freed a@0, ", "freed a@0, ", ""};

    for (int target = 0; target < 3; target++) {
        struct ear ears[3] = {[1] = {.act = remove_other, .other = &ears[target]}};
        add_three();
        for (int i = 0; i < 3; i++)
            assert_ok(attach(&ears[i], 0));
        assert_ok(jitsym_remove_range(at(0), 30));
        for (int i = 0; i < 3; i++) {
            assert_heard(ears[i], i == target ? cut_short[i]
                                              : "freed a@0, freed b@10, freed c@20, settled.");
            assert_int_equal(jitsym_remove_listener(ears[i].id) == JITSYM_OK, i != target);
        }
    }
}

static void one_may_remove_itself_in_its_replay(void)
{
    struct ear ear = {.act_on = "emitted", .act = remove_other, .other = &ear};

    add_three();
    assert_ok(attach(&ear, JITSYM_REPLAY));
    assert_ok(jitsym_remove(at(0)));
    assert_heard(ear, "reserve a@0, emitted a@0, ");
}

static int reentries;

static void try_to_reenter(struct ear *ear)
{
    jitsym_listener listener = listener_for(ear);
    jitsym_builder *b = jitsym_begin("x");

    jitsym_line(b, 0, "a.js", 1, 0);
    assert_int_equal(jitsym_commit(b, at(100), 10), JITSYM_ERROR_IN_CALLBACK);
    assert_int_equal(jitsym_add("x", at(100), 10), JITSYM_ERROR_IN_CALLBACK);
    assert_int_equal(jitsym_remove(at(20)), JITSYM_ERROR_IN_CALLBACK);
    assert_int_equal(jitsym_remove_range(NULL, SIZE_MAX), JITSYM_ERROR_IN_CALLBACK);
    assert_int_equal(jitsym_move(at(20), at(100)), JITSYM_ERROR_IN_CALLBACK);
    assert_int_equal(jitsym_configure("off"), JITSYM_ERROR_IN_CALLBACK);
    assert_int_equal(jitsym_add_listener(&listener, 0, NULL), JITSYM_ERROR_IN_CALLBACK);
    assert_in_range(count_functions(), 2, 3);
    reentries++;
}

static void reenter_from_visitor(void *ear, const jitsym_function *function)
{
    (void)function;
    try_to_reenter(ear);
}

static void changes_from_a_callback_are_refused(void)
{
    struct ear ear = {.act = try_to_reenter};

    add_three();
    assert_ok(attach(&ear, JITSYM_REPLAY));
    assert_int_equal(reentries, 7);
    ear.heard[0] = '\0';
    assert_ok(jitsym_add("d", at(0), 10));
    assert_ok(jitsym_move(at(0), at(50)));
    assert_ok(jitsym_for_each(NULL, SIZE_MAX, reenter_from_visitor, &ear));
    assert_heard(ear, "reserve d@0, freed a@0, emitted d@0, settled."
                      "reserve d@50, moved 0 d@50, settled.");
    assert_int_equal(reentries, 7 + 7 + 3);
}

/* With "off", only the listener keeps the library from doing nothing. */
static void try_to_add(struct ear *ear)
{
    assert_ok(jitsym_remove_listener(ear->id));
    assert_int_equal(jitsym_add("x", at(100), 10), JITSYM_ERROR_IN_CALLBACK);
    assert_int_equal(jitsym_remove(at(100)), JITSYM_ERROR_IN_CALLBACK);
    assert_int_equal(jitsym_move(at(100), at(200)), JITSYM_ERROR_IN_CALLBACK);
    assert_int_equal(jitsym_remove_range(at(100), 10), JITSYM_ERROR_IN_CALLBACK);
}

static void changes_from_the_first_callback_after_off_are_refused(void)
{
    struct ear ear = {.act = try_to_add};

    assert_ok(jitsym_configure("off"));
    assert_ok(attach(&ear, JITSYM_REPLAY));
    assert_heard(ear, "settled.");
}

static void hear_function(void *ear, const jitsym_function *function)
{
    hear(ear, "has", function);
}

static void list_to_other(struct ear *ear)
{
    assert_ok(jitsym_for_each(NULL, SIZE_MAX, hear_function, ear->other));
}

static void reserve_sees_before_and_settled_sees_after(void)
{
    struct ear lists = {0};
    struct ear before = {.act_on = "reserve", .act = list_to_other, .other = &lists};
    struct ear after = {.act_on = "settled", .act = list_to_other, .other = &lists};

    add_three();
    assert_ok(attach(&before, 0));
    assert_ok(attach(&after, 0));
    assert_ok(jitsym_move(at(0), at(25)));
    assert_heard(lists, "has a@0, has b@10, has c@20, has b@10, has a@25, ");
}

static void any_callback_may_be_null(void)
{
    struct ear ear = {0};
    jitsym_listener deaf = {.struct_size = sizeof deaf};
    jitsym_listener half = {.struct_size = sizeof half, .context = &ear, .freed = on_freed};

    add_three();
    assert_ok(jitsym_add_listener(&deaf, JITSYM_REPLAY, NULL));
    assert_ok(jitsym_add_listener(&half, JITSYM_REPLAY, NULL));
    assert_ok(jitsym_add("d", at(0), 10));
    assert_ok(jitsym_move(at(0), at(10)));
    assert_heard(ear, "freed a@0, freed b@10, ");
}

static void assert_invalid(const jitsym_listener *listener, unsigned flags)
{
    jitsym_listener_id id = 1;

    assert_int_equal(jitsym_add_listener(listener, flags, &id), JITSYM_ERROR_INVALID_ARGUMENT);
    assert_int_equal(id, 0);
}

static void sizes_and_flags_from_other_releases(void)
{
    struct ear ear = {0};
    struct {
        jitsym_listener known;
        void *added_later;
    } later = {listener_for(&ear), &ear};

    assert_invalid(NULL, 0);
    for (unsigned flag = JITSYM_REPLAY << 1; flag; flag <<= 1)
        assert_invalid(&later.known, flag);
    const size_t sizes[] = {0, sizeof later.known - 1, SIZE_MAX, sizeof later};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        later.known.struct_size = sizes[i];
        assert_invalid(&later.known, 0);
    }
    later.added_later = NULL;
    assert_ok(jitsym_add_listener(&later.known, 0, NULL));
    assert_ok(jitsym_add("a", at(0), 10));
    assert_heard(ear, "reserve a@0, emitted a@0, settled.");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ISOLATED_WITH(each_hears_each_event_once_and_in_order, "gdb,gdb-reader"),
        ISOLATED_WITH(each_hears_each_event_once_and_in_order, "off"),
        ISOLATED(a_late_one_hears_only_what_becomes_of_older_code),
        ISOLATED(a_replay_goes_to_the_new_one_alone),
        ISOLATED(one_that_refuses_its_replay_is_not_added),
        ISOLATED(a_refusal_stops_the_change_for_all),
        ISOLATED(a_removed_one_hears_no_more),
        ISOLATED(a_callback_may_remove_any_listener),
        ISOLATED(one_may_remove_itself_in_its_replay),
        ISOLATED(changes_from_a_callback_are_refused),
        ISOLATED(changes_from_the_first_callback_after_off_are_refused),
        ISOLATED(reserve_sees_before_and_settled_sees_after),
        ISOLATED(any_callback_may_be_null),
        ISOLATED(sizes_and_flags_from_other_releases),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
