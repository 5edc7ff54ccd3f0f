/* Summaries of x86-64 instructions, from Zydis. The convention is that of System V.
 * Zydis is over twice as fast as Capstone, and knows all of AVX-512. */
#include "registrar/infer/machine.h"

#include <Zydis/Zydis.h>
#include <stdio.h>
#include <stdlib.h>

/* SCRATCH holds a value on its way through one instruction. */
enum {
    RAX = 0,
    RDX = 1,
    RCX = 2,
    RBX = 3,
    RSI = 4,
    RDI = 5,
    RBP = 6,
    RSP = 7,
    R8 = 8,
    R9 = 9,
    R12 = 12,
    RETURN_ADDRESS = 16,
    SCRATCH,
    REGISTER_COUNT
};
enum { WORD = 8, NONE = JSYM_NO_REGISTER };

struct decoded {
    ZydisDecodedInstruction is;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    const struct jsym_code *code;
    uint64_t next_address;
};

static unsigned whole_register(ZydisRegister reg)
{
    static const uint8_t columns[] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};

    return reg >= ZYDIS_REGISTER_RAX && reg <= ZYDIS_REGISTER_R15
               ? columns[reg - ZYDIS_REGISTER_RAX]
               : NONE;
}

static unsigned enclosing_register(ZydisRegister reg)
{
    return whole_register(ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg));
}

static unsigned register_in(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? whole_register(operand->reg.value) : NONE;
}

static bool is_memory(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
           operand->mem.segment != ZYDIS_REGISTER_FS && operand->mem.segment != ZYDIS_REGISTER_GS;
}

/* The register of an operand that is [register + constant]. */
static unsigned base_of(const ZydisDecodedOperand *operand)
{
    return is_memory(operand) && !operand->mem.index ? whole_register(operand->mem.base) : NONE;
}

/* Where in the function a memory operand points, but for its index. */
static uint32_t place_of(const struct decoded *d, const ZydisDecodedOperand *operand)
{
    if (!is_memory(operand) || (operand->mem.base && operand->mem.base != ZYDIS_REGISTER_RIP))
        return JSYM_OUTSIDE;
    return jsym_offset_of(d->code, (operand->mem.base ? d->next_address : 0) +
                                       (uint64_t)operand->mem.disp.value);
}

static void push(struct jsym_instruction *out, unsigned reg, int size)
{
    jsym_add_effect(out, JSYM_STORE, reg, RSP, -size)->size = (uint8_t)size;
    jsym_add_effect(out, JSYM_COPY, RSP, RSP, -size);
}

static void pop(struct jsym_instruction *out, unsigned reg)
{
    jsym_add_effect(out, JSYM_LOAD, reg, RSP, 0);
    if (reg != RSP)
        jsym_add_effect(out, JSYM_COPY, RSP, RSP, WORD);
}

/* All that can be said of any instruction: what it overwrites, and what data it reads. */
static void note_operands(const struct decoded *d, unsigned count, struct jsym_instruction *out)
{
    for (const ZydisDecodedOperand *operand = d->operands; count--; operand++) {
        bool written = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
        uint8_t size = operand->size / 8 < UINT8_MAX ? (uint8_t)(operand->size / 8) : UINT8_MAX;

        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
            unsigned reg = written ? enclosing_register(operand->reg.value) : NONE;
            if (reg != NONE)
                out->clobbers |= JSYM_BIT(reg);
        } else if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || out->effect_count > 2 ||
                   operand->mem.type != ZYDIS_MEMOP_TYPE_MEM) {
            continue;
        } else if (written && base_of(operand) != NONE) {
            jsym_add_effect(out, JSYM_STORE, NONE, base_of(operand), operand->mem.disp.value)
                ->size = size;
        } else if (!written && place_of(d, operand) != JSYM_OUTSIDE) {
            jsym_add_effect(out, JSYM_READ_DATA, NONE, NONE, place_of(d, operand))->size = size;
        }
    }
}

static bool load_element(const struct decoded *d, unsigned reg, const ZydisDecodedOperand *from,
                         struct jsym_instruction *out)
{
    if (reg == NONE || !is_memory(from) || !from->mem.index)
        return false;
    unsigned base = whole_register(from->mem.base);
    struct jsym_effect *load = jsym_add_effect(
        out, JSYM_LOAD_ELEMENT, reg, base, base == NONE ? place_of(d, from) : from->mem.disp.value);
    load->size = (uint8_t)(from->size / 8);
    load->is_signed =
        d->is.mnemonic == ZYDIS_MNEMONIC_MOVSXD || d->is.mnemonic == ZYDIS_MNEMONIC_MOVSX;
    return true;
}

/* The register that has the value of an operand of `push` or `jmp`, or NONE. */
static unsigned fetch(const ZydisDecodedOperand *from, struct jsym_instruction *out)
{
    if (base_of(from) == NONE || from->size != 64)
        return register_in(from);
    jsym_add_effect(out, JSYM_LOAD, SCRATCH, base_of(from), from->mem.disp.value);
    return SCRATCH;
}

static bool summarise_move(const struct decoded *d, struct jsym_instruction *out)
{
    const ZydisDecodedOperand *to = &d->operands[0], *from = &d->operands[1];
    unsigned reg = register_in(to), source = register_in(from);
    unsigned widened = to->type == ZYDIS_OPERAND_TYPE_REGISTER && to->size >= 32
                           ? enclosing_register(to->reg.value)
                           : NONE;

    if (reg != NONE && source != NONE) {
        jsym_add_effect(out, JSYM_COPY, reg, source, 0);
    } else if (reg != NONE && from->size == 64 && base_of(from) != NONE) {
        jsym_add_effect(out, JSYM_LOAD, reg, base_of(from), from->mem.disp.value);
    } else if (source != NONE && base_of(to) != NONE) {
        jsym_add_effect(out, JSYM_STORE, source, base_of(to), to->mem.disp.value)->size = WORD;
    } else if (widened != NONE && from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        uint64_t value = reg == NONE ? (uint32_t)from->imm.value.u : from->imm.value.u;
        uint32_t place = jsym_offset_of(d->code, value);
        if (place != JSYM_OUTSIDE)
            jsym_add_effect(out, JSYM_ADDRESS, widened, NONE, place);
        else
            jsym_add_effect(out, JSYM_CONSTANT, widened, NONE, (int64_t)value);
    } else {
        return load_element(d, widened, from, out);
    }
    return true;
}

static bool summarise_lea(const struct decoded *d, struct jsym_instruction *out)
{
    const ZydisDecodedOperand *from = &d->operands[1];
    unsigned reg = register_in(&d->operands[0]);
    unsigned base = whole_register(from->mem.base), index = whole_register(from->mem.index);

    if (reg == NONE)
        return false;
    if (base_of(from) != NONE) {
        jsym_add_effect(out, JSYM_COPY, reg, base, from->mem.disp.value);
    } else if (!from->mem.index && place_of(d, from) != JSYM_OUTSIDE) {
        jsym_add_effect(out, JSYM_ADDRESS, reg, NONE, place_of(d, from));
    } else if (base != NONE && index != NONE && !from->mem.disp.value) {
        struct jsym_effect *sum = jsym_add_effect(out, JSYM_SUM, reg, base, 0);
        sum->other = (uint8_t)index;
        sum->shift = (uint8_t)__builtin_ctz(from->mem.scale);
    }
    return out->effect_count;
}

static bool summarise_arithmetic(const struct decoded *d, struct jsym_instruction *out)
{
    const ZydisDecodedOperand *by = &d->operands[1];
    unsigned reg = register_in(&d->operands[0]);
    bool adds = d->is.mnemonic == ZYDIS_MNEMONIC_ADD;

    if (reg != NONE && by->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        jsym_add_effect(out, JSYM_COPY, reg, reg, adds ? by->imm.value.s : -by->imm.value.s);
    else if (reg != NONE && register_in(by) != NONE)
        jsym_add_effect(out, adds ? JSYM_SUM : JSYM_DIFFERENCE, reg, reg, 0)->other =
            (uint8_t)register_in(by);
    return out->effect_count;
}

/* As in `lock or [rsp], 0`, the usual fence and stack probe. */
static bool leaves_memory_as_it_is(const struct decoded *d)
{
    return d->operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY &&
           d->operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE && !d->operands[1].imm.value.u;
}

/* Zydis 4.0 does not say that `cmps`, `scas`, `ins` and `outs` do so. */
static void advance_pointers(const struct decoded *d, struct jsym_instruction *out)
{
    for (unsigned i = 0; i < d->is.operand_count; i++) {
        bool is_pointer = d->operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY;
        unsigned reg = is_pointer ? enclosing_register(d->operands[i].mem.base) : NONE;
        if (reg != NONE)
            out->clobbers |= JSYM_BIT(reg);
    }
}

/* Returns false if the instruction does nothing that the analysis can follow. */
static bool summarise_data(const struct decoded *d, struct jsym_instruction *out)
{
    const ZydisDecodedOperand *first = &d->operands[0], *second = &d->operands[1];
    int width = d->is.operand_width / 8;

    switch (d->is.mnemonic) {
    case ZYDIS_MNEMONIC_NOP:
        out->is_padding = true;
        return true;
    case ZYDIS_MNEMONIC_ENDBR64:
        out->is_marker = true;
        return true;
    case ZYDIS_MNEMONIC_PUSHFQ:
        push(out, NONE, WORD);
        return true;
    case ZYDIS_MNEMONIC_POPFQ:
        jsym_add_effect(out, JSYM_COPY, RSP, RSP, WORD);
        return true;
    case ZYDIS_MNEMONIC_PUSH:
        push(out, fetch(first, out), width);
        return true;
    case ZYDIS_MNEMONIC_POP:
        if (width != WORD)
            return false;
        pop(out, register_in(first) != NONE ? register_in(first) : SCRATCH);
        if (first->type == ZYDIS_OPERAND_TYPE_MEMORY && base_of(first) != NONE)
            jsym_add_effect(out, JSYM_STORE, SCRATCH, base_of(first), first->mem.disp.value)->size =
                WORD;
        out->clobbers = JSYM_BIT(SCRATCH);
        return true;
    case ZYDIS_MNEMONIC_ENTER:
        if (width != WORD || second->imm.value.u)
            return false;
        jsym_add_effect(out, JSYM_STORE, RBP, RSP, -WORD)->size = WORD;
        jsym_add_effect(out, JSYM_COPY, RBP, RSP, -WORD);
        jsym_add_effect(out, JSYM_COPY, RSP, RBP, -(int64_t)first->imm.value.u);
        return true;
    case ZYDIS_MNEMONIC_LEAVE:
        if (width != WORD)
            return false;
        jsym_add_effect(out, JSYM_COPY, RSP, RBP, 0);
        pop(out, RBP);
        return true;
    case ZYDIS_MNEMONIC_XCHG:
        if (register_in(first) == NONE || register_in(second) == NONE)
            return false;
        jsym_add_effect(out, JSYM_COPY, SCRATCH, register_in(first), 0);
        jsym_add_effect(out, JSYM_COPY, register_in(first), register_in(second), 0);
        jsym_add_effect(out, JSYM_COPY, register_in(second), SCRATCH, 0);
        out->clobbers = JSYM_BIT(SCRATCH);
        return true;
    case ZYDIS_MNEMONIC_MOV:
    case ZYDIS_MNEMONIC_MOVSX:
    case ZYDIS_MNEMONIC_MOVSXD:
    case ZYDIS_MNEMONIC_MOVZX:
        return summarise_move(d, out);
    case ZYDIS_MNEMONIC_LEA:
        return summarise_lea(d, out);
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_SUB:
        return leaves_memory_as_it_is(d) || summarise_arithmetic(d, out);
    case ZYDIS_MNEMONIC_OR:
    case ZYDIS_MNEMONIC_XOR:
    case ZYDIS_MNEMONIC_SHL:
        return leaves_memory_as_it_is(d);
    case ZYDIS_MNEMONIC_CMP:
        if (register_in(first) == NONE || register_in(second) == NONE)
            return false;
        jsym_add_effect(out, JSYM_COMPARE, NONE, register_in(first), 0)->other =
            (uint8_t)register_in(second);
        return true;
    case ZYDIS_MNEMONIC_SYSCALL:
        out->clobbers = JSYM_BIT(RAX);
        return false;
    default:
        if (d->is.meta.category == ZYDIS_CATEGORY_STRINGOP ||
            d->is.meta.category == ZYDIS_CATEGORY_IOSTRINGOP)
            advance_pointers(d, out);
        return false;
    }
}

static enum jsym_flow flow_of(const struct decoded *d, bool is_direct)
{
    switch (d->is.mnemonic) {
    case ZYDIS_MNEMONIC_CALL:
        return JSYM_CALLS;
    case ZYDIS_MNEMONIC_JMP:
        return is_direct ? JSYM_JUMPS : JSYM_JUMPS_INDIRECTLY;
    case ZYDIS_MNEMONIC_RET:
        return JSYM_RETURNS;
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_INT1:
    case ZYDIS_MNEMONIC_INT:
        return JSYM_PAUSES;
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_HLT:
        return JSYM_STOPS;
    default:
        return is_direct                                   ? JSYM_BRANCHES
               : d->is.meta.category == ZYDIS_CATEGORY_RET ? JSYM_STOPS
                                                           : JSYM_GOES_ON;
    }
}

static bool decode(void *decoder, const struct jsym_code *code, uint32_t offset, struct decoded *d)
{
    ZydisDecoderContext context;

    /* Not ZydisDecoderDecodeFull, which spends its time on zeroing the unused operands. */
    if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(decoder, &context, code->bytes + offset,
                                                  code->size - offset, &d->is)))
        return false;
    d->operands[0].type = d->operands[1].type = ZYDIS_OPERAND_TYPE_UNUSED;
    d->code = code;
    d->next_address = code->address + offset + d->is.length;
    return !d->is.operand_count ||
           ZYAN_SUCCESS(ZydisDecoderDecodeOperands(decoder, &context, &d->is, d->operands,
                                                   d->is.operand_count));
}

static void summarise(void *decoder, const struct jsym_code *code, struct jsym_instruction *out)
{
    struct decoded d;
    const ZydisDecodedOperand *first = &d.operands[0];

    if (!decode(decoder, code, out->offset, &d)) {
        out->flow = JSYM_UNDECODABLE;
        out->length = 1;
        return;
    }
    bool is_direct = first->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && first->imm.is_relative;
    out->length = d.is.length;
    out->flow = flow_of(&d, is_direct);
    out->is_padding = d.is.mnemonic == ZYDIS_MNEMONIC_INT3;
    if (is_direct)
        out->target = jsym_offset_of(code, d.next_address + first->imm.value.u);

    if (out->flow == JSYM_CALLS && out->target == out->offset + out->length) {
        out->flow = JSYM_GOES_ON; /* it is there to read the program counter */
        push(out, NONE, WORD);
    } else if (out->flow == JSYM_CALLS || out->flow == JSYM_JUMPS_INDIRECTLY) {
        out->through = load_element(&d, SCRATCH, first, out) ? SCRATCH : register_in(first);
        if (out->flow == JSYM_JUMPS_INDIRECTLY && out->through == NONE)
            out->through = fetch(first, out);
        note_operands(&d, 1, out);
    } else if (out->flow == JSYM_RETURNS) {
        out->pops_arguments = first->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && first->imm.value.u;
    } else if (out->flow == JSYM_BRANCHES) {
        out->condition = d.is.mnemonic == ZYDIS_MNEMONIC_JZ    ? JSYM_IF_EQUAL
                         : d.is.mnemonic == ZYDIS_MNEMONIC_JNZ ? JSYM_IF_UNEQUAL
                                                               : JSYM_IF_OTHER;
        note_operands(&d, d.is.operand_count, out);
    } else if (out->flow == JSYM_GOES_ON && !summarise_data(&d, out)) {
        note_operands(&d, d.is.operand_count, out);
    }
}

static void print(void *decoder, const struct jsym_code *code, uint32_t offset, char *text,
                  size_t size)
{
    struct decoded d;
    ZydisFormatter formatter;

    if (!decode(decoder, code, offset, &d) ||
        ZYAN_FAILED(ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_INTEL)) ||
        ZYAN_FAILED(ZydisFormatterFormatInstruction(&formatter, &d.is, d.operands,
                                                    d.is.operand_count_visible, text, size,
                                                    code->address + offset, NULL)))
        snprintf(text, size, "(bad)");
}

static void *open_decoder(void)
{
    ZydisDecoder *decoder = malloc(sizeof *decoder);

    if (decoder)
        ZydisDecoderInit(decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return decoder;
}

const struct jsym_machine jsym_infer_x86_64 = {
    .register_count = REGISTER_COUNT,
    .stack_pointer = RSP,
    .frame_pointer = RBP,
    .return_column = RETURN_ADDRESS,
    .first_vector = REGISTER_COUNT,
    .first_argument = RDI,
    .instruction_alignment = 1,
    .red_zone = 128,
    .pushed_by_call = WORD,
    .general = JSYM_BIT(RETURN_ADDRESS) - 1,
    .preserved = JSYM_BIT(RBX) | JSYM_BIT(RBP) | (JSYM_BIT(RETURN_ADDRESS + 1) - JSYM_BIT(R12)),
    .arguments =
        JSYM_BIT(RDI) | JSYM_BIT(RSI) | JSYM_BIT(RDX) | JSYM_BIT(RCX) | JSYM_BIT(R8) | JSYM_BIT(R9),
    .results = JSYM_BIT(RAX) | JSYM_BIT(RDX),
    .open = open_decoder,
    .close = free,
    .summarise = summarise,
    .print = print,
};
