/* A libFuzzer target for the reader. The input is a compact symfile: a mock of GDB has the reader
 * translate it, and then unwind through it as it lies in a process. The mock aborts on whatever
 * would bring the real GDB down. */
#include "testsuite/unit/support/mock_gdb.h"
#include "testsuite/unit/support/require.h"

enum { FRAMES = 2 };

static bool read_input(void *bytes, uint64_t offset, void *buffer, size_t length)
{
    memcpy(buffer, (const uint8_t *)bytes + offset, length);
    return true;
}

/* The reader ignores e_ident, so those bytes choose the functions and the offsets in them. */
static void unwind_frames(struct jsym_code_map *map, const uint8_t *bytes, size_t size)
{
    struct mock_process process = {
        .symfile = bytes, .size = size, .descriptor = map->descriptors[0]};
    struct jsym_byte_source source = {read_input, (void *)bytes, 0, size};
    struct jsym_compact_function function;
    struct jsym_compact compact;

    if (jsym_compact_open(source, &compact) != JSYM_COMPACT_OK || !compact.function_count)
        return;
    for (size_t i = 0; i < FRAMES; i++) {
        uint32_t choice[2];
        memcpy(choice, bytes + i * sizeof choice, sizeof choice);
        if (jsym_compact_function_at(&compact, choice[0] % compact.function_count, &function))
            mock_unwind(map, &process, function.start + choice[1] % (function.size + UINT64_C(1)));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct jsym_code_map map = {0};
    struct mock_reading reading = mock_read_symbols(&map, bytes, size);

    REQUIRE(reading.taken || !reading.blocks, "a declined symfile gave functions");
    REQUIRE(!reading.taken || !reading.notices[JSYM_NOTICE_TOO_NEW], "a newer symfile was taken");
    unwind_frames(&map, bytes, size);
    jsym_code_map_clear(&map);
    return 0;
}
