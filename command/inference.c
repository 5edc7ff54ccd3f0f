#include "command/inference.h"

#include "format/arch.h"
#include "registrar/support/buffer.h"

#include <jitsym/infer.h>

static void note_gap(void *gaps, const jitsym_gap *gap)
{
    jsym_buffer_put(gaps, &gap->offset, sizeof gap->offset);
}

static void infer(jitsym_builder *b, const uint8_t *code, size_t size, jitsym_gap_visitor *visit,
                  void *context)
{
#ifdef JSYM_HAS_INFER
    if (size <= LARGEST_INFERRED)
        jitsym_infer_unwind_with_gaps(b, code, size, visit, context);
#else
    (void)b, (void)code, (void)size, (void)visit, (void)context;
#endif
}

void infer_rules(jitsym_builder *b, const uint8_t *code, size_t size)
{
    infer(b, code, size, NULL, NULL);
}

void assume_frame_pointer(jitsym_builder *b, uint32_t offset)
{
    const struct jsym_arch *arch = jsym_host_arch;

    jitsym_cfa(b, offset, arch->frame_pointer, arch->frame.cfa_distance);
    jitsym_saved(b, offset, arch->frame_pointer, -16);
    jitsym_saved(b, offset, arch->return_column, -8);
}

/* On x86-64, only after `push rbp` and either encoding of `mov rbp, rsp`. */
static bool gdb_assumes_frame_pointer(const uint8_t *code, size_t size)
{
    return jsym_host_arch->elf_machine != EM_X86_64 ||
           (size >= 4 &&
            (memcmp(code, "\x55\x48\x89\xe5", 4) == 0 || memcmp(code, "\x55\x48\x8b\xec", 4) == 0));
}

void infer_rules_or_guess(jitsym_builder *b, const uint8_t *code, size_t size)
{
    struct jsym_buffer gaps = {0};

    infer(b, code, size, note_gap, &gaps);
    for (size_t i = 0; i < JSYM_ITEM_COUNT(gaps, uint32_t); i++) {
        uint32_t offset = ((const uint32_t *)gaps.bytes)[i];
        jitsym_as_at_entry(b, offset);
        if (offset && gdb_assumes_frame_pointer(code, size))
            assume_frame_pointer(b, offset);
    }
    jsym_buffer_free(&gaps);
}
