/* From states to rows of unwind rules, and back. state.h declares these. */
#include "registrar/infer/values.h"

#include <jitsym.h>

static unsigned first_holder(const struct jsym_state *state, uint64_t set, int32_t value,
                             int32_t mask)
{
    while (set) {
        unsigned reg = jsym_take_register(&set);
        if ((state->of[reg].value & mask) == value)
            return reg;
    }
    return JSYM_NO_REGISTER;
}

static unsigned cfa_register(const struct jsym_machine *machine, const struct jsym_state *state)
{
    if (has_frame_pointer(machine, state))
        return machine->frame_pointer;
    if (kind_of(state->of[machine->stack_pointer].value) == STACK)
        return machine->stack_pointer;
    unsigned reg = first_holder(state, machine->general & machine->preserved, STACK, KINDS - 1);
    return reg != JSYM_NO_REGISTER ? reg : first_holder(state, machine->general, STACK, KINDS - 1);
}

struct jsym_cfa jsym_cfa_of(const struct jsym_machine *machine, const struct jsym_state *state)
{
    unsigned reg = cfa_register(machine, state);

    if (reg != JSYM_NO_REGISTER)
        return (struct jsym_cfa){.reg = reg, .distance = -number_of(state->of[reg].value)};
    for (uint32_t i = 0; i < state->spills.count; i++) {
        const struct jsym_spill *kept = &state->spills.of[i];
        if (!kept->is_pending && kept->from_cfa <= 0 && kept->from_cfa >= -JITSYM_MAX_CFA_ADDEND)
            return (struct jsym_cfa){kept->base, kept->distance, (uint32_t)-kept->from_cfa, true};
    }
    return (struct jsym_cfa){.reg = JSYM_NO_REGISTER};
}

static struct jsym_home home_of(const struct jsym_machine *machine, const struct jsym_state *state,
                                unsigned reg)
{
    int32_t slot = state->of[reg].slot, top = state->of[machine->stack_pointer].value;
    bool is_popped = kind_of(top) == STACK && slot < number_of(top);

    if (slot != JSYM_NO_SLOT && !is_popped && !(state->reloaded & JSYM_BIT(reg)))
        return (struct jsym_home){JSYM_IN_SLOT, slot};
    if (is_unchanged(state, reg))
        return (struct jsym_home){JSYM_UNCHANGED, 0};

    /* One that a call would keep is best, as the rule must hold during calls too. */
    int32_t value = make(CALLERS, reg);
    // NOLINTNEXTLINE(clang-analyzer-core.Undefined*): a stack pointer is never JSYM_NO_REGISTER
    uint64_t holders = machine->general & ~JSYM_BIT(machine->stack_pointer); /* as rules allow */
    unsigned holder = first_holder(state, holders & machine->preserved, value, -1);
    if (holder == JSYM_NO_REGISTER && (slot == JSYM_NO_SLOT || is_popped))
        holder = first_holder(state, holders, value, -1);
    if (holder != JSYM_NO_REGISTER)
        return (struct jsym_home){JSYM_IN_REGISTER, (int32_t)holder};
    return slot != JSYM_NO_SLOT ? (struct jsym_home){JSYM_IN_SLOT, slot}
                                : (struct jsym_home){JSYM_LOST, 0};
}

void jsym_row_of(const struct jsym_machine *machine, const struct jsym_state *state,
                 struct jsym_row *row)
{
    row->cfa = jsym_cfa_of(machine, state);
    for (uint64_t set = machine->preserved; set;) {
        unsigned reg = jsym_take_register(&set);
        row->homes[reg] = home_of(machine, state, reg);
    }
}

void jsym_entry_row(const struct jsym_machine *machine, struct jsym_row *row)
{
    struct jsym_state state;

    jsym_entry_state(machine, &state);
    jsym_row_of(machine, &state, row);
}

void jsym_state_of_row(const struct jsym_machine *machine, const struct jsym_row *row,
                       struct jsym_state *state)
{
    jsym_blank_state(machine, state);
    for (uint64_t set = machine->preserved; set;) {
        unsigned reg = jsym_take_register(&set);
        struct jsym_home home = row->homes[reg];
        if (home.kind == JSYM_IN_SLOT && make(STACK, home.where) != UNKNOWN)
            state->of[reg].slot = home.where;
        else if (home.kind == JSYM_IN_REGISTER)
            state->of[home.where].value = make(CALLERS, reg);
        else if (home.kind == JSYM_UNCHANGED && state->of[reg].value == UNKNOWN)
            state->of[reg].value = make(CALLERS, reg);
    }
    if (row->cfa.is_loaded)
        jsym_add_spill(&state->spills, (struct jsym_spill){.base = (uint8_t)row->cfa.reg,
                                                           .distance = row->cfa.distance,
                                                           .from_cfa = -(int32_t)row->cfa.addend});
    else
        state->of[row->cfa.reg].value = make(STACK, -(int64_t)row->cfa.distance);
}

static bool holds(const struct jsym_machine *machine, const struct jsym_state *state, unsigned reg,
                  int32_t value)
{
    return reg < machine->register_count && value != UNKNOWN && state->of[reg].value == value;
}

unsigned jsym_first_fault(const struct jsym_machine *machine, const struct jsym_state *state,
                          const struct jsym_row *row)
{
    if (!holds(machine, state, row->cfa.reg, make(STACK, -(int64_t)row->cfa.distance)))
        return machine->stack_pointer;
    for (uint64_t set = machine->preserved; set;) {
        unsigned reg = jsym_take_register(&set);
        struct jsym_home home = row->homes[reg];
        bool is_right = home.kind == JSYM_IN_SLOT
                            ? home.where != JSYM_NO_SLOT && home.where == state->of[reg].slot
                            : home.kind == JSYM_LOST ||
                                  holds(machine, state,
                                        home.kind == JSYM_UNCHANGED ? reg : (unsigned)home.where,
                                        make(CALLERS, reg));
        if (!is_right && home_of(machine, state, reg).kind != JSYM_LOST)
            return reg;
    }
    return JSYM_NO_REGISTER;
}
