/* jitsym_lookup and jitsym_step outside signal handlers, and the memory that they and the unwind
 * output take. */
#include "registrar/lookup/readers.h"
#include "testsuite/unit/support/allocator.h"
#include "testsuite/unit/support/plain_functions.h"
#include "testsuite/unit/support/random.h"

#include <jitsym/lookup.h>
#include <jitsym/variables.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#include <unwind.h>

enum { RSP = JITSYM_X86_64_RSP, RBX = JITSYM_X86_64_RBX, SIZE = 32, NOTHING_FAILED = 42 };

static jitsym_location found = {.struct_size = sizeof found};
static char storage[8192];

static jitsym_status look_up(uintptr_t offset)
{
    return jitsym_lookup(at(offset), &found, storage, sizeof storage);
}

static jitsym_status add(uintptr_t offset, size_t size, uint32_t line)
{
    jitsym_builder *b = jitsym_begin("function");

    jitsym_line(b, 0, "/a.js", line, 0);
    jitsym_cfa(b, 1, RSP, 16);
    jitsym_saved(b, 1, RBX, -16);
    return jitsym_commit(b, at(offset), size);
}

static void enable(const char *outputs)
{
    assert_ok(jitsym_configure(outputs));
    assert_ok(jitsym_enable_lookup());
}

static void assert_place(const jitsym_location *location, const char *name, const char *file,
                         uint32_t line, uint32_t column)
{
    assert_non_null(location);
    assert_string_equal(location->name, name);
    assert_string_equal(location->file ? location->file : "(none)", file ? file : "(none)");
    assert_int_equal(location->line, line);
    assert_int_equal(location->column, column);
}

static void each_byte_has_its_line(void)
{
    char directory[4096];
    jitsym_builder *b = jitsym_begin("f");

    jitsym_declared_at(b, "/declared.js", 7);
    jitsym_line(b, 4, "relative.js", 8, 3);
    jitsym_line(b, 8, NULL, 0, 0);
    jitsym_line(b, 12, "/last.js", 9, 0);
    assert_ok(jitsym_commit(b, at(16), 16));
    assert_ok(jitsym_add("bare", at(32), 1));
    assert_int_equal(look_up(16), JITSYM_ERROR_LOOKUP_IS_OFF);
    assert_ok(jitsym_enable_lookup());
    assert_ok(jitsym_enable_lookup());

    assert_int_equal(look_up(15), JITSYM_ERROR_NOT_GENERATED_CODE);
    assert_int_equal(look_up(33), JITSYM_ERROR_NOT_GENERATED_CODE);
    assert_ok(look_up(19));
    assert_place(&found, "f", "/declared.js", 7, 0);
    assert_ok(look_up(24));
    assert_place(&found, "f", NULL, 0, 0);
    assert_ok(look_up(31));
    assert_place(&found, "f", "/last.js", 9, 0);
    assert_ok(look_up(32));
    assert_place(&found, "bare", NULL, 0, 0);

    assert_ok(look_up(20));
    assert_ok(jitsym_remove_range(NULL, SIZE_MAX));
    assert_place(&found, "f", "relative.js", 8, 3);
    assert_string_equal(found.directory, getcwd(directory, sizeof directory));
    assert_true(found.code == at(16) && found.size == 16 && !found.inlined_into);
}

static void inlined_callers_come_innermost_first(void)
{
    enable("off");
    jitsym_types *types = jitsym_types_create();
    jitsym_builder *b = jitsym_begin("outer");
    jitsym_scope middle =
        jitsym_inlined_call(b, JITSYM_FUNCTION_SCOPE, "middle", "/outer.js", 2, 5);
    jitsym_scope inner =
        jitsym_inlined_call(b, jitsym_block(b, middle), "inner", "/middle.js", 11, 6);

    jitsym_local(b, inner, "x", jitsym_signed_type(types, "int", 4));
    jitsym_line(b, 0, "/outer.js", 1, 0);
    jitsym_enter_scope(b, 4, inner);
    jitsym_line(b, 4, "/inner.js", 21, 7);
    jitsym_enter_scope(b, 8, middle);
    jitsym_line(b, 8, "/middle.js", 12, 0);
    assert_ok(jitsym_commit(b, at(0), SIZE));
    jitsym_types_release(types);

    assert_ok(look_up(3));
    assert_place(&found, "outer", "/outer.js", 1, 0);
    assert_null(found.inlined_into);
    assert_ok(look_up(8));
    assert_place(&found, "middle", "/middle.js", 12, 0);
    assert_place(found.inlined_into, "outer", "/outer.js", 2, 5);
    for (size_t size = 0; size == 0 || found.truncated; size++) {
        memset(storage, '#', sizeof storage);
        assert_ok(jitsym_lookup(at(7), &found, storage + 1, size));
        assert_int_equal(storage[1 + size], '#');
    }
    assert_ok(jitsym_remove(at(0)));
    assert_place(&found, "inner", "/inner.js", 21, 7);
    assert_place(found.inlined_into, "middle", "/middle.js", 11, 6);
    assert_place(found.inlined_into->inlined_into, "outer", "/outer.js", 2, 5);
    assert_null(found.inlined_into->inlined_into->inlined_into);
}

static void short_storage_truncates_and_is_not_overrun(void)
{
    enable("off");
    assert_ok(add(0, SIZE, 5));
    for (size_t size = 0; size < 20; size++) {
        memset(storage, '#', 64);
        assert_ok(jitsym_lookup(at(0), &found, size ? storage : NULL, size));
        assert_int_equal(storage[size], '#');
        assert_int_equal(found.truncated, size < sizeof "function" + sizeof "/a.js");
        assert_int_equal(strncmp(found.name, "function", size ? size - 1 : 0), 0);
        assert_int_equal(found.line, 5);
    }
}

static void bad_arguments_are_refused(void)
{
    jitsym_location small = {.struct_size = 8};
    jitsym_frame frame = {.struct_size = sizeof frame};

    enable("off");
    assert_int_equal(jitsym_lookup(at(0), NULL, NULL, 0), JITSYM_ERROR_INVALID_ARGUMENT);
    assert_int_equal(jitsym_lookup(at(0), &small, NULL, 0), JITSYM_ERROR_INVALID_ARGUMENT);
    assert_int_equal(jitsym_lookup(at(0), &found, NULL, 1), JITSYM_ERROR_INVALID_ARGUMENT);
    assert_int_equal(jitsym_lookup(NULL, &found, NULL, 0), JITSYM_ERROR_NOT_GENERATED_CODE);
    assert_int_equal(jitsym_frame_from_context(&frame, NULL), JITSYM_ERROR_INVALID_ARGUMENT);
    assert_int_equal(jitsym_step(NULL), JITSYM_ERROR_INVALID_ARGUMENT);
    assert_int_equal(jitsym_step(&(jitsym_frame){0}), JITSYM_ERROR_INVALID_ARGUMENT);
}

static void assert_no_step(jitsym_frame frame, jitsym_status status)
{
    jitsym_frame stepped = frame;

    assert_int_equal(jitsym_step(&stepped), status);
    assert_memory_equal(&stepped, &frame, sizeof frame);
}

static void a_step_stays_on_the_stack(void)
{
    uintptr_t stack[] = {77, 0x5001};
    jitsym_frame frame = {sizeof frame, at(SIZE), {[RSP] = (uintptr_t)stack}, stack, sizeof stack};

    enable("off");
    assert_ok(add(0, SIZE, 1));
    assert_ok(jitsym_add("bare", at(SIZE), SIZE));
    assert_no_step(frame, JITSYM_ERROR_NO_CALLER);
    frame.pc = at(1);
    for (int shift = -1; shift <= 1; shift += 2) {
        frame.registers[RSP] = (uintptr_t)stack + shift;
        assert_no_step(frame, JITSYM_ERROR_BAD_FRAME);
    }
    frame.registers[RSP] = (uintptr_t)stack;
    assert_ok(jitsym_step(&frame));
    assert_true(frame.pc == (void *)0x5000 && frame.registers[RBX] == 77 &&
                frame.registers[RSP] == (uintptr_t)(stack + 2));
}

static void a_step_follows_every_kind_of_rule(void)
{
    enum { R11 = JITSYM_X86_64_R11, R12 = JITSYM_X86_64_R12 };
    uintptr_t stack[] = {(uintptr_t)&stack[2], 0, 77, 0};
    jitsym_frame frame = {sizeof frame,
                          at(0),
                          {[RSP] = (uintptr_t)stack, [R11] = 0x5001, [R12] = 9},
                          stack,
                          sizeof stack};
    jitsym_builder *b = jitsym_begin("switched");

    enable("off");
    jitsym_cfa_loaded(b, 0, RSP, 0, 16);
    jitsym_saved(b, 0, RBX, -16);
    jitsym_held_in(b, 0, JITSYM_X86_64_RETURN_ADDRESS, R11);
    jitsym_undefined(b, 0, R12);
    jitsym_outermost(b, 1);
    assert_ok(jitsym_commit(b, at(0), SIZE));

    jitsym_frame base = frame;
    base.pc = at(1);
    assert_no_step(base, JITSYM_ERROR_NO_CALLER);
    assert_ok(jitsym_step(&frame));
    assert_true(frame.pc == (void *)0x5000 && frame.registers[RBX] == 77 && !frame.registers[R12] &&
                frame.registers[RSP] == (uintptr_t)(stack + 4));
}

/* Functions of many sizes replace and move over each other, first growing in number and then
 * thinning out. `gap` spreads them over many of the unwinder's tables. */
static void follow_a_model(unsigned gap)
{
    enum { CELLS = 30000, CHANGES = 60000 };
    static struct cell {
        uint32_t first, count, line; /* count 0: free */
    } cells[CELLS + 4];
    uint64_t seed = gap;

    enable("unwind");
    for (uint32_t change = 1; change <= CHANGES; change++) {
        uint32_t first = (uint32_t)random_below(&seed, CELLS);
        struct cell old = cells[random_below(&seed, CELLS)];
        struct cell new = {first, one_in(&seed, 8) ? 3 : 1, change};
        bool thinning = change > CHANGES / 2 && !one_in(&seed, 50);
        bool moving = !thinning && old.count && one_in(&seed, 4);

        if (moving) {
            new = (struct cell){first, old.count, old.line};
            assert_ok(jitsym_move(at(old.first * gap), at(first * gap)));
            memset(&cells[old.first], 0, old.count * sizeof *cells);
        } else if (thinning) {
            new.count = 4;
            assert_ok(jitsym_remove_range(at(first * gap), 3 * gap + SIZE));
        } else {
            assert_ok(add(first * gap, (new.count - 1) * gap + SIZE, new.line));
        }
        for (uint32_t i = first; i < first + new.count; i++)
            memset(&cells[cells[i].first], 0, cells[i].count * sizeof *cells);
        for (uint32_t i = first; i < first + new.count && !thinning; i++)
            cells[i] = new;
        for (uint32_t i = 0; change % (CHANGES / 4) == 0 && i < CELLS; i++) {
            const void *start = cells[i].count ? at(cells[i].first * gap) : NULL;
            assert_ptr_equal(look_up(i * gap + 1) ? NULL : found.code, start);
            assert_true(!start || found.line == cells[i].line);
            assert_ptr_equal(_Unwind_FindEnclosingFunction((void *)at(i * gap + 2)), start);
        }
    }
}

static void dense_functions_follow_a_model(void)
{
    follow_a_model(SIZE);
}

static void scattered_functions_follow_a_model(void)
{
    follow_a_model(8192);
}

static void memory_follows_the_live_functions(void)
{
    enum { COUNT = 20000, KEPT_EVERY = 20 };

    enable("off");
    for (unsigned i = 0; i < COUNT; i++)
        assert_ok(add(i * SIZE, SIZE, 1));
    size_t peak = allocator.live_bytes;
    for (unsigned i = 0; i < COUNT; i += KEPT_EVERY)
        assert_ok(jitsym_remove_range(at((i + 1) * SIZE), (KEPT_EVERY - 1) * SIZE));
    assert_in_range(allocator.live_bytes, 0, peak / 8);

    assert_ok(jitsym_configure("unwind"));
    size_t settled = allocator.live_bytes;
    for (unsigned i = 0; i < 3 * COUNT; i++) {
        assert_ok(add((COUNT + i) * SIZE, SIZE, 1));
        assert_ok(jitsym_remove_range(at((COUNT + i - 10) * SIZE), SIZE));
    }
    assert_in_range(allocator.live_bytes, 0, settled * 3 / 2);

    assert_ok(jitsym_remove_range(NULL, SIZE_MAX));
    assert_ok(jitsym_configure("off"));
    assert_in_range(allocator.live_blocks, 0, 1); /* the listener */
}

static size_t blocks_after_churn(void)
{
    for (unsigned i = 0; i < 100; i++)
        assert_ok(add(0, SIZE, 1));
    return allocator.live_blocks;
}

static void a_stalled_reader_delays_freeing_but_not_in_a_child(void)
{
    int status;

    enable("off");
    size_t usual = blocks_after_churn();
    struct jsym_reading reading = jsym_begin_reading();
    assert_true(blocks_after_churn() >= usual + 100);
    pid_t child = fork();
    if (child == 0) {
        bool freed = blocks_after_churn() == usual;
        jsym_end_reading(reading);
        _exit(!freed || blocks_after_churn() != usual);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    jsym_end_reading(reading);
    assert_int_equal(blocks_after_churn(), usual);
}

static void run_with_failure(size_t call, bool keep_failing)
{
    enum { COUNT = 40 };
    bool added[COUNT];

    for (unsigned i = 0; i < COUNT / 4; i++)
        added[i] = !add(i * SIZE, SIZE, 1);
    allocator.fail_at = allocator.calls + call;
    allocator.keep_failing = keep_failing;
    bool looks_up = !jitsym_enable_lookup();
    bool unwinds = !jitsym_configure("unwind");
    for (unsigned i = COUNT / 4; i < COUNT; i++)
        added[i] = !add(i * SIZE, SIZE, 1);
    for (unsigned i = 0; i < COUNT; i++) {
        assert_int_equal(!look_up(i * SIZE), looks_up && added[i]);
        assert_int_equal(_Unwind_FindEnclosingFunction((void *)at(i * SIZE + 2)) != NULL,
                         unwinds && added[i]);
    }
    assert_ok(jitsym_remove_range(NULL, SIZE_MAX));
    assert_ok(jitsym_configure("off"));
    assert_in_range(allocator.live_blocks, 0, looks_up);
    _exit(allocator.failures ? EXIT_SUCCESS : NOTHING_FAILED);
}

/* Fails each allocation in turn, alone and with all after it. */
static void no_failure_loses_a_function_or_leaks(void)
{
    int status = 0;

    for (size_t run = 2; WEXITSTATUS(status) != NOTHING_FAILED; run++) {
        pid_t child = fork();
        if (child == 0)
            run_with_failure(run / 2, run % 2);
        assert_int_equal(waitpid(child, &status, 0), child);
        assert_true(status == 0 || (WIFEXITED(status) && WEXITSTATUS(status) == NOTHING_FAILED));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ISOLATED(each_byte_has_its_line),
        ISOLATED(inlined_callers_come_innermost_first),
        ISOLATED(short_storage_truncates_and_is_not_overrun),
        ISOLATED(bad_arguments_are_refused),
        ISOLATED(a_step_stays_on_the_stack),
        ISOLATED(a_step_follows_every_kind_of_rule),
        ISOLATED(dense_functions_follow_a_model),
        ISOLATED(scattered_functions_follow_a_model),
        ISOLATED(memory_follows_the_live_functions),
        ISOLATED(a_stalled_reader_delays_freeing_but_not_in_a_child),
        ISOLATED(no_failure_loses_a_function_or_leaks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
