/* The lengths of x86-64 instructions, with Zydis as the judge. */
#include "registrar/support/instructions.h"
#include "support/random.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include <Zydis/Zydis.h>
#include <dlfcn.h>
#include <link.h>
#include <string.h>

enum { LONGEST = ZYDIS_MAX_INSTRUCTION_LENGTH };

/* Returns the length, or 0 where Zydis finds no instruction. */
static size_t compare_at(const uint8_t *code, size_t available)
{
    ZydisDecoder decoder;
    ZydisDecodedInstruction is;

    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    size_t length = jsym_instruction_length(code, available);
    assert_in_range(length, 0, available);
    /* Zydis 4 also takes some instructions of the first Xeon Phi, which is no x86-64. */
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, code, available, &is)) ||
        is.meta.isa_ext == ZYDIS_ISA_EXT_KNC || is.meta.isa_ext == ZYDIS_ISA_EXT_KNCE ||
        is.meta.isa_ext == ZYDIS_ISA_EXT_KNCV)
        return 0;
    if (length != is.length) {
        for (size_t i = 0; i < is.length; i++)
            print_error("%02x ", code[i]);
        fail_msg("has length %zu", length);
    }
    assert_int_equal(jsym_instruction_length(code, length), length);
    assert_int_equal(jsym_instruction_length(code, length - 1), 0);
    return length;
}

struct library {
    const char *name;
    const uint8_t *text;
    size_t size;
};

static int find_text(struct dl_phdr_info *info, size_t info_size, void *data)
{
    struct library *library = data;

    (void)info_size;
    for (int i = 0; strstr(info->dlpi_name, library->name) && i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X)) {
            library->text = (const uint8_t *)(info->dlpi_addr + segment->p_vaddr);
            library->size = segment->p_memsz;
        }
    }
    return 0;
}

static void test_library(void **state)
{
    struct library library = {.name = *state};
    size_t count = 0;

    assert_non_null(dlopen(library.name, RTLD_LAZY));
    dl_iterate_phdr(find_text, &library);
    for (size_t at = 0; at < library.size;) {
        size_t length = compare_at(library.text + at, library.size - at);
        count += length != 0;
        at += length ? length : 1;
    }
    assert_true(count > 100000);
}

/* Compilers use few of the encodings. These bytes lead random ones into all the tables. */
static void test_random_bytes(void **state)
{
    static const char *const prefixes[] = {"",     "\x66",     "\x67",     "\xf2",    "\xf3",
                                           "\x48", "\x66\x48", "\x48\x66", "\x66\x41"};
    static const char *const escapes[] = {"",     "\x0f", "\x0f\x38", "\x0f\x3a",
                                          "\xc4", "\xc5", "\x62",     "\x8f"};
    uint64_t seed = 1;
    size_t count = 0;

    (void)state;
    for (size_t round = 0; round < 3000000; round++) {
        char code[LONGEST];
        size_t prefix = round % 2 ? 0 : random_below(&seed, sizeof prefixes / sizeof *prefixes);
        size_t escape = random_below(&seed, sizeof escapes / sizeof *escapes);
        for (char *at = stpcpy(stpcpy(code, prefixes[prefix]), escapes[escape]);
             at < code + LONGEST; at++)
            *at = (char)random_below(&seed, 256);
        count += compare_at((const uint8_t *)code, LONGEST) != 0;
    }
    assert_true(count > 500000);
}

static void test_invalid(void **state)
{
    uint8_t code[2 * LONGEST];

    (void)state;
    assert_int_equal(jsym_instruction_length(NULL, 0), 0);
    memset(code, 0x06, sizeof code); /* push es */
    assert_int_equal(jsym_instruction_length(code, sizeof code), 0);
    memset(code, 0x66, sizeof code);
    assert_int_equal(jsym_instruction_length(code, sizeof code), 0);
    code[LONGEST] = 0x90;
    assert_int_equal(jsym_instruction_length(code, sizeof code), 0);
    assert_int_equal(jsym_instruction_length(code + 1, sizeof code - 1), LONGEST);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        {.name = "test_libc", .test_func = test_library, .initial_state = "libc.so.6"},
        {.name = "test_libstdcxx", .test_func = test_library, .initial_state = "libstdc++.so.6"},
        cmocka_unit_test(test_random_bytes),
        cmocka_unit_test(test_invalid),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
