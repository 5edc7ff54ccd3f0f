/* The hash table that grows with the JIT's functions, and the pool of files that is kept in one. */
#include "registrar/support/hash.h"
#include "registrar/support/word_map.h"
#include "testsuite/unit/support/allocator.h"
#include "testsuite/unit/support/plain_functions.h"

#include <stdio.h>
#include <string.h>

enum { MANY = 100000, PATH_BYTES = 32 };

static void the_map_agrees_with_an_array(void)
{
    enum { KEYS = 1900, STRIDE = 24 };
    uint64_t values[KEYS] = {0};
    struct jsym_word_map map = {0};
    uint64_t state = 1;

    for (uint64_t step = 1; step < 200000; step++) {
        state = state * UINT64_C(6364136223846793005) + 1;
        uint64_t n = (state >> 33) % KEYS;
        assert_int_equal(jsym_word_map_get(&map, n * STRIDE), values[n]);
        if (state >> 62)
            assert_true(jsym_word_map_set(&map, n * STRIDE, step));
        else
            assert_int_equal(jsym_word_map_remove(&map, n * STRIDE), values[n]);
        values[n] = state >> 62 ? step : 0;
    }
    for (uint32_t i = 0; i < map.entry_count; i++) {
        struct jsym_word_pair pair = jsym_word_map_entry(&map, i);
        if (pair.value)
            values[pair.key / STRIDE] -= pair.value;
    }
    for (size_t n = 0; n < KEYS; n++)
        assert_int_equal(values[n], 0);
    jsym_word_map_free(&map);
    assert_int_equal(allocator.live_blocks, 0);
}

static void fill(struct jsym_word_map *map, uint64_t first_key)
{
    for (uint64_t key = first_key; key < first_key + MANY; key++)
        assert_true(jsym_word_map_set(map, key, 1));
}

/* A table that was copied into a larger one would stall that commit for milliseconds. */
static void the_map_grows_in_place(void)
{
    struct jsym_word_map map = {0};

    fill(&map, 0);
    assert_int_equal(allocator.live_blocks, allocator.calls);
    jsym_word_map_free(&map);
}

static void the_map_reuses_its_memory(void)
{
    struct jsym_word_map map = {0};

    fill(&map, 0);
    allocator.fail_at = allocator.calls + 1;
    allocator.keep_failing = true;
    jsym_word_map_clear(&map);
    assert_int_equal(jsym_word_map_get(&map, 0), 0);
    fill(&map, MANY);
    uint64_t key = UINT64_C(2) * MANY;
    while (jsym_word_map_set(&map, key, 1))
        key++;
    assert_int_equal(jsym_word_map_remove(&map, MANY), 1);
    assert_true(jsym_word_map_set(&map, key, 1));
    jsym_word_map_free(&map);
}

static void find_paths_with_one_hash(char paths[2][PATH_BYTES])
{
    struct jsym_word_map number_by_hash = {0};
    uint64_t other = 0;

    for (unsigned number = 1; !other; number++) {
        snprintf(paths[0], PATH_BYTES, "/app/%u.js", number);
        uint32_t hash = jsym_hash_bytes(paths[0], strlen(paths[0]) + 1);
        other = jsym_word_map_get(&number_by_hash, hash);
        assert_true(jsym_word_map_set(&number_by_hash, hash, number));
    }
    snprintf(paths[1], PATH_BYTES, "/app/%u.js", (unsigned)other);
    jsym_word_map_free(&number_by_hash);
}

static void note_file(void *file, const jitsym_function *function)
{
    *(const char **)file = jitsym_function_declared_at(function, NULL);
}

/* Returns the library's copy of the path. */
static const char *add_in_file(unsigned index, const char *path)
{
    jitsym_builder *b = jitsym_begin("f");
    const char *file = NULL;

    jitsym_declared_at(b, path, 1);
    assert_ok(jitsym_commit(b, at(CODE_BASE + index), 1));
    assert_ok(jitsym_for_each(at(CODE_BASE + index), 1, note_file, &file));
    assert_string_equal(file, path);
    return file;
}

static void files_with_one_hash_stay_apart(void)
{
    char paths[2][PATH_BYTES];

    find_paths_with_one_hash(paths);
    for (unsigned going = 0; going < 2; going++) {
        const char *files[] = {add_in_file(0, paths[0]), add_in_file(1, paths[1])};
        add_in_file(2, "/app/other.js");
        assert_ok(jitsym_remove(at(CODE_BASE + going)));
        assert_ptr_equal(add_in_file(3, paths[!going]), files[!going]);
        assert_ok(jitsym_remove_range(NULL, SIZE_MAX));
    }
    assert_ok(jitsym_configure("off"));
    assert_int_equal(allocator.live_blocks, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ISOLATED(the_map_agrees_with_an_array),
        ISOLATED(the_map_grows_in_place),
        ISOLATED(the_map_reuses_its_memory),
        ISOLATED(files_with_one_hash_stay_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
