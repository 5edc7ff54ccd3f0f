/* jitsym_lookup and jitsym_step at every byte of functions that are long enough for checkpoints. */
#include "testsuite/unit/support/plain_functions.h"
#include "testsuite/unit/support/random.h"

#include <jitsym/lookup.h>

enum { RSP = JITSYM_X86_64_RSP, RBX = JITSYM_X86_64_RBX, MAX_SIZE = 40000, SLOTS = 64 };

static const char *const files[] = {"/a.js", "/b.js"};

static struct state {
    uint32_t line, column, file;
    uint32_t frame_slots;
    uint32_t rbx_slot; /* counts down from the CFA; 0: not saved */
} expected[MAX_SIZE];

static void add_row(jitsym_builder *b, uint32_t offset, struct state *now, uint64_t *seed)
{
    now->line = one_in(seed, 4) ? (uint32_t)random_below(seed, 100000) : now->line + 1;
    now->column = one_in(seed, 4) ? (uint32_t)random_below(seed, 300) : now->column;
    now->file ^= one_in(seed, 8);
    jitsym_line(b, offset, files[now->file], now->line, now->column);
}

/* Changes to rbx are rare, so that its rule has to be carried over checkpoints. */
static void add_rule(jitsym_builder *b, uint32_t offset, struct state *now, uint64_t *seed)
{
    if (one_in(seed, 300)) {
        jitsym_as_at_entry(b, offset);
        now->rbx_slot = 0;
    }
    now->frame_slots = SLOTS / 2 + (uint32_t)random_below(seed, SLOTS / 2);
    jitsym_cfa(b, offset, RSP, (int32_t)(8 * now->frame_slots));
    if (one_in(seed, 150)) {
        now->rbx_slot = 2 + (uint32_t)random_below(seed, SLOTS / 2 - 2);
        jitsym_saved(b, offset, RBX, -8 * (int32_t)now->rbx_slot);
    }
}

static void add_function(uint32_t size, unsigned bytes_per_row, unsigned bytes_per_rule)
{
    jitsym_builder *b = jitsym_begin("long");
    struct state now = {.frame_slots = 1};
    uint64_t seed = size;

    jitsym_cfa(b, 0, RSP, 8);
    for (uint32_t offset = 0; offset < size; offset++) {
        if (one_in(&seed, bytes_per_row))
            add_row(b, offset, &now, &seed);
        if (one_in(&seed, bytes_per_rule))
            add_rule(b, offset, &now, &seed);
        expected[offset] = now;
    }
    assert_ok(jitsym_commit(b, at(0), size));
}

static void check_every_byte(uintptr_t start, uint32_t size)
{
    uintptr_t stack[SLOTS];
    char storage[64];

    for (size_t i = 0; i < SLOTS; i++)
        stack[i] = 1000 + i;
    for (uint32_t offset = 0; offset < size; offset++) {
        const struct state *state = &expected[offset];
        jitsym_location found = {.struct_size = sizeof found};
        jitsym_frame frame = {.struct_size = sizeof frame, .pc = at(start + offset)};

        assert_ok(jitsym_lookup(frame.pc, &found, storage, sizeof storage));
        assert_int_equal(found.line, state->line);
        if (state->line) {
            assert_int_equal(found.column, state->column);
            assert_string_equal(found.file, files[state->file]);
        }
        frame.registers[RSP] = (uintptr_t)stack;
        assert_ok(jitsym_step(&frame));
        assert_int_equal((uintptr_t)frame.pc + 1, stack[state->frame_slots - 1]);
        assert_int_equal(frame.registers[RBX],
                         state->rbx_slot ? stack[state->frame_slots - state->rbx_slot] : 0);
    }
}

static void the_first_checkpoints_come_at_any_length(void)
{
    assert_ok(jitsym_enable_lookup());
    for (uint32_t size = 1; size < 600; size++) {
        add_function(size, 3, 3);
        check_every_byte(0, size);
    }
}

static void lines_and_rules_are_long_by_themselves_and_can_move(void)
{
    static const unsigned spacings[][2] = {{1, 1}, {2, MAX_SIZE}, {MAX_SIZE, 2}, {40, 40}};

    assert_ok(jitsym_enable_lookup());
    for (size_t i = 0; i < sizeof spacings / sizeof *spacings; i++) {
        add_function(MAX_SIZE, spacings[i][0], spacings[i][1]);
        assert_ok(jitsym_move(at(0), at(MAX_SIZE)));
        check_every_byte(MAX_SIZE, MAX_SIZE);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ISOLATED(the_first_checkpoints_come_at_any_length),
        ISOLATED(lines_and_rules_are_long_by_themselves_and_can_move),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
