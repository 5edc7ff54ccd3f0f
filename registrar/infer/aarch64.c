/* Summaries of AArch64 instructions, from Capstone. The convention is AAPCS64.
 *
 * Capstone 4's access flags are often wrong (`cmp` writes, `st1` writes its second register), so
 * what an instruction writes is worked out from the order of its operands. Where Capstone 4 and 5
 * describe an instruction differently, its encoding or its text decides. */
#include "registrar/infer/capstone.h"
#include "registrar/infer/machine.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { X19 = 19, X29 = 29, X30, SP, D8, REGISTER_COUNT = D8 + 8 };
enum { WORD = 8, LENGTH = 4, NONE = JSYM_NO_REGISTER };
enum { NOP = 0, PACIAZ = 24, PACIBSP = 27, BTI = 32, BTI_JC = 38 }; /* operands of `hint` */

struct decoder {
    csh handle;
    cs_insn *is;
};

struct operand {
    unsigned reg;  /* the tracked register that it is, or is part of */
    unsigned size; /* in bytes */
};

/* The instructions whose bits under `mask` are `bits`. */
struct encoding {
    uint32_t mask, bits;
};

static const struct encoding hint = {0xfffff01f, 0xd503201f};
static const struct encoding atomic = {0x3f200c00, 0x38200000}; /* ldadd, swp and so on; ldapr */
static const struct encoding compare_and_swap = {0x3fa07c00, 0x08a07c00};
static const struct encoding compare_and_swap_pair = {0xbfa07c00, 0x08207c00};
static const struct encoding lane_store = {0xbf400000, 0x0d000000}; /* st1 to st4 */

/* Capstone 5 decodes these, but they jump, or write more than their operands show. */
static const struct encoding unsupported[] = {
    {0x18000000, 0x00000000}, /* SVE, SME, udf */
    {0xfffff0ff, 0xd503407f}, /* smstart, smstop */
    {0xff000010, 0x54000010}, /* bc.cond */
    {0xfe000800, 0xd6000800}, /* braa, blraa, retaa and so on */
    {0xffe0001f, 0xd4600000}, /* tcancel */
    {0xff200400, 0xf8200400}, /* ldraa, ldrab */
    {0x3b200c00, 0x19000400}, /* cpy, set */
    {0xff200000, 0xd9200000}, /* loads and stores of memory tags */
    {0xfe400000, 0x68000000}, /* stgp */
    {0xffe09c00, 0xf8209000}, /* ld64b, st64b, st64bv */
    {0xffe0fc00, 0xf820a000}, /* st64bv0 */
};

static uint32_t bits_of(const cs_insn *is)
{
    uint32_t bits;

    memcpy(&bits, is->bytes, sizeof bits);
    return bits;
}

static bool is_encoded_as(const cs_insn *is, struct encoding encoding)
{
    return (bits_of(is) & encoding.mask) == encoding.bits;
}

static struct operand register_named(unsigned name)
{
    static const struct {
        unsigned first, size;
    } vectors[] = {{ARM64_REG_B0, 1}, {ARM64_REG_H0, 2},  {ARM64_REG_S0, 4},
                   {ARM64_REG_D0, 8}, {ARM64_REG_Q0, 16}, {ARM64_REG_V0, 16}};

    if (name >= ARM64_REG_X0 && name <= ARM64_REG_X28)
        return (struct operand){name - ARM64_REG_X0, WORD};
    if (name >= ARM64_REG_W0 && name <= ARM64_REG_W30)
        return (struct operand){name - ARM64_REG_W0, 4};
    if (name == ARM64_REG_X29 || name == ARM64_REG_X30)
        return (struct operand){name == ARM64_REG_X29 ? X29 : X30, WORD};
    if (name == ARM64_REG_SP || name == ARM64_REG_WSP)
        return (struct operand){SP, name == ARM64_REG_SP ? WORD : 4};
    for (size_t i = 0; i < sizeof vectors / sizeof *vectors; i++) {
        unsigned number = name - vectors[i].first;
        if (number < 32)
            return (struct operand){number - 8 < 8 ? D8 + number - 8 : NONE, vectors[i].size};
    }
    return (struct operand){NONE, name == ARM64_REG_WZR ? 4 : WORD};
}

static struct operand register_in(const cs_arm64_op *operand)
{
    return operand->type == ARM64_OP_REG ? register_named(operand->reg) : (struct operand){NONE, 0};
}

static unsigned whole_register_in(const cs_arm64_op *operand)
{
    struct operand found = register_in(operand);
    return found.size == WORD ? found.reg : NONE;
}

static void clobber(struct jsym_instruction *out, unsigned reg)
{
    if (reg != NONE)
        out->clobbers |= JSYM_BIT(reg);
}

static int64_t immediate_in(const cs_arm64_op *operand)
{
    return (int64_t)((uint64_t)operand->imm << operand->shift.value);
}

static bool starts_with(const cs_insn *is, const char *prefix)
{
    return strncmp(is->mnemonic, prefix, strlen(prefix)) == 0;
}

/* The bytes that a load or store moves for one register. */
static unsigned moved_size(const cs_insn *is, struct operand reg)
{
    char last = is->mnemonic[strlen(is->mnemonic) - 1];

    if (is_encoded_as(is, lane_store)) {
        unsigned scale = bits_of(is) >> 14 & 3;
        return scale == 2 && bits_of(is) >> 10 & 1 ? WORD : 1u << scale;
    }
    return last == 'b' ? 1 : last == 'h' ? 2 : last == 'w' ? 4 : reg.size;
}

/* ldr, str, ldp, stp and their kin, with `count` registers before the address. */
static void move_registers(const cs_insn *is, int count, unsigned base, int64_t displacement,
                           struct jsym_instruction *out)
{
    const cs_arm64_op *operands = is->detail->arm64.operands;
    /* A load that overwrites its own base must come last. */
    bool backwards = register_in(&operands[0]).reg == base;

    for (int step = 0; step < count; step++) {
        int i = backwards ? count - 1 - step : step;
        struct operand reg = register_in(&operands[i]);
        unsigned size = moved_size(is, reg);
        int64_t at = displacement + (int64_t)i * size;

        if (is->mnemonic[0] == 's')
            jsym_add_effect(out, JSYM_STORE, size >= WORD ? reg.reg : NONE, base, at)->size =
                (uint8_t)size;
        else if (size >= WORD && reg.reg != NONE)
            jsym_add_effect(out, JSYM_LOAD, reg.reg, base, at);
        else
            clobber(out, reg.reg);
    }
}

static bool is_plain_move(const cs_insn *is)
{
    static const char *const kinds[] = {"r", "p", "ur", "np"};

    if (!starts_with(is, "ld") && !starts_with(is, "st"))
        return false;
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        if (strncmp(is->mnemonic + 2, kinds[i], strlen(kinds[i])) == 0)
            return true;
    return false;
}

/* Returns false for any other access. Those that Capstone calls stadd and so on are mere stores. */
static bool summarise_atomic(const cs_insn *is, int count, unsigned base,
                             struct jsym_instruction *out)
{
    const cs_arm64_op *operands = is->detail->arm64.operands;
    bool compares = is_encoded_as(is, compare_and_swap) || is_encoded_as(is, compare_and_swap_pair);
    int half = count / 2;

    if (!half || !(compares || is_encoded_as(is, atomic)))
        return false;
    if (base != NONE)
        jsym_add_effect(out, JSYM_STORE, NONE, base, 0)->size =
            (uint8_t)(half * moved_size(is, register_in(&operands[0])));
    for (int i = 0; i < half; i++)
        clobber(out, register_in(&operands[compares ? i : half + i]).reg);
    return true;
}

static void summarise_access(const cs_insn *is, int count, struct jsym_instruction *out)
{
    const cs_arm64 *detail = &is->detail->arm64;
    const cs_arm64_op *address = &detail->operands[count];
    /* Capstone 5 leaves a post-index out of the operands, or gives it as the displacement. */
    const char *bracket = strrchr(is->op_str, ']');
    const char *after = bracket && bracket[1] == ',' ? bracket + strlen("], ") : NULL;
    int64_t displacement = after ? 0 : address->mem.disp;
    struct operand first = register_in(&detail->operands[0]);
    unsigned base = register_named(address->mem.base).reg;
    bool stores = starts_with(is, "st");
    bool is_plain = is_plain_move(is) && count <= 2 && base != NONE;

    if (summarise_atomic(is, count, base, out))
        return;
    if (is_plain && !address->mem.index) {
        move_registers(is, count, base, displacement, out);
    } else if (is_plain && !stores && first.reg < SP) {
        struct jsym_effect *load = jsym_add_effect(out, JSYM_LOAD_ELEMENT, first.reg, base, 0);
        load->size = (uint8_t)moved_size(is, first);
        load->is_signed = starts_with(is, "ldrs");
    } else if (!stores) {
        for (int i = 0; i < count; i++)
            clobber(out, register_in(&detail->operands[i]).reg);
    } else {
        bool is_exclusive = starts_with(is, "stx") || starts_with(is, "stlx");
        unsigned size = 0;
        for (int i = is_exclusive; i < count; i++)
            size += moved_size(is, register_in(&detail->operands[i]));
        if (base != NONE && !address->mem.index)
            jsym_add_effect(out, JSYM_STORE, NONE, base, displacement)->size = (uint8_t)size;
        if (is_exclusive)
            clobber(out, first.reg);
    }
    if (after && *after != '#')
        clobber(out, base);
    else if ((after || detail->writeback) && base != NONE)
        jsym_add_effect(out, JSYM_COPY, base, base,
                        after ? strtol(after + 1, NULL, 0) : displacement);
}

static bool summarise_arithmetic(const cs_insn *is, struct jsym_instruction *out)
{
    const cs_arm64_op *operands = is->detail->arm64.operands, *by = &operands[2];
    unsigned reg = whole_register_in(&operands[0]), base = whole_register_in(&operands[1]);
    bool adds = starts_with(is, "add");

    if (reg > SP || base > SP)
        return false;
    if (by->type == ARM64_OP_IMM) {
        jsym_add_effect(out, JSYM_COPY, reg, base, adds ? immediate_in(by) : -immediate_in(by));
    } else if (register_in(by).reg != NONE && by->shift.type <= ARM64_SFT_LSL) {
        struct jsym_effect *sum =
            jsym_add_effect(out, adds ? JSYM_SUM : JSYM_DIFFERENCE, reg, base, 0);
        sum->other = (uint8_t)register_in(by).reg;
        sum->shift = (uint8_t)by->shift.value;
        sum->is_signed = by->ext >= ARM64_EXT_SXTB;
        if (register_in(by).size != WORD)
            sum->size = (uint8_t)(1 << (by->ext - ARM64_EXT_UXTB) % 4);
    }
    return out->effect_count;
}

static bool summarise_move(const cs_insn *is, struct jsym_instruction *out)
{
    const cs_arm64 *detail = &is->detail->arm64;
    const cs_arm64_op *from = &detail->operands[detail->op_count - 1];
    struct operand to = register_in(&detail->operands[0]);

    if (is->id == ARM64_INS_ORR && detail->operands[1].reg != ARM64_REG_XZR &&
        detail->operands[1].reg != ARM64_REG_WZR)
        return false;
    if (from->type == ARM64_OP_IMM && to.reg < SP) {
        int64_t value = starts_with(is, "movn") ? ~immediate_in(from) : immediate_in(from);
        if (is->id != ARM64_INS_MOVK)
            jsym_add_effect(out, JSYM_CONSTANT, to.reg, NONE,
                            to.size == WORD ? value : (uint32_t)value);
        else if (to.size == WORD)
            jsym_add_effect(out, JSYM_INSERT, to.reg, NONE, from->imm)->shift =
                (uint8_t)from->shift.value;
    } else if (detail->op_count == 2 && to.size == WORD && to.reg != NONE &&
               whole_register_in(from) != NONE) {
        jsym_add_effect(out, JSYM_COPY, to.reg, whole_register_in(from), 0);
    }
    return out->effect_count;
}

/* Returns false if all that the instruction does is to overwrite its first operand. */
static bool summarise_data(const cs_insn *is, const struct jsym_code *code,
                           struct jsym_instruction *out)
{
    const cs_arm64 *detail = &is->detail->arm64;
    const cs_arm64_op *operands = detail->operands;
    struct operand first = register_in(&operands[0]);

    for (int i = 0; i < detail->op_count; i++) {
        if (operands[i].type == ARM64_OP_MEM) {
            summarise_access(is, i, out);
            return true;
        }
    }
    if (is_encoded_as(is, hint)) {
        unsigned number = (bits_of(is) & ~hint.mask) >> 5;
        out->is_padding = number == NOP;
        out->is_marker = number >= BTI && number <= BTI_JC;
        if (number >= PACIAZ && number <= PACIBSP)
            clobber(out, X30); /* no rule can say that the return address is signed */
        return true;
    }
    switch (is->id) {
#if CS_API_MAJOR >= 5
    case ARM64_INS_ADDS:
    case ARM64_INS_SUBS:
#endif
    case ARM64_INS_ADD:
    case ARM64_INS_SUB:
        return summarise_arithmetic(is, out);
    case ARM64_INS_MOV:
    case ARM64_INS_FMOV:
    case ARM64_INS_MOVZ:
    case ARM64_INS_MOVN:
    case ARM64_INS_MOVK:
    case ARM64_INS_ORR:
        return summarise_move(is, out);
    case ARM64_INS_ADR:
    case ARM64_INS_LDR:
    case ARM64_INS_LDRSW: {
        uint32_t place = jsym_offset_of(code, (uint64_t)operands[1].imm);
        if (place != JSYM_OUTSIDE && is->id != ARM64_INS_ADR)
            jsym_add_effect(out, JSYM_READ_DATA, NONE, NONE, place)->size =
                (uint8_t)moved_size(is, first);
        else if (place != JSYM_OUTSIDE && first.reg != NONE)
            return jsym_add_effect(out, JSYM_ADDRESS, first.reg, NONE, place);
        return false;
    }
    case ARM64_INS_CMP:
        if (whole_register_in(&operands[0]) != NONE && whole_register_in(&operands[1]) != NONE &&
            !operands[1].shift.value)
            jsym_add_effect(out, JSYM_COMPARE, NONE, first.reg, 0)->other =
                (uint8_t)whole_register_in(&operands[1]);
        return true;
    case ARM64_INS_SVC:
        clobber(out, 0);
        return true;
    case ARM64_INS_CMN:
    case ARM64_INS_TST:
    case ARM64_INS_CCMP:
    case ARM64_INS_CCMN:
    case ARM64_INS_FCMP:
    case ARM64_INS_FCMPE:
    case ARM64_INS_FCCMP:
    case ARM64_INS_FCCMPE:
        return true;
    default:
        return !detail->op_count;
    }
}

static enum jsym_flow flow_of(const cs_insn *is)
{
    const cs_arm64 *detail = &is->detail->arm64;

    switch (is->id) {
    case ARM64_INS_B:
        return detail->cc == ARM64_CC_INVALID || detail->cc >= ARM64_CC_AL ? JSYM_JUMPS
                                                                           : JSYM_BRANCHES;
    case ARM64_INS_CBZ:
    case ARM64_INS_CBNZ:
    case ARM64_INS_TBZ:
    case ARM64_INS_TBNZ:
        return JSYM_BRANCHES;
    case ARM64_INS_BL:
    case ARM64_INS_BLR:
        return JSYM_CALLS;
    case ARM64_INS_BR:
        return JSYM_JUMPS_INDIRECTLY;
    case ARM64_INS_RET:
        return JSYM_RETURNS;
    case ARM64_INS_BRK:
    case ARM64_INS_HLT:
        return JSYM_PAUSES;
    case ARM64_INS_ERET:
    case ARM64_INS_DRPS:
        return JSYM_STOPS;
    default:
        return JSYM_GOES_ON;
    }
}

static const cs_insn *decode(struct decoder *decoder, const struct jsym_code *code, uint32_t offset)
{
    const uint8_t *bytes = code->bytes + offset;
    size_t left = code->size - offset;
    uint64_t address = code->address + offset;

    if (!cs_disasm_iter(decoder->handle, &bytes, &left, &address, decoder->is))
        return NULL;
    for (size_t i = 0; i < sizeof unsupported / sizeof *unsupported; i++)
        if (is_encoded_as(decoder->is, unsupported[i]))
            return NULL;
    return decoder->is;
}

static void summarise(void *decoder, const struct jsym_code *code, struct jsym_instruction *out)
{
    const cs_insn *is = decode(decoder, code, out->offset);
    uint32_t left = code->size - out->offset;

    out->length = left < LENGTH ? (uint8_t)left : LENGTH;
    out->flow = is ? flow_of(is) : JSYM_UNDECODABLE;
    if (!is)
        return;

    const cs_arm64 *detail = &is->detail->arm64;
    const cs_arm64_op *last = &detail->operands[detail->op_count ? detail->op_count - 1 : 0];
    if (out->flow == JSYM_GOES_ON) {
        if (!summarise_data(is, code, out))
            clobber(out, register_in(&detail->operands[0]).reg);
    } else if (out->flow == JSYM_JUMPS_INDIRECTLY) {
        out->through = (uint8_t)whole_register_in(last);
    } else if (out->flow == JSYM_RETURNS) {
        out->through = bits_of(is) >> 5 & 31;
    } else if (out->flow <= JSYM_CALLS && last->type == ARM64_OP_IMM) {
        out->target = jsym_offset_of(code, (uint64_t)last->imm);
        out->condition = detail->cc == ARM64_CC_EQ   ? JSYM_IF_EQUAL
                         : detail->cc == ARM64_CC_NE ? JSYM_IF_UNEQUAL
                                                     : JSYM_IF_OTHER;
    }
    if (out->flow == JSYM_CALLS && out->target == out->offset + LENGTH) {
        out->flow = JSYM_GOES_ON; /* it is there to read the program counter */
        clobber(out, X30);
    }
}

static void print(void *decoder, const struct jsym_code *code, uint32_t offset, char *text,
                  size_t size)
{
    const cs_insn *is = decode(decoder, code, offset);

    snprintf(text, size, "%s%s%s", is ? is->mnemonic : "(bad)", is && *is->op_str ? " " : "",
             is ? is->op_str : "");
}

static void close_decoder(void *opened)
{
    struct decoder *decoder = opened;

    if (decoder->is)
        cs_free(decoder->is, 1);
    cs_close(&decoder->handle);
    free(decoder);
}

static void *open_decoder(void)
{
    struct decoder *decoder = calloc(1, sizeof *decoder);

    if (!decoder)
        return NULL;
    if (cs_open(CS_ARCH_ARM64, CS_MODE_LITTLE_ENDIAN, &decoder->handle) == CS_ERR_OK &&
        cs_option(decoder->handle, CS_OPT_DETAIL, CS_OPT_ON) == CS_ERR_OK)
        decoder->is = cs_malloc(decoder->handle);
    if (decoder->is)
        return decoder;
    close_decoder(decoder);
    return NULL;
}

const struct jsym_machine jsym_infer_aarch64 = {
    .register_count = REGISTER_COUNT,
    .stack_pointer = SP,
    .frame_pointer = X29,
    .return_column = X30,
    .first_vector = D8,
    .first_vector_column = 72,
    .first_argument = 0,
    .instruction_alignment = LENGTH,
    .general = JSYM_BIT(D8) - 1,
    .preserved = (JSYM_BIT(REGISTER_COUNT) - JSYM_BIT(X19)) & ~JSYM_BIT(SP),
    .arguments = JSYM_BIT(8) - 1,
    .results = JSYM_BIT(0) | JSYM_BIT(1),
    .open = open_decoder,
    .close = close_decoder,
    .summarise = summarise,
    .print = print,
};
