/* Stack maps that no installed LLVM writes: the older versions, several in one section, and damage.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <jitsym/stackmap.h>
#include <string.h>

static uint8_t bytes[1024];
static size_t size, record_count_at, kind_at, constant_index_at;

static void put(uint64_t value, size_t width)
{
    memcpy(bytes + size, &value, width);
    size += width;
}

static void put_location(unsigned version, unsigned kind, unsigned reg, int32_t value)
{
    kind_at = size;
    put(kind, version == 3 ? 2 : 1);
    put(8, version == 3 ? 2 : 1);
    put(reg, version == 3 ? 4 : 2);
    constant_index_at = size;
    put((uint32_t)value, 4);
}

/* One function, and one record at offset 16 with each kind of location. */
static void put_map(unsigned version, uint64_t address)
{
    put(version, 4);
    for (int count = 0; count < 3; count++)
        put(1, 4);
    put(address, 8);
    put(40, 8);
    record_count_at = size;
    put(1, version > 1 ? 8 : 0);
    put(address << 32, 8);

    put(7, 8);
    put(16, 4);
    put(5 << 16, 4);
    put_location(version, JITSYM_LOCATION_REGISTER, 3, 0);
    put_location(version, JITSYM_LOCATION_DIRECT, 6, -8);
    put_location(version, JITSYM_LOCATION_INDIRECT, 6, -8);
    put_location(version, JITSYM_LOCATION_CONSTANT, 0, -5);
    put_location(version, JITSYM_LOCATION_LARGE_CONSTANT, 0, 0);
    put(0, size % 8);
    put(1 << 16, 4);
    put(16 << 24 | 17, 4);
}

static const void *read_register(void *registers, unsigned reg, size_t *width)
{
    *width = 8;
    return reg ? (uint64_t *)registers + reg : NULL;
}

static void every_version_in_one_section(void **state)
{
    uint64_t frame[2] = {1234};
    uint64_t registers[8] = {[3] = 55, [6] = (uintptr_t)&frame[1]};
    jitsym_stackmap *map;
    uint64_t value;

    (void)state;
    size = 0;
    for (uint64_t version = 1; version <= 3; version++)
        put_map((unsigned)version, version << 12);
    assert_int_equal(jitsym_stackmap_parse(bytes, size, &map), JITSYM_OK);
    for (uint64_t n = 1; n <= 3; n++) {
        const jitsym_stackmap_record *record = jitsym_stackmap_find_id(map, 7, n - 1);
        uint64_t expected[] = {55, (uintptr_t)frame, 1234, (uint64_t)-5, n << 44};
        assert_ptr_equal(record, jitsym_stackmap_find_address(map, (void *)((n << 12) + 16), 0));
        assert_int_equal(record->function->stack_size, 40);
        assert_int_equal(record->live_outs[0].reg, 17);
        assert_int_equal(record->live_outs[0].size, 16);
        for (size_t i = 0; i < 5; i++) {
            assert_int_equal(
                jitsym_stackmap_read(&record->locations[i], read_register, registers, &value, 8),
                JITSYM_OK);
            assert_int_equal(value, expected[i]);
        }
    }
    assert_null(jitsym_stackmap_find_id(map, 7, 3));
    assert_null(jitsym_stackmap_find_address(map, (void *)0x1011, 0));

    jitsym_stackmap_location location = {JITSYM_LOCATION_REGISTER, 8, 0, 0};
    assert_int_equal(jitsym_stackmap_read(&location, read_register, registers, &value, 8),
                     JITSYM_ERROR_UNKNOWN_REGISTER);
    assert_int_equal(jitsym_stackmap_read(&location, read_register, registers, &value, 4),
                     JITSYM_ERROR_OUT_OF_RANGE);
    jitsym_stackmap_free(map);
}

static void expect_refusal(size_t length, size_t at, uint8_t byte, jitsym_status status)
{
    uint8_t original = bytes[at];
    jitsym_stackmap *map;

    bytes[at] = byte;
    assert_int_equal(jitsym_stackmap_parse(bytes, length, &map), status);
    assert_null(map);
    bytes[at] = original;
}

static void damage_is_refused(void **state)
{
    (void)state;
    for (uint8_t version = 1; version <= 3; version++) {
        memset(bytes, 0, sizeof bytes);
        size = 0;
        put_map(version, 0x1000);
        for (size_t length = 0; length < size + 24; length++)
            if (length != size)
                expect_refusal(length, 0, version, JITSYM_ERROR_BAD_STACK_MAP);
        expect_refusal(size, 0, 0, JITSYM_ERROR_STACK_MAP_VERSION);
        expect_refusal(size, 0, 4, JITSYM_ERROR_STACK_MAP_VERSION);
        expect_refusal(size, kind_at, 6, JITSYM_ERROR_BAD_STACK_MAP);
        expect_refusal(size, constant_index_at, 1, JITSYM_ERROR_BAD_STACK_MAP);
        for (uint8_t count = 0; version > 1 && count <= 2; count += 2)
            expect_refusal(size, record_count_at, count, JITSYM_ERROR_BAD_STACK_MAP);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_version_in_one_section),
                                       cmocka_unit_test(damage_is_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
