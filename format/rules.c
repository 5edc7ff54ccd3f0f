#include "format/rules.h"

enum { OPERAND_MASK = 0x3f };

static uint8_t *put_rule(uint8_t *out, struct jsym_rule rule, unsigned cfa_reg)
{
    int64_t factored = (int64_t)rule.value * JSYM_RULE_DATA_ALIGNMENT;

    if (rule.kind == JSYM_RULE_RESTORED) {
        *out++ = DW_CFA_restore | rule.reg;
        return out;
    }
    if (rule.kind == JSYM_RULE_SAVED && factored >= 0) {
        *out++ = DW_CFA_offset | rule.reg;
        return jsym_put_uleb(out, (uint64_t)factored);
    }
    if (rule.kind == JSYM_RULE_SAVED || rule.value < 0) {
        *out++ = rule.kind == JSYM_RULE_SAVED ? DW_CFA_offset_extended_sf : DW_CFA_def_cfa_sf;
        *out++ = rule.reg;
        return jsym_put_sleb(out, factored);
    }
    *out++ = rule.reg == cfa_reg ? DW_CFA_def_cfa_offset : DW_CFA_def_cfa;
    if (rule.reg != cfa_reg)
        *out++ = rule.reg;
    return jsym_put_uleb(out, (uint64_t)rule.value);
}

uint8_t *jsym_put_shape(uint8_t *out, const struct jsym_arch *arch, const void *steps, size_t count)
{
    unsigned cfa_reg = arch->stack_pointer;
    uint8_t *phrase = out;

    for (size_t i = 0; i < count; i++) {
        uint64_t step;
        memcpy(&step, (const uint8_t *)steps + i * sizeof step, sizeof step);
        uint8_t advance = (uint8_t)step;
        struct jsym_rule rule = {.value = (int32_t)(step >> 32),
                                 .kind = (uint8_t)(step >> 8),
                                 .reg = (uint8_t)(step >> 16)};

        if (advance == JSYM_STARTS_PHRASE)
            phrase = out++;
        else if (advance)
            *out++ = DW_CFA_advance_loc | advance;
        out = put_rule(out, rule, cfa_reg);
        *phrase = (uint8_t)(out - phrase - 1);
        if (rule.kind == JSYM_RULE_CFA)
            cfa_reg = rule.reg;
    }
    return out;
}

struct jsym_rule_reader jsym_read_rules(const struct jsym_arch *arch, struct jsym_cursor shape,
                                        struct jsym_cursor gaps)
{
    return (struct jsym_rule_reader){.shape = shape,
                                     .gaps = gaps,
                                     .phrase = jsym_cursor_over(shape.at, 0),
                                     .cfa_reg = arch->stack_pointer};
}

static void decode_rule(struct jsym_rule_reader *reader, unsigned opcode)
{
    struct jsym_cursor *phrase = &reader->phrase;
    unsigned kind = JSYM_RULE_CFA;
    unsigned reg = opcode & OPERAND_MASK;
    int64_t value = 0;

    switch (opcode > OPERAND_MASK ? opcode & ~OPERAND_MASK : opcode) {
    case DW_CFA_restore:
        kind = JSYM_RULE_RESTORED;
        break;
    case DW_CFA_offset:
        kind = JSYM_RULE_SAVED;
        value = (int64_t)jsym_get_uleb(phrase) * JSYM_RULE_DATA_ALIGNMENT;
        break;
    case DW_CFA_offset_extended_sf:
    case DW_CFA_def_cfa_sf:
        kind = opcode == DW_CFA_def_cfa_sf ? JSYM_RULE_CFA : JSYM_RULE_SAVED;
        reg = jsym_get_uleb(phrase);
        value = jsym_get_sleb(phrase) * JSYM_RULE_DATA_ALIGNMENT;
        break;
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_offset:
        reg = opcode == DW_CFA_def_cfa ? jsym_get_uleb(phrase) : reader->cfa_reg;
        value = jsym_get_uleb(phrase);
        break;
    default:
        jsym_fail(phrase);
    }
    if (reg >= JSYM_MAX_REGISTERS || value < INT32_MIN || value > INT32_MAX) {
        jsym_fail(phrase);
        return;
    }
    if (kind == JSYM_RULE_CFA)
        reader->cfa_reg = reg;
    reader->rule.kind = (uint8_t)kind;
    reader->rule.reg = (uint8_t)reg;
    reader->rule.value = (int32_t)value;
}

bool jsym_next_rule(struct jsym_rule_reader *reader)
{
    if (!jsym_left(&reader->phrase)) {
        if (!jsym_left(&reader->shape))
            return false;
        reader->phrase = jsym_get_span(&reader->shape, jsym_get_u8(&reader->shape));
        reader->rule.offset += jsym_get_uleb(&reader->gaps);
    }
    unsigned opcode = jsym_get_u8(&reader->phrase);
    if ((opcode & ~OPERAND_MASK) == DW_CFA_advance_loc) {
        reader->rule.offset += opcode & OPERAND_MASK;
        opcode = jsym_get_u8(&reader->phrase);
    }
    decode_rule(reader, opcode);
    if (reader->phrase.failed || reader->gaps.failed)
        jsym_fail(&reader->shape);
    return !reader->shape.failed;
}

static void reset_register(const struct jsym_arch *arch, struct jsym_frame_rules *frame,
                           unsigned reg)
{
    frame->saved &= ~(UINT64_C(1) << reg);
    if (reg == arch->return_column && arch->entry_return_slot) {
        frame->saved |= UINT64_C(1) << reg;
        frame->from_cfa[reg] = (int32_t)arch->entry_return_slot;
    }
}

bool jsym_rules_at(const struct jsym_arch *arch, struct jsym_rule_reader reader, uint32_t offset,
                   struct jsym_frame_rules *frame)
{
    *frame = (struct jsym_frame_rules){.cfa_reg = arch->stack_pointer,
                                       .cfa_distance = (int32_t)arch->entry_cfa_distance};
    reset_register(arch, frame, arch->return_column);

    while (jsym_next_rule(&reader) && reader.rule.offset <= offset) {
        const struct jsym_rule *rule = &reader.rule;
        if (rule->kind == JSYM_RULE_CFA) {
            frame->cfa_reg = rule->reg;
            frame->cfa_distance = rule->value;
        } else if (rule->kind == JSYM_RULE_SAVED) {
            frame->saved |= UINT64_C(1) << rule->reg;
            frame->from_cfa[rule->reg] = rule->value;
        } else {
            reset_register(arch, frame, rule->reg);
        }
    }
    return !reader.shape.failed && jsym_register_in(arch->general_registers, frame->cfa_reg);
}
