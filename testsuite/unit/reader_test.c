/* The reader on sound and damaged symfiles. Reads out of bounds show under AddressSanitizer. */
#include "testsuite/unit/support/jit_interface.h"
#include "testsuite/unit/support/mock_gdb.h"
#include "testsuite/unit/support/model.h"
#include "testsuite/unit/support/plain_functions.h"
#include "testsuite/unit/support/random.h"
#include "testsuite/unit/support/require.h"

enum { STRIDE = 64, SIZE = 60, VERSION_FIELD = sizeof(Elf64_Ehdr) + 8 };

static struct model model; /* the functions in the sample */
static uint8_t *sample;
static size_t sample_size;

static void change(struct change change)
{
    assert_ok(perform_change(&change));
    model_apply(&model, &change);
}

static void add(uintptr_t place, uint32_t id)
{
    change((struct change){.function = {CODE_BASE + place * STRIDE, SIZE, id, id % 4 == 0}});
}

/* Exactly as long as asked for, so that a read past the end is one past a block. */
static uint8_t *copy_of(const uint8_t *bytes, size_t size)
{
    return memcpy(zeroed(size, 1), bytes, size);
}

static const struct jit_entry *entry_of_kind(enum symfile_kind kind)
{
    const struct jit_entry *entry = __jit_debug_descriptor.first;

    while (entry && kind_of(entry) != kind)
        entry = entry->next;
    REQUIRE(entry, "the list has no symfile of kind %d", kind);
    return entry;
}

/* A symfile with sorted, erased and appended functions. */
static void make_sample(void)
{
    assert_ok(jitsym_configure("gdb-reader"));
    for (uint32_t i = 0; i < 24; i++)
        add(i, i + 1);
    for (uint32_t i = 0; i < 3; i++)
        add(8 - 2 * i, 101 + i);
    change((struct change){.kind = CHANGE_REMOVE, .from = CODE_BASE + STRIDE});

    const struct jit_entry *entry = entry_of_kind(SYMFILE_COMPACT);
    assert_int_equal(count_symfiles(SYMFILE_COMPACT), 1);
    assert_true(parse_elf(entry->symfile).symbol_count > model.count + 2);
    sample = copy_of(entry->symfile, sample_size = entry->size);
}

static struct mock_process process_with(const uint8_t *symfile, size_t size)
{
    return (struct mock_process){
        .symfile = symfile, .size = size, .descriptor = (uintptr_t)&__jit_debug_descriptor};
}

static void assert_unwound_by(const struct mock_process *process, struct frame frame)
{
    uint64_t cfa = process->registers[frame.cfa_reg] + (uint64_t)frame.cfa_distance;

    assert_int_equal(process->frame_id.stack_address, cfa);
    for (unsigned reg = 0; reg <= JITSYM_X86_64_RETURN_ADDRESS; reg++) {
        uint64_t value = reg == JITSYM_X86_64_RSP ? cfa : process->registers[reg];
        if (frame.saved[reg])
            value = mock_word_at(cfa + (uint64_t)frame.from_cfa[reg]);
        assert_int_equal(process->callers_registers[reg], value);
    }
}

static void a_sound_symfile_is_read_and_unwound(void)
{
    struct jsym_code_map map = {0};

    make_sample();
    struct mock_reading reading = mock_read_symbols(&map, sample, sample_size);
    assert_true(reading.taken);
    assert_true(reading.blocks >= model.count && reading.line_rows > model.count);
    assert_int_equal(reading.notices[JSYM_NOTICE_DAMAGED], 0);

    struct mock_process process = process_with(sample, sample_size);
    for (uintptr_t pc = CODE_BASE - STRIDE; pc < CODE_BASE + 26 * STRIDE; pc++) {
        const struct function *function = model_find(&model, pc);
        struct description d = function ? describe(*function) : (struct description){0};
        bool has_rules = false;
        for (size_t i = 0; i < d.rule_count; i++)
            has_rules |= d.rules[i].offset < SIZE;
        assert_int_equal(mock_unwind(&map, &process, pc), has_rules);
        if (function && has_rules) {
            assert_int_equal(process.frame_id.code_address, function->start);
            assert_unwound_by(&process, frame_at(d.rules, d.rule_count, pc - function->start));
        }
        free_description(&d);
    }
    jsym_code_map_clear(&map);
}

static void assert_declined(const uint8_t *symfile, size_t size, size_t too_new_notices)
{
    struct jsym_code_map map = {0};
    struct mock_process process = process_with(symfile, size);
    struct mock_reading reading = mock_read_symbols(&map, symfile, size);

    assert_false(reading.taken);
    assert_int_equal(reading.notices[JSYM_NOTICE_TOO_NEW], too_new_notices);
    assert_int_equal(reading.notices[JSYM_NOTICE_DAMAGED], 0);
    assert_false(mock_unwind(&map, &process, CODE_BASE));
}

static void other_symfiles_are_declined(void)
{
    static const uint8_t foreign[200] = "another JIT's format";

    make_sample();
    assert_ok(jitsym_configure("gdb,gdb-reader"));
    assert_declined(entry_of_kind(SYMFILE_DWARF)->symfile, entry_of_kind(SYMFILE_DWARF)->size, 0);
    assert_declined(entry_of_kind(SYMFILE_NAMES)->symfile, entry_of_kind(SYMFILE_NAMES)->size, 0);
    assert_declined(foreign, sizeof foreign, 0);
    assert_declined(foreign, 0, 0);

    sample[VERSION_FIELD]++;
    assert_declined(sample, sample_size, 1);
    sample[VERSION_FIELD]--;
    ((Elf64_Ehdr *)sample)->e_machine = EM_VAX;
    assert_declined(sample, sample_size, 1);
}

static void a_list_that_loops_is_given_up(void)
{
    struct jsym_code_map map = {0};

    make_sample();
    assert_true(mock_read_symbols(&map, sample, sample_size).taken);
    struct mock_process process = process_with(sample, 0);
    process.list_is_a_loop = true;
    assert_false(mock_unwind(&map, &process, CODE_BASE));
    jsym_code_map_clear(&map);
}

static struct {
    size_t reported;
    size_t declined;
    size_t unwound;
} outcomes;

/* The unwinder also gets a map from the sound symfile, as when the damage comes later. */
static void try_damaged(const uint8_t *symfile, size_t size, uint64_t *random)
{
    static struct jsym_code_map earlier;
    struct jsym_code_map map = {0};
    struct mock_process process = process_with(symfile, size);
    struct mock_reading reading = mock_read_symbols(&map, symfile, size);

    if (!earlier.arch)
        mock_read_symbols(&earlier, sample, sample_size);
    outcomes.reported += reading.notices[JSYM_NOTICE_DAMAGED];
    outcomes.declined += !reading.taken;
    for (size_t i = 0; i < model.count; i++)
        outcomes.unwound += mock_unwind(one_in(random, 2) ? &map : &earlier, &process,
                                        model.functions[i].start + random_below(random, STRIDE));
    jsym_code_map_clear(&map);
}

static void each_truncation(void)
{
    uint64_t random = 0;
    size_t needed = 0;

    make_sample();
    struct elf elf = parse_elf(sample);
    for (size_t i = 0; i < elf.section_count; i++)
        if (elf.sections[i].sh_offset + elf.sections[i].sh_size > needed &&
            !elf.sections[i].sh_addr)
            needed = elf.sections[i].sh_offset + elf.sections[i].sh_size;
    for (size_t size = 0; size <= needed; size++) {
        uint8_t *symfile = copy_of(sample, size);
        try_damaged(symfile, size, &random);
        free(symfile);
    }
    assert_int_equal(outcomes.reported + outcomes.declined, needed);
}

static void each_byte_changed(void)
{
    uint64_t random = 0;

    make_sample();
    uint8_t *symfile = copy_of(sample, sample_size);
    for (size_t i = 0; i < sample_size; i++) {
        const uint8_t values[] = {0, 0xff, sample[i] + 1, sample[i] ^ 0x80};
        for (size_t j = 0; j < COUNT_OF(values); j++) {
            symfile[i] = values[j];
            try_damaged(symfile, sample_size, &random);
        }
        symfile[i] = sample[i];
    }
    free(symfile);
    assert_true(outcomes.reported && outcomes.declined && outcomes.unwound);
}

static void seeded_bursts_of_damage(void)
{
    uint64_t random = 0;

    make_sample();
    for (int round = 0; round < 15000; round++) {
        uint8_t *symfile = copy_of(sample, sample_size);
        for (uint64_t bursts = 1 + random_below(&random, 8); bursts--;) {
            uint64_t word =
                one_in(&random, 2) ? random_magnitude(&random, 63) : ~random_magnitude(&random, 63);
            memcpy(symfile + random_below(&random, sample_size - sizeof word), &word,
                   1 + random_below(&random, sizeof word));
        }
        try_damaged(symfile, sample_size, &random);
        free(symfile);
    }
    assert_true(outcomes.reported && outcomes.declined && outcomes.unwound);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ISOLATED(a_sound_symfile_is_read_and_unwound),
        ISOLATED(other_symfiles_are_declined),
        ISOLATED(a_list_that_loops_is_given_up),
        ISOLATED(each_truncation),
        ISOLATED(each_byte_changed),
        ISOLATED(seeded_bursts_of_damage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
