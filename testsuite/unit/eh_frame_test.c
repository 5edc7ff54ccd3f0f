/* <jitsym/eh_frame.h>, with tables laid out as JITs write them. Compilers' tables, GDB and
 * exceptions are in testsuite/jitsym.ehframe. */
#include "format/cfi.h"
#include "registrar/builder/builder.h"
#include "testsuite/unit/support/allocator.h"
#include "testsuite/unit/support/isolated.h"
#include "testsuite/unit/support/require.h"

#include <jitsym/eh_frame.h>
#include <jitsym/extend.h>
#include <sys/mman.h>
#include <unistd.h>

enum { CODE = 0x500000, SIZE = 32, ROOM = 1 << 24 };

/* Writing tables ------------------------------------------------------------------------------- */

/* In hexadecimal: the factors 1 and -8 and the return column; and the rules of a function's entry.
 */
#define FACTORS " 01 78 10 "
#define ENTRY " 0c0708 9001 "
#define PLAIN_CIE "01 00" FACTORS ENTRY

static uint8_t bytes[ROOM];
static jitsym_eh_frame table;
static size_t cie_position, entry_position;

static void put_number(uint64_t value, size_t size)
{
    REQUIRE(table.length + size <= ROOM, "the table is full");
    memcpy(bytes + table.length, &value, size);
    table.length += size;
}

/* Adds to the last entry. */
static void put(const char *hex)
{
    for (; *hex; hex++) {
        if (*hex != ' ') {
            put_number(strtoul((char[]){hex[0], hex[1], 0}, NULL, 16), 1);
            hex++;
        }
    }
    jsym_put_u32(bytes + entry_position, (uint32_t)(table.length - entry_position - 4));
}

static void add_cie(const char *hex)
{
    cie_position = entry_position = table.length;
    put_number(0, 8);
    put(hex);
}

static void begin_table(const char *cie)
{
    table = (jitsym_eh_frame){.struct_size = sizeof table, .bytes = bytes};
    add_cie(cie);
}

static void add_fde(size_t width, uint64_t start, uint64_t size, const char *hex)
{
    entry_position = table.length;
    put_number(0, 4);
    put_number(table.length - cie_position, 4);
    put_number(start, width);
    put_number(size, width);
    put(hex);
}

static void add_relative_fde(size_t width, uint64_t start, uint64_t size, const char *hex)
{
    uintptr_t base = (uintptr_t)(table.base ? table.base : bytes);

    add_fde(width, start - (base + table.length + 8), size, hex);
}

static void plain_table(const char *instructions)
{
    begin_table(PLAIN_CIE);
    add_fde(8, CODE, SIZE, instructions);
}

/* Reading them --------------------------------------------------------------------------------- */

static void print_rule(void *text, const jitsym_rule_row *row)
{
    static const char *const kinds[] = {"cfa",       "saved",  "restored", "held",
                                        "undefined", "loaded", "entry"};
    char *end = strchr(text, 0);

    end += sprintf(end, "%s%u %s r%u", end == text ? "" : ", ", row->offset, kinds[row->kind],
                   row->reg);
    if (row->value)
        end += sprintf(end, "%+d", row->value);
    if (row->addend)
        sprintf(end, " plus %u", row->addend);
}

static void assert_rules(jitsym_builder *b, const char *expected)
{
    char text[1024] = "";

    assert_int_equal(jitsym_builder_rules(b, print_rule, text), JITSYM_OK);
    assert_string_equal(text, expected);
}

static jitsym_builder *read_function(uintptr_t start, size_t size)
{
    jitsym_builder *b = jitsym_begin("f");

    assert_int_equal(jitsym_read_eh_frame(b, &table, (void *)start, size), JITSYM_OK);
    return b;
}

static void expect_rules(uintptr_t start, size_t size, const char *expected)
{
    jitsym_builder *b = read_function(start, size);

    assert_rules(b, expected);
    assert_int_equal(jitsym_commit(b, (void *)CODE, size), JITSYM_OK);
}

/* No public call reads it back. */
static void assert_personality(const jitsym_builder *b, uintptr_t routine, uintptr_t lsda)
{
    struct jsym_personality expected = {routine, lsda};

    assert_true(b->sections_length > sizeof expected);
    assert_memory_equal(b->sections + b->sections_length - sizeof expected, &expected,
                        sizeof expected);
}

static void expect_refusal_of(uintptr_t start, size_t size, jitsym_status status)
{
    jitsym_builder *b = jitsym_begin("f");

    jitsym_saved(b, 1, JITSYM_X86_64_RBX, -16);
    assert_int_equal(jitsym_read_eh_frame(b, &table, (void *)start, size), status);
    assert_rules(b, "1 saved r3-16");
    assert_int_equal(b->sections_length, 0);
    assert_int_equal(jitsym_commit(b, (void *)CODE, SIZE), JITSYM_OK);
}

static void expect_refusal(jitsym_status status)
{
    expect_refusal_of(CODE, SIZE, status);
}

/* What JITs write ------------------------------------------------------------------------------ */

#define PROLOGUE "41 0e10 8602 43 0d06"
#define PROLOGUE_RULES "0 cfa r7+8, 1 cfa r7+16, 1 saved r6-16, 4 cfa r6+16"

static void cranelift_with_absolute_addresses(void)
{
    begin_table(PLAIN_CIE);
    add_fde(8, CODE, SIZE, PROLOGUE);
    add_fde(8, 0, SIZE, "");
    for (int terminated = 0; terminated < 2; terminated++, put_number(0, 4)) {
        expect_rules(0, SIZE, "0 cfa r7+8");
        expect_rules(CODE, SIZE, PROLOGUE_RULES);
        expect_refusal_of(CODE + SIZE, 1, JITSYM_ERROR_NO_FDE);
        expect_refusal_of(CODE, SIZE + 1, JITSYM_ERROR_NO_FDE);
        expect_refusal_of(CODE - 1, 2, JITSYM_ERROR_NO_FDE);
    }
}

static void wasmtime_with_the_table_after_the_text(void)
{
    begin_table("01 7a5200" FACTORS "01 10" ENTRY);
    table.base = (void *)(CODE + 4096);
    add_relative_fde(8, CODE, SIZE, "00");
    add_relative_fde(8, CODE + SIZE, SIZE, "00" PROLOGUE);
    expect_rules(CODE + SIZE, SIZE, PROLOGUE_RULES);
}

static void cpython_for_perf(void)
{
    begin_table("01 7a5200" FACTORS "01 1b" ENTRY);
    add_fde(4, -(16 + table.length + 8), 11, "00" PROLOGUE "43 0c0708");
    expect_refusal_of(CODE, 11, JITSYM_ERROR_NO_FDE);
    table.base = (void *)(CODE + 16);
    expect_rules(CODE, 11, PROLOGUE_RULES ", 7 cfa r7+8");
}

static void cpython_for_gdb(void)
{
    begin_table("01 7a5200" FACTORS "01 00 0c0610 9001 8602");
    add_fde(8, CODE, SIZE, "00");
    expect_rules(CODE, SIZE, "0 cfa r6+16, 0 saved r6-16");
}

static void luajit_area_and_trace(void)
{
    begin_table("01 7a505200" FACTORS "0a 00 3412000000000000 1b 0000000000");
    uintptr_t trace = (uintptr_t)bytes + 1000;
    add_relative_fde(4, (uintptr_t)bytes + 60, 65536, "00");
    jitsym_builder *b = read_function(trace, SIZE);
    assert_rules(b, "0 cfa r7+8, 0 undefined r16");
    assert_personality(b, 0x1234, 0);

    begin_table("01 7a5200" FACTORS "01 23" ENTRY);
    add_fde(4, 0, SIZE, "00 8602 0e50 44 0e60");
    table.base = (void *)trace;
    assert_int_equal(jitsym_read_eh_frame(b, &table, (void *)trace, SIZE), JITSYM_OK);
    assert_rules(b, "0 cfa r7+8, 0 undefined r16, 0 entry r0, 0 cfa r7+80, 0 saved r6-16, "
                    "4 cfa r7+96");
    assert_personality(b, 0x1234, 0);
    jitsym_discard(b);
}

/* Rules ---------------------------------------------------------------------------------------- */

static void each_kind_of_rule(void)
{
    static const char *const cases[][2] = {
        {"0201 0e10 030100 0e18 0401000000 0e20", "1 cfa r7+16, 2 cfa r7+24, 3 cfa r7+32"},
        {"01 0500500000000000 12067e 41 137d", "5 cfa r6+16, 6 cfa r6+24"},
        {"41 050302 11117f 41 0603 0811",
         "1 saved r3-16, 1 saved r17+8, 2 restored r3, 2 restored r17"},
        {"41 091000 41 0710 41 d0", "1 held r16, 2 undefined r16, 3 restored r16"},
        {"41 0f03767806 41 0f057710062308 41 0d07",
         "1 loaded r6-8, 2 loaded r7+16 plus 8, 3 cfa r7+8"},
        {"41 0e10 8302 41 0a 0e08 c3 41 0b",
         "1 cfa r7+16, 1 saved r3-16, 2 cfa r7+8, 2 restored r3, 3 cfa r7+16, 3 saved r3-16"},
        {"140700 2e10 0831 00 41 0e10 60 0e08", "1 cfa r7+16"}};

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char expected[200];
        snprintf(expected, sizeof expected, "0 cfa r7+8, %s", cases[i][1]);
        plain_table(cases[i][0]);
        expect_rules(CODE, SIZE, expected);
    }
}

static void a_part_of_an_fde(void)
{
    plain_table("1003027700 41 c3" PROLOGUE "48 8303 44 1003027700");
    expect_rules(CODE + 8, 9, "0 cfa r6+16, 0 saved r6-16, 5 saved r3-24");
    expect_refusal_of(CODE + 8, 10, JITSYM_ERROR_UNSUPPORTED_CFI);
    expect_refusal_of(CODE, 8, JITSYM_ERROR_UNSUPPORTED_CFI);
}

static void personality_and_lsda(void)
{
    begin_table("03 7a504c5200" FACTORS "07 9b 00000040 1b 03" ENTRY);
    table.base = (void *)0x700000;
    add_fde(4, CODE, SIZE, "04 00100000");
    uintptr_t lsda = 0x700000 + table.length - 4 + 0x1000;
    add_fde(4, CODE + SIZE, SIZE, "04 00000000");
    expect_refusal(JITSYM_ERROR_INDIRECT_PERSONALITY);

    table.indirect_personality = abort;
    jitsym_builder *with = read_function(CODE, SIZE);
    jitsym_builder *without = read_function(CODE + SIZE + 1, 1);
    assert_personality(with, (uintptr_t)abort, lsda);
    assert_personality(without, (uintptr_t)abort, 0);
    jitsym_discard(with);
    jitsym_discard(without);

    expect_refusal_of(CODE + 1, 1, JITSYM_ERROR_UNSUPPORTED_CFI);
    put("41 2e10");
    expect_refusal_of(CODE + SIZE, SIZE, JITSYM_ERROR_UNSUPPORTED_CFI);
}

/* Compilers negate the state, and Cranelift sets it. */
static void signed_return_addresses_on_aarch64(void)
{
    struct jsym_fde fde;
    struct jsym_cfi_machine m;
    char states[SIZE] = "";

    begin_table("01 7a4200 04 78 1e 00 0c1f00");
    add_fde(8, CODE, 28, "00 41 2d 41 0a 2d 41 0b 41 16220130 41 16220131 41 2d");
    struct jsym_eh_frame data = {bytes, table.length, 0};
    assert_int_equal(jsym_find_fde(&data, 0, CODE, 28, &fde), JSYM_CFI_OK);
    jsym_cfi_start(&m, &jsym_aarch64, &data, &fde);
    while (jsym_cfi_next_row(&m))
        states[(m.start - CODE) / 4] = m.row.return_address_is_signed ? '1' : '0';
    assert_string_equal(states, "0101010");
}

/* Refusals ------------------------------------------------------------------------------------- */

static void what_a_record_cannot_hold(void)
{
    static const char *const instructions[] = {"1003027700",
                                               "1603027700",
                                               "140301",
                                               "8702",
                                               "090307",
                                               "091100",
                                               "b101",
                                               "057601",
                                               "0c1108",
                                               "0810",
                                               "2d",
                                               "3f",
                                               "0effffffff0f",
                                               "83ffffffff01",
                                               "0f027708",
                                               "0f00",
                                               "0f047708061a",
                                               "0f0777080623808004",
                                               "0a0a0a0a0a0a0a0a0a"};
    static const char *const cies[] = {"02 00" FACTORS,
                                       "01 656800" FACTORS,
                                       "01 7a5300" FACTORS "00",
                                       "01 7a5800" FACTORS "00",
                                       "01 7a5200" FACTORS "01 30",
                                       "01 7a5200" FACTORS "01 80",
                                       "01 7a5200" FACTORS "01 01",
                                       "01 7a4c00" FACTORS "01 80",
                                       "01 00 01 78 1e",
                                       "01 7a505200" FACTORS "06 1b 01000000 20",
                                       "01 7a424242424242424200" FACTORS "00"};

    for (size_t i = 0; i < COUNT_OF(instructions); i++) {
        plain_table(PROLOGUE);
        put(instructions[i]);
        expect_refusal(JITSYM_ERROR_UNSUPPORTED_CFI);
    }
    for (size_t i = 0; i < COUNT_OF(cies); i++) {
        begin_table(cies[i]);
        add_fde(8, CODE, SIZE, "00");
        expect_refusal(JITSYM_ERROR_UNSUPPORTED_CFI);

        add_cie(PLAIN_CIE);
        add_fde(8, CODE + SIZE, SIZE, "");
        expect_rules(CODE + SIZE, SIZE, "0 cfa r7+8");
    }
}

static void damage(void)
{
    static const char *const instructions[] = {
        "0b", "0c07", "0e80", "0301", "0f7f", "100305", "01 0000000000000000"};

    for (size_t i = 0; i < COUNT_OF(instructions); i++) {
        plain_table(PROLOGUE);
        put(instructions[i]);
        expect_refusal(JITSYM_ERROR_BAD_DEBUG_DATA);
    }
    for (uint32_t distance = 4; distance <= 4000; distance *= 1000) { /* to itself, and outside */
        plain_table("");
        jsym_put_u32(bytes + entry_position + 4, distance);
        expect_refusal(JITSYM_ERROR_BAD_DEBUG_DATA);
    }
    begin_table(PLAIN_CIE "41");
    add_fde(8, CODE, SIZE, "");
    expect_refusal(JITSYM_ERROR_BAD_DEBUG_DATA);
    begin_table(PLAIN_CIE);
    add_fde(8, CODE, UINT64_MAX, "");
    expect_refusal(JITSYM_ERROR_BAD_DEBUG_DATA);
}

static void every_truncation_before_a_guard_page(void)
{
    size_t page = (size_t)getpagesize();
    uint8_t *pages = mmap(0, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    assert_int_equal(mprotect(pages + page, page, PROT_NONE), 0);
    plain_table(PROLOGUE);
    while (table.length--) {
        bool is_whole = !table.length || table.length == entry_position;
        table.bytes = memcpy(pages + page - table.length, bytes, table.length);
        expect_refusal(is_whole ? JITSYM_ERROR_NO_FDE : JITSYM_ERROR_BAD_DEBUG_DATA);
    }
}

static void bad_arguments(void)
{
    plain_table("");
    const jitsym_eh_frame good = table;
    jitsym_builder *b = jitsym_begin("f");

    assert_int_equal(jitsym_read_eh_frame(b, NULL, NULL, 1), JITSYM_ERROR_INVALID_ARGUMENT);
    jitsym_discard(b);
    assert_int_equal(jitsym_read_eh_frame(NULL, &table, NULL, 1), JITSYM_ERROR_NO_MEMORY);
    assert_int_equal(jitsym_read_eh_frame(jitsym_begin(""), &table, NULL, 1), JITSYM_ERROR_NO_NAME);
    expect_refusal_of(CODE, 0, JITSYM_ERROR_ZERO_SIZE);
    expect_refusal_of(CODE, JITSYM_MAX_CODE_SIZE + 1, JITSYM_ERROR_CODE_TOO_LARGE);
    table.struct_size--;
    expect_refusal(JITSYM_ERROR_INVALID_ARGUMENT);
    table = good;
    table.position = table.length + 1;
    expect_refusal(JITSYM_ERROR_INVALID_ARGUMENT);
    table = good;
    table.bytes = NULL;
    expect_refusal(JITSYM_ERROR_INVALID_ARGUMENT);
    table.bytes = (void *)1;
    table.length = JITSYM_MAX_EH_FRAME_LENGTH + 1;
    expect_refusal(JITSYM_ERROR_OUT_OF_RANGE);
}

static void nothing_is_read_while_off(void)
{
    assert_int_equal(jitsym_configure("off"), JITSYM_OK);
    table = (jitsym_eh_frame){.struct_size = sizeof table, .bytes = (void *)1, .length = 100};
    jitsym_discard(read_function(CODE, SIZE));
}

/* Cost ----------------------------------------------------------------------------------------- */

static void running_out_of_memory(void)
{
    begin_table("01 7a5000" FACTORS "05 03 34120000" ENTRY);
    add_fde(8, CODE, 1000, "00");
    for (int i = 0; i < 100; i++)
        put("41 0e10 41 0e08");
    jitsym_discard(jitsym_begin("the first call allocates"));
    size_t live_blocks = allocator.live_blocks;
    size_t nth = 0;

    for (jitsym_status status = JITSYM_ERROR_NO_MEMORY; status;) {
        jitsym_builder *b = jitsym_begin("f");
        allocator.fail_at = allocator.calls + ++nth;
        status = jitsym_read_eh_frame(b, &table, (void *)CODE, 1000);
        allocator.fail_at = 0;
        assert_int_equal(status, allocator.failures == nth ? JITSYM_ERROR_NO_MEMORY : JITSYM_OK);
        assert_int_equal(jitsym_commit(b, (void *)CODE, 1000), status);
        assert_true(!status || allocator.live_blocks == live_blocks);
    }
    assert_true(nth > 4); /* the rules grow three times, and then there is the personality */
}

/* A few bytes can stand for many rules. */
static void too_many_rules(void)
{
    begin_table(PLAIN_CIE);
    add_fde(8, CODE, ROOM, "");
    for (int i = 0; i <= JITSYM_MAX_ROWS / 16; i++)
        put("0a 8002 8102 8202 8302 8402 8502 8602 8802 41 0b 41");
    jitsym_builder *b = jitsym_begin("f");
    assert_int_equal(jitsym_read_eh_frame(b, &table, (void *)CODE, ROOM),
                     JITSYM_ERROR_TOO_MANY_ROWS);
    assert_int_equal(jitsym_commit(b, (void *)CODE, ROOM), JITSYM_ERROR_TOO_MANY_ROWS);
}

/* Each FDE loses its length once the search is past it, so no search can start again at the top. */
static void functions_in_order_cost_one_pass(void)
{
    begin_table(PLAIN_CIE);
    for (uintptr_t i = 0; i < 100; i++)
        add_fde(8, CODE + i * SIZE, SIZE, PROLOGUE);
    expect_rules(CODE, SIZE, PROLOGUE_RULES);
    for (uintptr_t i = 1; i < 100; i++) {
        size_t previous = table.position;
        expect_rules(CODE + i * SIZE, SIZE, PROLOGUE_RULES);
        jsym_put_u32(bytes + previous, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ISOLATED(cranelift_with_absolute_addresses),
        ISOLATED(wasmtime_with_the_table_after_the_text),
        ISOLATED(cpython_for_perf),
        ISOLATED(cpython_for_gdb),
        ISOLATED(luajit_area_and_trace),
        ISOLATED(each_kind_of_rule),
        ISOLATED(a_part_of_an_fde),
        ISOLATED(personality_and_lsda),
        ISOLATED(signed_return_addresses_on_aarch64),
        ISOLATED(what_a_record_cannot_hold),
        ISOLATED(damage),
        ISOLATED(every_truncation_before_a_guard_page),
        ISOLATED(bad_arguments),
        ISOLATED(nothing_is_read_while_off),
        ISOLATED(running_out_of_memory),
        ISOLATED(too_many_rules),
        ISOLATED(functions_in_order_cost_one_pass),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
