/* Merges that are spread over many calls, and symfiles that grow with many arenas. Both happen only
 * with no debugger. */
#include "testsuite/unit/support/allocator.h"
#include "testsuite/unit/support/audit.h"
#include "testsuite/unit/support/jit_interface.h"
#include "testsuite/unit/support/plain_functions.h"

#include <jitsym/group.h>
#include <jitsym/patch.h>
#include <jitsym/variables.h>

enum { SLOT = 64, LARGE = 4096 /* more functions than any but the largest tier has */ };

static struct model model;
static uint32_t next_slot;

static void apply(struct change change)
{
    assert_ok(perform_change(&change));
    model_apply(&model, &change);
}

static struct function function_in(uintptr_t slot)
{
    static uint32_t last_id;
    return (struct function){.start = CODE_BASE + SLOT * slot, .size = 40, .id = ++last_id};
}

static void add_next(void)
{
    apply((struct change){.function = function_in(next_slot++)});
}

static const struct jit_entry *large_symfile(void)
{
    const struct jit_entry *entry = __jit_debug_descriptor.first;

    while (entry && parse_elf(entry->symfile).symbol_count < LARGE)
        entry = entry->next;
    return entry;
}

/* The image of a large symfile is the one block of this size. */
static void add_until_image_is_allocated(void (*add)(void))
{
    for (size_t before = allocator.live_bytes; allocator.live_bytes < before + 256 * 1024;) {
        before = allocator.live_bytes;
        add();
    }
}

static size_t add_until_merged(void (*add)(void))
{
    size_t calls = 0;

    for (; !large_symfile(); calls++) {
        assert_in_range(calls, 0, 2000);
        add();
    }
    return calls;
}

static void check_that_nothing_leaks(void)
{
    assert_ok(jitsym_remove_range(NULL, SIZE_MAX));
    assert_ok(jitsym_configure("off"));
    assert_int_equal(allocator.live_blocks, 0);
}

static void a_large_merge_takes_many_calls(const void *outputs)
{
    assert_ok(jitsym_configure(outputs));
    add_until_image_is_allocated(add_next);
    audit_symfiles(&model, outputs);
    assert_in_range(add_until_merged(add_next), 16, 200);
    audit_symfiles(&model, outputs);
    check_that_nothing_leaks();
}

static void a_merge_ends_with_its_functions(const void *outputs)
{
    assert_ok(jitsym_configure(outputs));
    add_until_image_is_allocated(add_next);
    check_that_nothing_leaks();
}

/* Each change is to a function that the merge has not written yet. */
static void change_in_mid_merge(const char *outputs, struct change change)
{
    assert_ok(jitsym_configure(outputs));
    add_until_image_is_allocated(add_next);
    add_next();
    apply(change);
    add_until_merged(add_next);
    audit_symfiles(&model, outputs);
    check_that_nothing_leaks();
}

static void a_removal_in_mid_merge(const void *outputs)
{
    change_in_mid_merge(outputs,
                        (struct change){.kind = CHANGE_REMOVE, .from = CODE_BASE + SLOT * LARGE});
}

static void a_move_out_in_mid_merge(const void *outputs)
{
    struct function moved = {.start = CODE_BASE - SLOT, .size = 40, .id = LARGE + 1};

    change_in_mid_merge(outputs, (struct change){CHANGE_MOVE, moved, CODE_BASE + SLOT * LARGE, 0});
}

static void a_commit_in_mid_merge(const void *outputs)
{
    struct function in_a_gap = {.start = CODE_BASE + SLOT * LARGE + 40, .size = 24, .id = 1 << 20};

    assert_ok(jitsym_configure(outputs));
    add_until_image_is_allocated(add_next);
    apply((struct change){.function = in_a_gap});
    for (int i = 0; i < 200; i++)
        add_next();
    audit_symfiles(&model, outputs);
    check_that_nothing_leaks();
}

/* The first allocation of a call is the builder's, and the merge's come next. */
static void add_with_failures(void)
{
    struct change change = {.function = function_in(next_slot++)};

    allocator.fail_at = allocator.calls + 2;
    jitsym_status status = perform_change(&change);
    allocator.fail_at = 0;
    if (status)
        assert_ok(perform_change(&change));
    model_apply(&model, &change);
}

static void memory_runs_out_in_mid_merge(const void *outputs)
{
    assert_ok(jitsym_configure(outputs));
    add_until_image_is_allocated(add_next);
    uint32_t period = next_slot;
    while (next_slot < 2 * period - 200)
        add_next();
    for (int i = 0; i < 1000; i++)
        add_with_failures();
    assert_true(allocator.failures > 0);
    audit_symfiles(&model, outputs);
    check_that_nothing_leaks();
}

static jitsym_type *structure;

static void add_with_variable(void)
{
    jitsym_builder *b = jitsym_begin("f");

    jitsym_local(b, JITSYM_FUNCTION_SCOPE, "v", structure);
    assert_ok(jitsym_commit(b, at(SLOT * (uintptr_t)next_slot++), SLOT));
}

/* The image was measured without the member. */
static void a_type_grows_in_mid_merge(void)
{
    static char name[JITSYM_MAX_NAME_LENGTH];
    jitsym_types *types = jitsym_types_create();

    structure = jitsym_struct_type(types, "s", 8);
    add_until_image_is_allocated(add_with_variable);
    memset(name, 'm', sizeof name - 1);
    assert_ok(jitsym_add_member(structure, name, jitsym_signed_type(types, "t", 8), 0));
    add_until_merged(add_with_variable);
    assert_non_null(memmem(large_symfile()->symfile, large_symfile()->size, name, sizeof name));
    assert_int_equal(parse_elf(large_symfile()->symfile).symbols[1].st_value, CODE_BASE);
    jitsym_types_release(types);
    check_that_nothing_leaks();
}

/* Its member is in no symfile of ours, but counts towards a batch. */
static void an_object_goes_in_mid_merge(void)
{
    static const Elf64_Ehdr object;
    jitsym_group_member member = {jitsym_begin("member"), at(SLOT * LARGE + 40), 24};
    jitsym_group_id id;

    assert_ok(jitsym_commit_group(&(jitsym_group){.struct_size = sizeof(jitsym_group),
                                                  .members = &member,
                                                  .member_count = 1,
                                                  .object = &object,
                                                  .object_size = sizeof object,
                                                  .flags = JITSYM_SHOW_OBJECT},
                                  &id));
    add_until_image_is_allocated(add_next);
    size_t before = allocator.live_bytes;
    assert_ok(jitsym_remove_group(id));
    assert_true(allocator.live_bytes < before - 256 * 1024);
    add_until_merged(add_next);
    audit_symfiles(&model, "gdb");
}

static void large_merges_wait_for_each_other(void)
{
    enum { ARENAS = 8, EACH = 16384 + 400 };

    for (uintptr_t i = 0; i < ARENAS * EACH; i++)
        assert_ok(jitsym_add("f", at(SLOT * (i % ARENAS * 2 * EACH + i / ARENAS)), SLOT));
    assert_in_range(count_symfiles(SYMFILE_DWARF), ARENAS, ARENAS * 44);
}

static void fill_arenas_in_turn(const char *outputs, uintptr_t arena_slots)
{
    enum { ARENAS = 100, COUNT = 20000 };

    assert_ok(jitsym_configure(outputs));
    for (uint32_t i = 0; i < COUNT; i++)
        apply((struct change){.function = function_in(i % ARENAS * arena_slots + i / ARENAS)});
    audit_symfiles(&model, outputs);
    assert_in_range(count_symfiles(SYMFILE_DWARF) + count_symfiles(SYMFILE_COMPACT), 1, 600);
    /* A rewritten symfile takes several blocks, and a builder one or two. */
    assert_in_range(allocator.calls, COUNT, 3 * COUNT);
    check_that_nothing_leaks();
}

static void arenas_that_fill_up(const void *outputs)
{
    fill_arenas_in_turn(outputs, 200);
}

static void arenas_far_apart(const void *outputs)
{
    fill_arenas_in_turn(outputs, 1 << 20);
}

/* A symfile must not grow into a range whose functions are in the registry, but have yet to be
 * placed: rewriting it would take them for those of its neighbours. */
static void ranges_move_to_the_ends_of_arenas(const void *outputs)
{
    enum { ARENAS = 100, ARENA_SLOTS = 1000, FILLED = 20, MOVED = 60 };

    assert_ok(jitsym_configure(outputs));
    for (uintptr_t i = 0; i < ARENAS * FILLED; i++)
        apply((struct change){.function = function_in(i % ARENAS * ARENA_SLOTS + i / ARENAS)});
    for (uintptr_t arena = 0; arena < ARENAS; arena += 7) {
        uintptr_t from = ARENAS * ARENA_SLOTS;
        uintptr_t to = arena * ARENA_SLOTS + FILLED;
        apply((struct change){.function = function_in(to + ARENA_SLOTS / 2)});
        for (uintptr_t i = 0; i < MOVED; i++) {
            struct change change = {.function = function_in(from + i)};
            assert_ok(perform_change(&change));
            change.function.start -= SLOT * (from - to);
            model_apply(&model, &change);
        }
        assert_ok(jitsym_move_range(at(SLOT * from), SLOT * MOVED, at(SLOT * to)));
        audit_symfiles(&model, outputs);
    }
    check_that_nothing_leaks();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FOR_BOTH_FORMATS(a_large_merge_takes_many_calls),
        FOR_BOTH_FORMATS(a_merge_ends_with_its_functions),
        FOR_BOTH_FORMATS(a_removal_in_mid_merge),
        FOR_BOTH_FORMATS(a_move_out_in_mid_merge),
        FOR_BOTH_FORMATS(a_commit_in_mid_merge),
        FOR_BOTH_FORMATS(memory_runs_out_in_mid_merge),
        ISOLATED(a_type_grows_in_mid_merge),
        ISOLATED(an_object_goes_in_mid_merge),
        ISOLATED(large_merges_wait_for_each_other),
        FOR_BOTH_FORMATS(arenas_that_fill_up),
        FOR_BOTH_FORMATS(arenas_far_apart),
        FOR_BOTH_FORMATS(ranges_move_to_the_ends_of_arenas),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
