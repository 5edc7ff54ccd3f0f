#include "format/rules.h"

enum { OPERAND_MASK = 0x3f, ONE_BYTE_ULEB = 0x7f };

/* Encoding ------------------------------------------------------------------------------------- */

static uint8_t *put_pair(uint8_t *out, unsigned first, unsigned second)
{
    *out++ = (uint8_t)first;
    *out++ = (uint8_t)second;
    return out;
}

static int64_t factored(int32_t value)
{
    return (int64_t)value * JSYM_RULE_DATA_ALIGNMENT;
}

static uint8_t *put_cfa(uint8_t *out, struct jsym_rule rule, unsigned cfa_reg)
{
    if (rule.value < 0)
        return jsym_put_sleb(put_pair(out, DW_CFA_def_cfa_sf, rule.reg), factored(rule.value));
    if (rule.reg == cfa_reg)
        *out++ = DW_CFA_def_cfa_offset;
    else
        out = put_pair(out, DW_CFA_def_cfa, rule.reg);
    return jsym_put_uleb(out, (uint64_t)rule.value);
}

static uint8_t *put_loaded_cfa(uint8_t *out, struct jsym_rule rule)
{
    uint8_t *expression = put_pair(out, DW_CFA_def_cfa_expression, 0);

    *expression = DW_OP_breg0 + rule.reg;
    out = jsym_put_sleb(expression + 1, rule.value);
    out = jsym_put_uleb(put_pair(out, DW_OP_deref, DW_OP_plus_uconst), rule.addend);
    expression[-1] = (uint8_t)(out - expression);
    return out;
}

static uint8_t *put_saved(uint8_t *out, struct jsym_rule rule)
{
    if (factored(rule.value) < 0 || rule.reg > OPERAND_MASK)
        return jsym_put_sleb(put_pair(out, DW_CFA_offset_extended_sf, rule.reg),
                             factored(rule.value));
    *out++ = DW_CFA_offset | rule.reg;
    return jsym_put_uleb(out, (uint64_t)factored(rule.value));
}

static uint8_t *put_restored(uint8_t *out, const struct jsym_arch *arch, unsigned reg)
{
    /* libgcc (12 at least) takes DW_CFA_restore to mean "unchanged", whatever the CIE says. So the
     * entry rule is spelt out, with an opcode that has no other use here. */
    if (reg == arch->return_column && arch->entry_return_slot)
        return jsym_put_uleb(put_pair(out, DW_CFA_offset_extended, reg),
                             (uint64_t)factored(arch->entry_return_slot));
    if (reg > OPERAND_MASK)
        return put_pair(out, DW_CFA_restore_extended, reg);
    *out++ = (uint8_t)(DW_CFA_restore | reg);
    return out;
}

static uint8_t *put_rule(uint8_t *out, const struct jsym_arch *arch, struct jsym_rule rule,
                         unsigned cfa_reg)
{
    switch (rule.kind) {
    case JSYM_RULE_CFA:
        return put_cfa(out, rule, cfa_reg);
    case JSYM_RULE_SAVED:
        return put_saved(out, rule);
    case JSYM_RULE_RESTORED:
        return put_restored(out, arch, rule.reg);
    case JSYM_RULE_HELD:
        return jsym_put_uleb(put_pair(out, DW_CFA_register, rule.reg), (uint64_t)rule.value);
    case JSYM_RULE_UNDEFINED:
        return put_pair(out, DW_CFA_undefined, rule.reg);
    case JSYM_RULE_CFA_LOADED:
        return put_loaded_cfa(out, rule);
    default:
        return put_pair(out, DW_CFA_restore_state, DW_CFA_remember_state);
    }
}

/* The register that DW_CFA_def_cfa_offset would refer to after `rule`. */
static unsigned cfa_reg_after(struct jsym_rule rule, unsigned before)
{
    if (rule.kind == JSYM_RULE_CFA_LOADED || rule.kind == JSYM_RULE_AS_AT_ENTRY)
        return JSYM_NO_REGISTER;
    return rule.kind == JSYM_RULE_CFA ? rule.reg : before;
}

/* The rule's `offset` is the step's advance. */
struct jsym_rule jsym_rule_of_step(const void *steps, size_t index)
{
    uint64_t step;
    memcpy(&step, (const uint8_t *)steps + index * sizeof step, sizeof step);
    struct jsym_rule rule = {.offset = (uint8_t)step,
                             .value = (int32_t)(step >> 32),
                             .kind = (uint8_t)(step >> 8),
                             .reg = (uint8_t)(step >> 16)};

    if (rule.kind & JSYM_STEP_LOADS_CFA) {
        rule.reg = (uint8_t)(rule.kind - JSYM_STEP_LOADS_CFA);
        rule.kind = JSYM_RULE_CFA_LOADED;
        rule.addend = (uint16_t)(step >> 16);
    }
    return rule;
}

static bool returns_to_entry(const void *steps, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (jsym_rule_of_step(steps, i).kind == JSYM_RULE_AS_AT_ENTRY)
            return true;
    return false;
}

uint8_t *jsym_put_shape(uint8_t *out, const struct jsym_arch *arch, const void *steps, size_t count)
{
    unsigned cfa_reg = arch->stack_pointer;
    uint8_t *phrase = out;

    for (size_t i = 0; i < count; i++) {
        struct jsym_rule rule = jsym_rule_of_step(steps, i);

        if (rule.offset == JSYM_STARTS_PHRASE)
            phrase = out++;
        else if (rule.offset)
            *out++ = (uint8_t)(DW_CFA_advance_loc | rule.offset);
        if (i == 0 && returns_to_entry(steps, count))
            *out++ = DW_CFA_remember_state; /* there is room, since that rule is a short one */
        out = put_rule(out, arch, rule, cfa_reg);
        *phrase = (uint8_t)(out - phrase - 1);
        cfa_reg = cfa_reg_after(rule, cfa_reg);
    }
    return out;
}

/* Decoding ------------------------------------------------------------------------------------- */

struct jsym_rule_reader jsym_read_rules(const struct jsym_arch *arch, struct jsym_cursor shape,
                                        struct jsym_cursor gaps)
{
    return (struct jsym_rule_reader){.shape = shape,
                                     .gaps = gaps,
                                     .phrase = jsym_cursor_over(shape.at, 0),
                                     .cfa_reg = arch->stack_pointer};
}

static void expect(struct jsym_cursor *phrase, unsigned byte)
{
    if (jsym_get_u8(phrase) != byte)
        jsym_fail(phrase);
}

static void decode_rule(struct jsym_rule_reader *reader, unsigned opcode)
{
    struct jsym_cursor *phrase = &reader->phrase;
    unsigned kind = JSYM_RULE_CFA;
    unsigned reg = opcode & OPERAND_MASK;
    int64_t value = 0;
    uint32_t addend = 0;

    switch (opcode > OPERAND_MASK ? opcode & ~OPERAND_MASK : opcode) {
    case DW_CFA_restore:
        kind = JSYM_RULE_RESTORED;
        break;
    case DW_CFA_restore_extended:
    case DW_CFA_offset_extended:
        kind = JSYM_RULE_RESTORED;
        reg = jsym_get_uleb(phrase);
        if (opcode == DW_CFA_offset_extended)
            jsym_get_uleb(phrase);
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
    case DW_CFA_register:
        kind = JSYM_RULE_HELD;
        reg = jsym_get_uleb(phrase);
        value = jsym_get_uleb(phrase);
        break;
    case DW_CFA_undefined:
        kind = JSYM_RULE_UNDEFINED;
        reg = jsym_get_uleb(phrase);
        break;
    case DW_CFA_def_cfa_expression:
        kind = JSYM_RULE_CFA_LOADED;
        jsym_get_u8(phrase); /* the length of an expression that has only this one form */
        reg = (unsigned)jsym_get_u8(phrase) - DW_OP_breg0;
        value = jsym_get_sleb(phrase);
        expect(phrase, DW_OP_deref);
        expect(phrase, DW_OP_plus_uconst);
        addend = jsym_get_uleb(phrase);
        break;
    case DW_CFA_restore_state:
        kind = JSYM_RULE_AS_AT_ENTRY;
        reg = 0;
        expect(phrase, DW_CFA_remember_state);
        break;
    default:
        jsym_fail(phrase);
    }
    if (reg > ONE_BYTE_ULEB || value < INT32_MIN || value > INT32_MAX || addend > UINT16_MAX) {
        jsym_fail(phrase);
        return;
    }
    reader->rule = (struct jsym_rule){reader->rule.offset, (int32_t)value, (uint8_t)kind,
                                      (uint8_t)reg, (uint16_t)addend};
    reader->cfa_reg = cfa_reg_after(reader->rule, reader->cfa_reg);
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
    } else if (opcode == DW_CFA_remember_state) {
        opcode = jsym_get_u8(&reader->phrase);
    }
    decode_rule(reader, opcode);
    if (reader->phrase.failed || reader->gaps.failed)
        jsym_fail(&reader->shape);
    return !reader->shape.failed;
}

/* Evaluation ----------------------------------------------------------------------------------- */

static bool apply_to_register(const struct jsym_arch *arch, struct jsym_frame_rules *frame,
                              struct jsym_rule rule)
{
    if (rule.reg >= JSYM_MAX_REGISTERS)
        return jsym_is_savable(arch, rule.reg);
    if (rule.kind == JSYM_RULE_RESTORED && rule.reg == arch->return_column &&
        arch->entry_return_slot) {
        rule.kind = JSYM_RULE_SAVED;
        rule.value = (int32_t)arch->entry_return_slot;
    }

    uint64_t bit = UINT64_C(1) << rule.reg;
    frame->saved &= ~bit;
    frame->held &= ~bit;
    frame->undefined &= ~bit;
    if (rule.kind == JSYM_RULE_SAVED) {
        frame->saved |= bit;
        frame->from_cfa[rule.reg] = rule.value;
    } else if (rule.kind == JSYM_RULE_HELD) {
        frame->held |= bit;
        frame->holder[rule.reg] = (uint8_t)rule.value;
        return jsym_register_in(arch->general_registers, (unsigned)rule.value);
    } else if (rule.kind == JSYM_RULE_UNDEFINED) {
        frame->undefined |= bit;
    }
    return true;
}

static void set_cfa(struct jsym_frame_rules *frame, struct jsym_rule rule)
{
    frame->cfa_reg = rule.reg;
    frame->cfa_distance = rule.value;
    frame->cfa_is_loaded = rule.kind == JSYM_RULE_CFA_LOADED;
    frame->cfa_addend = rule.addend;
}

void jsym_entry_rules(const struct jsym_arch *arch, struct jsym_frame_rules *frame)
{
    *frame = (struct jsym_frame_rules){.cfa_reg = arch->stack_pointer,
                                       .cfa_distance = (int32_t)arch->entry_cfa_distance};
    apply_to_register(arch, frame,
                      (struct jsym_rule){.kind = JSYM_RULE_RESTORED, .reg = arch->return_column});
}

bool jsym_apply_rule(const struct jsym_arch *arch, struct jsym_frame_rules *frame,
                     struct jsym_rule rule)
{
    if (rule.kind == JSYM_RULE_CFA || rule.kind == JSYM_RULE_CFA_LOADED)
        set_cfa(frame, rule);
    else if (rule.kind == JSYM_RULE_AS_AT_ENTRY)
        jsym_entry_rules(arch, frame);
    else
        return apply_to_register(arch, frame, rule);
    return true;
}

bool jsym_advance_rules(const struct jsym_arch *arch, struct jsym_rule_reader reader,
                        uint32_t offset, struct jsym_frame_rules *frame)
{
    while (jsym_next_rule(&reader) && reader.rule.offset <= offset)
        if (!jsym_apply_rule(arch, frame, reader.rule))
            return false;
    return !reader.shape.failed && jsym_register_in(arch->general_registers, frame->cfa_reg);
}

bool jsym_rules_at(const struct jsym_arch *arch, struct jsym_rule_reader reader, uint32_t offset,
                   struct jsym_frame_rules *frame)
{
    jsym_entry_rules(arch, frame);
    return jsym_advance_rules(arch, reader, offset, frame);
}
