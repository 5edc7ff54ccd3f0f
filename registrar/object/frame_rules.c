/* libdwarf can give the rules at an address, but it starts from the top each time, which is
 * quadratic. So it finds the instructions, and they are run here. */
#include "registrar/object/frame_rules.h"

#include "registrar/object/numbers.h"

#include <jitsym/extend.h>

enum { REGISTER_COUNT = 96, DEEPEST_STATE = 8, PRIMARY_MASK = 0xc0, OPERAND_MASK = 0x3f };

/* Bytes of instructions. They are run again for each function that shares them. */
enum { LONGEST_CIE = 1024 };

enum place { AS_AT_ENTRY, SAVED, HELD, UNDEFINED };

struct register_rule {
    enum place place;
    int32_t value;
};

struct state {
    uint32_t cfa_register;
    int32_t cfa_distance;
    struct register_rule registers[REGISTER_COUNT];
};

struct machine {
    const struct jsym_arch *arch;
    const struct jsym_frame_entry *entry;
    jitsym_builder *b; /* NULL in the trial run; builder calls accept that */
    uint64_t size;
    uint64_t offset;
    enum jsym_translation verdict;
    struct state now, initial, remembered[DEEPEST_STATE];
    unsigned depth;
};

static void give_up(struct machine *m, enum jsym_translation verdict)
{
    if (!m->verdict)
        m->verdict = verdict;
}

static int32_t scaled(struct machine *m, int64_t value, int64_t factor)
{
    int32_t product;

    if (__builtin_mul_overflow(value, factor, &product))
        give_up(m, JSYM_INEXPRESSIBLE);
    return product;
}

static void set_cfa(struct machine *m, uint32_t reg, int32_t distance)
{
    if (!jsym_register_in(m->arch->general_registers, reg))
        give_up(m, JSYM_INEXPRESSIBLE);
    m->now.cfa_register = reg;
    m->now.cfa_distance = distance;
    jitsym_cfa(m->b, (uint32_t)m->offset, reg, distance);
}

static bool is_plain_register(const struct jsym_arch *arch, uint32_t reg)
{
    return jsym_register_in(arch->general_registers, reg) && reg != arch->stack_pointer;
}

static void set_register(struct machine *m, uint32_t reg, struct register_rule rule)
{
    const struct jsym_arch *arch = m->arch;
    uint32_t offset = (uint32_t)m->offset;

    if (reg >= REGISTER_COUNT || !jsym_is_savable(arch, reg) ||
        (rule.place == HELD && (!is_plain_register(arch, (uint32_t)rule.value) ||
                                !(is_plain_register(arch, reg) || reg == arch->return_column)))) {
        give_up(m, JSYM_INEXPRESSIBLE);
        return;
    }
    if (reg == arch->return_column && arch->entry_return_slot && rule.place == SAVED &&
        rule.value == arch->entry_return_slot)
        rule = (struct register_rule){AS_AT_ENTRY, 0};
    if (rule.place == m->now.registers[reg].place && rule.value == m->now.registers[reg].value)
        return;
    m->now.registers[reg] = rule;
    if (rule.place == SAVED)
        jitsym_saved(m->b, offset, reg, rule.value);
    else if (rule.place == HELD)
        jitsym_held_in(m->b, offset, reg, (unsigned)rule.value);
    else if (rule.place == UNDEFINED)
        jitsym_undefined(m->b, offset, reg);
    else
        jitsym_restored(m->b, offset, reg);
}

static void save(struct machine *m, uint32_t reg, int64_t factored)
{
    set_register(m, reg, (struct register_rule){SAVED, scaled(m, factored, m->entry->data_factor)});
}

static void restore(struct machine *m, uint32_t reg)
{
    set_register(m, reg, m->initial.registers[reg < REGISTER_COUNT ? reg : 0]);
}

static void restore_state(struct machine *m, const struct state *state)
{
    set_cfa(m, state->cfa_register, state->cfa_distance);
    for (uint32_t reg = 0; reg < REGISTER_COUNT; reg++)
        if (jsym_is_savable(m->arch, reg))
            set_register(m, reg, state->registers[reg]);
}

static void advance(struct machine *m, uint32_t steps)
{
    m->offset += (uint32_t)scaled(m, steps, (int64_t)m->entry->code_factor);
}

static void run_register_instruction(struct machine *m, unsigned opcode, struct jsym_cursor *code)
{
    uint32_t reg = jsym_get_uleb(code);

    switch (opcode) {
    case DW_CFA_offset_extended:
        save(m, reg, jsym_get_uleb(code));
        break;
    case DW_CFA_offset_extended_sf:
        save(m, reg, jsym_get_sleb(code));
        break;
    case DW_CFA_restore_extended:
        restore(m, reg);
        break;
    case DW_CFA_undefined:
        set_register(m, reg, (struct register_rule){UNDEFINED, 0});
        break;
    case DW_CFA_same_value:
        if (reg == m->arch->return_column && m->arch->entry_return_slot)
            give_up(m, JSYM_INEXPRESSIBLE);
        set_register(m, reg, (struct register_rule){AS_AT_ENTRY, 0});
        break;
    case DW_CFA_register:
        set_register(m, reg, (struct register_rule){HELD, scaled(m, jsym_get_uleb(code), 1)});
        break;
    case DW_CFA_def_cfa:
        set_cfa(m, reg, scaled(m, jsym_get_uleb(code), 1));
        break;
    case DW_CFA_def_cfa_sf:
        set_cfa(m, reg, scaled(m, jsym_get_sleb(code), m->entry->data_factor));
        break;
    default: /* DW_CFA_def_cfa_register */
        set_cfa(m, reg, m->now.cfa_distance);
    }
}

static void run_instruction(struct machine *m, struct jsym_cursor *code)
{
    unsigned opcode = jsym_get_u8(code);

    switch (opcode & PRIMARY_MASK ? opcode & PRIMARY_MASK : opcode) {
    case DW_CFA_nop:
        break;
    case DW_CFA_GNU_args_size: /* no rule says this, and a landing pad needs it */
        if (jsym_get_uleb(code) && m->entry->augmentation)
            jitsym_omit_from_unwind(m->b);
        break;
    case DW_CFA_advance_loc:
        advance(m, opcode & OPERAND_MASK);
        break;
    case DW_CFA_advance_loc1:
    case DW_CFA_advance_loc2:
    case DW_CFA_advance_loc4:
        advance(m, (uint32_t)jsym_get_fixed(code, 1u << (opcode - DW_CFA_advance_loc1)));
        break;
    case DW_CFA_offset:
        save(m, opcode & OPERAND_MASK, jsym_get_uleb(code));
        break;
    case DW_CFA_restore:
        restore(m, opcode & OPERAND_MASK);
        break;
    case DW_CFA_def_cfa_offset:
        set_cfa(m, m->now.cfa_register, scaled(m, jsym_get_uleb(code), 1));
        break;
    case DW_CFA_def_cfa_offset_sf:
        set_cfa(m, m->now.cfa_register, scaled(m, jsym_get_sleb(code), m->entry->data_factor));
        break;
    case DW_CFA_remember_state:
        if (m->depth < DEEPEST_STATE)
            m->remembered[m->depth++] = m->now;
        else
            give_up(m, JSYM_INEXPRESSIBLE);
        break;
    case DW_CFA_restore_state:
        if (m->depth)
            restore_state(m, &m->remembered[--m->depth]);
        else
            give_up(m, JSYM_DAMAGED);
        break;
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
    case DW_CFA_restore_extended:
    case DW_CFA_undefined:
    case DW_CFA_same_value:
    case DW_CFA_register:
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_sf:
    case DW_CFA_def_cfa_register:
        run_register_instruction(m, opcode, code);
        break;
    default: /* expressions, signed return addresses and other extensions */
        give_up(m, JSYM_INEXPRESSIBLE);
    }
}

static void run(struct machine *m, struct jsym_cursor code)
{
    while (jsym_left(&code) && !m->verdict && m->offset < m->size)
        run_instruction(m, &code);
    if (code.failed)
        m->verdict = JSYM_DAMAGED;
}

static enum jsym_translation translate(const struct jsym_arch *arch,
                                       const struct jsym_frame_entry *entry, jitsym_builder *b,
                                       uint64_t size)
{
    struct machine m = {.arch = arch, .entry = entry, .b = b, .size = size};

    m.now.cfa_register = arch->stack_pointer;
    m.now.cfa_distance = (int32_t)arch->entry_cfa_distance;
    run(&m, entry->initial_instructions);
    m.initial = m.now;
    run(&m, entry->instructions);
    return m.verdict;
}

enum jsym_translation jsym_translate_frame(const struct jsym_arch *arch,
                                           const struct jsym_frame_entry *entry, jitsym_builder *b,
                                           uint64_t size)
{
    if (entry->is_signal_frame || entry->return_column != arch->return_column ||
        jsym_left(&entry->initial_instructions) > LONGEST_CIE)
        return JSYM_INEXPRESSIBLE;
    enum jsym_translation verdict = translate(arch, entry, NULL, size);
    return verdict ? verdict : translate(arch, entry, b, size);
}
