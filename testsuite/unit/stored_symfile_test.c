/* A compact symfile of version 1 must decode for ever: cores and old programs hold them.
 *
 * With the argument --write, this program writes the stored file. Never do so for a version that
 * has been released: store a second file for the new version. */
#include "testsuite/unit/support/decoded.h"
#include "testsuite/unit/support/jit_interface.h"
#include "testsuite/unit/support/mock_gdb.h"
#include "testsuite/unit/support/plain_functions.h"
#include "testsuite/unit/support/require.h"

#include <unistd.h>

static const char stored_path[] = "testsuite/unit/data/compact-v1.symfile";

enum { STRIDE = 1000, FILLERS = 20 };

static void commit(jitsym_builder *b, uintptr_t place)
{
    REQUIRE(jitsym_commit(b, at(place * STRIDE), STRIDE) == JITSYM_OK, "a commit failed");
}

/* Uses each opcode of the lines and of the rules. */
static jitsym_builder *describe_rich(void)
{
    jitsym_builder *b = jitsym_begin("rich");

    jitsym_declared_at(b, "/a.js", 10);
    jitsym_line(b, 4, "/a.js", 11, 3);
    jitsym_line(b, 300, "b.js", 70000, 0);
    jitsym_line(b, 310, NULL, 0, 0);
    jitsym_line(b, 320, "/a.js", 9, 0);
    jitsym_cfa(b, 1, JITSYM_X86_64_RSP, 16);
    jitsym_saved(b, 1, JITSYM_X86_64_RBP, -16);
    jitsym_cfa(b, 4, JITSYM_X86_64_RBP, 16);
    jitsym_saved(b, 200, JITSYM_X86_64_XMM15, 9);
    jitsym_cfa(b, 200, JITSYM_X86_64_R12, -3);
    jitsym_restored(b, 999, JITSYM_X86_64_RBP);
    return b;
}

static void write_stored_file(void)
{
    FILE *out = fopen(stored_path, "wb");

    REQUIRE(out && chdir("/usr") == 0 && !jitsym_configure("gdb-reader"), "cannot start");
    for (uintptr_t place = 0; place <= FILLERS; place++)
        commit(place ? jitsym_begin("filler") : describe_rich(), place);
    jitsym_builder *b = jitsym_begin("appended");
    jitsym_line(b, 0, "/c.js", 5, 0);
    jitsym_cfa(b, 2, JITSYM_X86_64_RSP, 24);
    commit(b, 1);
    REQUIRE(!jitsym_remove(at(2 * STRIDE)) && count_symfiles(SYMFILE_COMPACT) == 1,
            "the functions do not share a symfile");
    for (const struct jit_entry *entry = __jit_debug_descriptor.first; entry; entry = entry->next)
        if (kind_of(entry) == SYMFILE_COMPACT)
            fwrite(entry->symfile, 1, entry->size, out);
    REQUIRE(fclose(out) == 0, "cannot write %s", stored_path);
}

static size_t fillers;

static void print_function(void *out, const struct decoded *function)
{
    if (strcmp(function->name, "filler") == 0) {
        assert_int_equal(function->start, CODE_BASE + (3 + fillers++) * STRIDE);
        assert_true(!function->place_count && !function->frame_at && !function->declared.line);
        return;
    }
    fprintf(out, "%s at %lu, %lu bytes, declared at %s:%u\n", function->name,
            function->start - CODE_BASE, function->size,
            function->declared.line ? function->declared.file : "", function->declared.line);
    for (size_t i = 0; i < function->place_count; i++) {
        struct place place = function->places[i];
        fprintf(out, "%u %s:%u:%u\n", place.offset, place.line ? place.file : "", place.line,
                place.column);
    }
    for (uint32_t offset = 0; offset < function->size; offset++) {
        uint32_t since = 0;
        struct frame frame = function->frame_at(function, offset, &since);
        if (since != offset)
            continue;
        fprintf(out, "%u cfa=r%u%+ld", offset, frame.cfa_reg, frame.cfa_distance);
        for (unsigned reg = 0; reg < REGISTER_COUNT; reg++)
            if (frame.saved[reg])
                fprintf(out, " r%u@%ld", reg, frame.from_cfa[reg]);
        fputc('\n', out);
    }
}

static uint64_t stored[2048];

static size_t load_stored_file(void)
{
    FILE *in = fopen(stored_path, "rb");

    assert_non_null(in);
    size_t size = fread(stored, 1, sizeof stored, in);
    assert_true(feof(in));
    fclose(in);
    return size;
}

static void version_1_decodes(void)
{
    char text[1024] = "";
    FILE *out = fmemopen(text, sizeof text, "w");

    decode_compact((const uint8_t *)stored, load_stored_file(), print_function, out);
    fclose(out);
    assert_int_equal(fillers, FILLERS - 2);
    assert_string_equal(text, "rich at 0, 1000 bytes, declared at /a.js:10\n"
                              "0 /a.js:10:0\n"
                              "4 /a.js:11:3\n"
                              "300 /usr/b.js:70000:0\n"
                              "310 :0:0\n"
                              "320 /a.js:9:0\n"
                              "0 cfa=r7+8 r16@-8\n"
                              "1 cfa=r7+16 r6@-16 r16@-8\n"
                              "4 cfa=r6+16 r6@-16 r16@-8\n"
                              "200 cfa=r12-3 r6@-16 r16@-8 r32@9\n"
                              "999 cfa=r12-3 r16@-8 r32@9\n"
                              "appended at 1000, 1000 bytes, declared at :0\n"
                              "0 /c.js:5:0\n"
                              "0 cfa=r7+8 r16@-8\n"
                              "2 cfa=r7+24 r16@-8\n");
}

static void version_1_is_read_and_unwound(void)
{
    struct jsym_code_map map = {0};
    struct mock_process process = {.symfile = (const uint8_t *)stored, .size = load_stored_file()};
    struct mock_reading reading = mock_read_symbols(&map, process.symfile, process.size);

    assert_true(reading.taken);
    assert_int_equal(reading.notices[JSYM_NOTICE_DAMAGED], 0);
    process.descriptor = map.descriptors[0];
    assert_true(mock_unwind(&map, &process, CODE_BASE + STRIDE + 2));
    assert_int_equal(process.frame_id.stack_address, process.registers[JITSYM_X86_64_RSP] + 24);
    jsym_code_map_clear(&map);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        ISOLATED(version_1_decodes),
        ISOLATED(version_1_is_read_and_unwound),
    };

    if (argc == 2 && strcmp(argv[1], "--write") == 0) {
        write_stored_file();
        return EXIT_SUCCESS;
    }
    return cmocka_run_group_tests(tests, NULL, NULL);
}
