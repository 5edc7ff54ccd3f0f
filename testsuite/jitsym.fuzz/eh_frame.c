/* A libFuzzer target for jitsym_read_eh_frame. The input is the function's address, its size, the
 * table's position, and then the table, which ends where the sanitizer's red zone begins. */
#include "format/cfi.h"
#include "format/rules.h"
#include "testsuite/unit/support/require.h"

#include <jitsym/eh_frame.h>
#include <jitsym/extend.h>

enum { HEADER_SIZE = 3, BASE = 1, CODE = 0x10000 };

struct replay {
    uint32_t offset;
    size_t count;
    struct jsym_frame_rules frame;
};

static void apply(void *context, const jitsym_rule_row *row)
{
    struct replay *replay = context;
    struct jsym_rule rule = {row->offset, row->value, row->kind, row->reg, row->addend};

    replay->count++;
    if (row->offset <= replay->offset)
        REQUIRE(jsym_apply_rule(jsym_host_arch, &replay->frame, rule), "a rule is invalid");
}

static struct replay replay_until(jitsym_builder *b, uint32_t offset)
{
    struct replay replay = {.offset = offset};

    jsym_entry_rules(jsym_host_arch, &replay.frame);
    REQUIRE(!jitsym_builder_rules(b, apply, &replay), "the error stuck");
    return replay;
}

static void require_same_frame(struct jsym_frame_rules a, struct jsym_frame_rules b)
{
    REQUIRE(a.cfa_reg == b.cfa_reg && a.cfa_distance == b.cfa_distance &&
                a.cfa_is_loaded == b.cfa_is_loaded && a.cfa_addend == b.cfa_addend &&
                a.saved == b.saved && a.held == b.held && a.undefined == b.undefined,
            "the frames differ");
    for (unsigned reg = 0; reg < JSYM_MAX_REGISTERS; reg++)
        REQUIRE((!jsym_register_in(a.saved, reg) || a.from_cfa[reg] == b.from_cfa[reg]) &&
                    (!jsym_register_in(a.held, reg) || a.holder[reg] == b.holder[reg]),
                "r%u differs", reg);
}

/* The last byte, as a function of its own, must have the frame that it has in the whole. */
static void check_last_byte(jitsym_builder *whole, jitsym_eh_frame *table, uintptr_t start,
                            uint32_t size)
{
    jitsym_builder *part = jitsym_begin("part");
    jitsym_status status = jitsym_read_eh_frame(part, table, (void *)(start + size - 1), 1);

    REQUIRE(!status || (status == JITSYM_ERROR_UNSUPPORTED_CFI && size > 1), /* for its LSDA */
            "a part is refused: %s", jitsym_strerror(status));
    if (!status)
        require_same_frame(replay_until(whole, size - 1).frame, replay_until(part, 0).frame);
    jitsym_discard(part);
}

/* The builder reaches only the host's instructions. */
static void run_as_aarch64(const jitsym_eh_frame *input, uintptr_t start)
{
    struct jsym_eh_frame table = {input->bytes, input->length, BASE};
    struct jsym_fde fde;
    struct jsym_cfi_machine m;

    if (jsym_find_fde(&table, 0, start, 1, &fde))
        return;
    jsym_cfi_start(&m, &jsym_aarch64, &table, &fde);
    for (uint64_t end = fde.start; jsym_cfi_next_row(&m); end = m.end)
        REQUIRE(m.start == end && m.end > end && m.end - fde.start <= fde.size, "a row is amiss");
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    if (length < HEADER_SIZE)
        return 0;
    uintptr_t start = bytes[0];
    uint32_t size = bytes[1];
    jitsym_eh_frame table = {.struct_size = sizeof table,
                             .bytes = bytes + HEADER_SIZE,
                             .length = length - HEADER_SIZE,
                             .base = (void *)BASE,
                             .indirect_personality = size & 1 ? NULL : abort,
                             .position = bytes[2]};
    jitsym_builder *b = jitsym_begin("f");
    jitsym_status status = jitsym_read_eh_frame(b, &table, (void *)start, size);

    REQUIRE(!status == (replay_until(b, 0).count > 0), "rules must come with success alone");
    if (status) {
        jitsym_discard(b);
    } else {
        check_last_byte(b, &table, start, size);
        REQUIRE(!jitsym_commit(b, (void *)CODE, size), "the rules cannot be committed");
        REQUIRE(!jitsym_remove((void *)CODE), "the function is not there");
    }
    run_as_aarch64(&table, start);
    return 0;
}
