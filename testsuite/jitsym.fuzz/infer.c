/* A libFuzzer target for inference. The input is a second entry's offset or 0, the size of its
 * frame, and then the code, which ends where the sanitizer's red zone begins. */
#include "format/arch.h"
#include "testsuite/unit/support/require.h"

#include <jitsym/infer.h>
#include <stdbool.h>

enum { HEADER_SIZE = 2 };

struct gaps {
    uint32_t end, size;
};

static void check_gap(void *context, const jitsym_gap *gap)
{
    struct gaps *gaps = context;

    REQUIRE(gap->size && gap->offset >= gaps->end && gap->size <= gaps->size - gap->offset,
            "a gap is out of place");
    gaps->end = gap->offset + gap->size;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    if (length <= HEADER_SIZE)
        return 0;
    const uint8_t *code = bytes + HEADER_SIZE;
    struct gaps gaps = {.size = (uint32_t)(length - HEADER_SIZE)};
    uint32_t entries[] = {0, bytes[0] * jsym_host_arch->instruction_alignment};
    bool has_second = entries[1] && entries[1] < gaps.size;
    jitsym_builder *b = jitsym_begin("f");

    if (has_second) {
        jitsym_cfa(b, entries[1], jsym_host_arch->stack_pointer, 16 + 8 * bytes[1]);
        jitsym_infer_unwind_from(b, code, gaps.size, entries, 2, check_gap, &gaps);
    } else {
        jitsym_unwind_check check = {.struct_size = sizeof check};
        jitsym_infer_unwind_with_gaps(b, code, gaps.size, check_gap, &gaps);
        REQUIRE(!jitsym_check_unwind(b, code, gaps.size, &check), "its own rules are refused: %s",
                check.message);
    }
    jitsym_status status = jitsym_commit(b, code, gaps.size);
    REQUIRE(!status, "the rules cannot be committed: %s", jitsym_strerror(status));
    REQUIRE(!jitsym_remove(code), "the function is not there");
    return 0;
}
