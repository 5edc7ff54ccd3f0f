#include "registrar/infer/state.h"

#include <jitsym.h>

enum kind {
    UNKNOWN,
    CALLERS, /* what the numbered register held at entry */
    STACK,   /* the CFA plus the number */
    NUMBER,
    KINDS
};

enum { WORD = 8, LARGEST = (1 << 29) - 1 };

static int32_t make(enum kind kind, int64_t number)
{
    return number >= -LARGEST && number <= LARGEST ? (int32_t)(number * KINDS + kind) : UNKNOWN;
}

static enum kind kind_of(int32_t value)
{
    return (enum kind)(value & (KINDS - 1));
}

static int32_t number_of(int32_t value)
{
    return value >> 2;
}

static int32_t plus(int32_t value, int64_t amount)
{
    if (kind_of(value) == STACK || kind_of(value) == NUMBER)
        return make(kind_of(value), number_of(value) + amount);
    return amount ? UNKNOWN : value;
}

static bool is_unchanged(const struct jsym_state *state, unsigned reg)
{
    return state->of[reg].value == make(CALLERS, reg);
}

void jsym_blank_state(const struct jsym_machine *machine, struct jsym_state *state)
{
    state->reloaded = 0;
    state->spills.count = 0;
    for (unsigned reg = 0; reg < machine->register_count; reg++) {
        state->of[reg].value = UNKNOWN;
        state->of[reg].slot = JSYM_NO_SLOT;
    }
}

void jsym_entry_state(const struct jsym_machine *machine, struct jsym_state *state)
{
    jsym_blank_state(machine, state);
    for (uint64_t set = machine->preserved; set;) {
        unsigned reg = jsym_take_register(&set);
        state->of[reg].value = make(CALLERS, reg);
    }
    state->of[machine->stack_pointer].value = make(STACK, -machine->pushed_by_call);
    if (machine->pushed_by_call) {
        state->of[machine->return_column].value = UNKNOWN;
        state->of[machine->return_column].slot = -machine->pushed_by_call;
    }
}

int32_t jsym_depth(const struct jsym_machine *machine, const struct jsym_state *state)
{
    int32_t top = state->of[machine->stack_pointer].value;

    return kind_of(top) == STACK ? -number_of(top) : JSYM_NO_DEPTH;
}

/* Instructions --------------------------------------------------------------------------------- */

/* Forgets the slots that have a byte in [from, to). */
static void overwrite(const struct jsym_machine *machine, struct jsym_state *state, int64_t from,
                      int64_t to)
{
    for (uint64_t set = machine->preserved; set;) {
        int32_t *slot = &state->of[jsym_take_register(&set)].slot;
        if (from < *slot + WORD && *slot < to)
            *slot = JSYM_NO_SLOT;
    }
}

/* Only words on the stack are noted: any callee might write to others. */
static void spill(const struct jsym_machine *machine, struct jsym_state *state,
                  const struct jsym_effect *effect, int32_t address, int32_t value)
{
    int32_t top = state->of[machine->stack_pointer].value;
    int64_t distance = effect->value;

    jsym_overwrite_spills(&state->spills, effect->base, distance, distance + effect->size);
    if (kind_of(address) == STACK && kind_of(top) == STACK) {
        distance = number_of(address) - number_of(top);
        jsym_overwrite_spills(&state->spills, machine->stack_pointer, distance,
                              distance + effect->size);
    } else if (effect->base != machine->stack_pointer) {
        return;
    }
    if (kind_of(value) == STACK && effect->size == WORD && distance != INT32_MAX)
        jsym_add_spill(&state->spills, (struct jsym_spill){machine->stack_pointer,
                                                           (int32_t)distance, number_of(value)});
}

static void store(const struct jsym_machine *machine, struct jsym_state *state,
                  const struct jsym_effect *effect)
{
    int32_t address = plus(state->of[effect->base].value, effect->value);
    int32_t value = effect->reg == JSYM_NO_REGISTER ? UNKNOWN : state->of[effect->reg].value;

    if (state->spills.count || kind_of(value) == STACK)
        spill(machine, state, effect, address, value);
    if (kind_of(address) != STACK)
        return;
    overwrite(machine, state, number_of(address), number_of(address) + effect->size);
    if (kind_of(value) != CALLERS)
        return;
    unsigned reg = (unsigned)number_of(value);
    int32_t top = state->of[machine->stack_pointer].value;
    if (state->of[reg].slot == JSYM_NO_SLOT || state->reloaded & JSYM_BIT(reg) ||
        (kind_of(top) == STACK && state->of[reg].slot < number_of(top))) {
        state->of[reg].slot = number_of(address);
        state->reloaded &= ~JSYM_BIT(reg);
    }
}

int32_t jsym_slot_of(const struct jsym_state *state, const struct jsym_effect *access)
{
    int32_t address = plus(state->of[access->base].value, access->value);

    return kind_of(address) == STACK ? number_of(address) : JSYM_NO_SLOT;
}

static int32_t load(const struct jsym_machine *machine, struct jsym_state *state,
                    const struct jsym_effect *effect)
{
    int32_t address = plus(state->of[effect->base].value, effect->value);

    for (uint64_t set = kind_of(address) == STACK ? machine->preserved : 0; set;) {
        unsigned reg = jsym_take_register(&set);
        if (state->of[reg].slot == number_of(address)) {
            if (reg == effect->reg)
                state->reloaded |= JSYM_BIT(reg);
            return make(CALLERS, reg);
        }
    }
    const struct jsym_spill *found = jsym_find_spill(&state->spills, effect->base, effect->value);
    return found ? make(STACK, found->from_cfa) : UNKNOWN;
}

static int32_t sum(const struct jsym_state *state, const struct jsym_effect *effect)
{
    int32_t other = state->of[effect->other].value;

    if (kind_of(other) != NUMBER || effect->size || effect->shift > 31)
        return UNKNOWN;
    int64_t amount = number_of(other) * (INT64_C(1) << effect->shift);
    return plus(state->of[effect->base].value, effect->kind == JSYM_SUM ? amount : -amount);
}

static int32_t insert(int32_t value, const struct jsym_effect *effect)
{
    uint64_t kept = (uint64_t)(int64_t)number_of(value) & ~(UINT64_C(0xffff) << effect->shift);

    return kind_of(value) == NUMBER
               ? make(NUMBER, (int64_t)(kept | (uint64_t)effect->value << effect->shift))
               : UNKNOWN;
}

static void apply(const struct jsym_machine *machine, struct jsym_state *state,
                  const struct jsym_effect *effect)
{
    int32_t value = UNKNOWN;

    switch (effect->kind) {
    case JSYM_COPY:
        value = plus(state->of[effect->base].value, effect->value);
        break;
    case JSYM_CONSTANT:
        value = make(NUMBER, effect->value);
        break;
    case JSYM_SUM:
    case JSYM_DIFFERENCE:
        value = sum(state, effect);
        break;
    case JSYM_INSERT:
        value = insert(state->of[effect->reg].value, effect);
        break;
    case JSYM_LOAD:
        value = load(machine, state, effect);
        break;
    case JSYM_STORE:
        store(machine, state, effect);
        return;
    case JSYM_COMPARE:
    case JSYM_READ_DATA:
        return;
    default:
        break;
    }
    state->of[effect->reg].value = value;
    if (state->spills.count && effect->kind == JSYM_COPY && effect->reg == effect->base)
        jsym_rebase_spills(&state->spills, effect->reg, effect->value);
    else if (state->spills.count)
        jsym_forget_spills(&state->spills, JSYM_BIT(effect->reg));
}

/* The frame pointer points at its own saved value, so it is not just some local's address. */
static bool has_frame_pointer(const struct jsym_machine *machine, const struct jsym_state *state)
{
    int32_t slot = state->of[machine->frame_pointer].slot;
    return slot != JSYM_NO_SLOT && state->of[machine->frame_pointer].value == make(STACK, slot);
}

static void expire_spills(const struct jsym_machine *machine, struct jsym_state *state,
                          uint64_t clobbers, bool calls)
{
    unsigned top = machine->stack_pointer;

    /* In a frame that needs no spill, it is a local variable, which the callee may change. */
    if (calls && (kind_of(state->of[top].value) == STACK || has_frame_pointer(machine, state)))
        clobbers |= JSYM_BIT(top);
    jsym_forget_spills(&state->spills, clobbers);
    jsym_overwrite_spills(&state->spills, top, INT32_MIN, calls ? 0 : -machine->red_zone);
}

/* A popped slot holds its value only until the next push, which goes unseen at an unknown depth. */
static void release_slots(const struct jsym_machine *machine, struct jsym_state *state,
                          int32_t old_top, int32_t top)
{
    for (uint64_t set = machine->preserved; set;) {
        unsigned reg = jsym_take_register(&set);
        int32_t *slot = &state->of[reg].slot;

        if (kind_of(top) == STACK && *slot >= number_of(old_top) && *slot < number_of(top))
            state->reloaded |= JSYM_BIT(reg);
        else if (kind_of(top) != STACK && *slot < number_of(old_top) &&
                 state->reloaded & JSYM_BIT(reg))
            *slot = JSYM_NO_SLOT;
    }
}

void jsym_execute(const struct jsym_machine *machine, struct jsym_state *state,
                  const struct jsym_instruction *instruction)
{
    int32_t old_top = state->of[machine->stack_pointer].value;
    uint64_t clobbers = instruction->clobbers;
    bool calls = instruction->flow == JSYM_CALLS;

    for (unsigned i = 0; i < instruction->effect_count; i++)
        apply(machine, state, &instruction->effects[i]);
    if (calls)
        clobbers |= (machine->general & ~machine->preserved & ~JSYM_BIT(machine->stack_pointer) &
                     ~(uint64_t)instruction->survivors) |
                    JSYM_BIT(machine->return_column);
    if (state->spills.count)
        expire_spills(machine, state, clobbers, calls);
    while (clobbers)
        state->of[jsym_take_register(&clobbers)].value = UNKNOWN;

    int32_t top = state->of[machine->stack_pointer].value;
    if (kind_of(old_top) == STACK && (kind_of(top) != STACK || top > old_top))
        release_slots(machine, state, old_top, top);
    if (kind_of(top) == STACK && (calls || top != old_top))
        overwrite(machine, state, INT32_MIN, number_of(top) - (calls ? 0 : machine->red_zone));
}

/* This is how the depth is known again after a loop that probes the stack. */
void jsym_assume_equal(const struct jsym_machine *machine, struct jsym_state *state,
                       const struct jsym_effect *comparison)
{
    unsigned top = machine->stack_pointer;
    int32_t limit = state->of[comparison->base == top ? comparison->other : comparison->base].value;

    if ((comparison->base == top || comparison->other == top) && kind_of(limit) == STACK)
        state->of[top].value = limit;
}

/* Joins ---------------------------------------------------------------------------------------- */

bool jsym_meet(const struct jsym_machine *machine, struct jsym_state *state,
               const struct jsym_state *other)
{
    bool changed = other->reloaded & ~state->reloaded;

    state->reloaded |= other->reloaded;
    changed |= jsym_meet_spills(&state->spills, &other->spills);
    for (unsigned reg = 0; reg < machine->register_count; reg++) {
        int32_t value = state->of[reg].value, slot = state->of[reg].slot;
        int32_t met_value = value == other->of[reg].value ? value : UNKNOWN;
        int32_t met_slot = slot == other->of[reg].slot ? slot : JSYM_NO_SLOT;

        changed |= (met_value != value) | (met_slot != slot);
        state->of[reg].value = met_value;
        state->of[reg].slot = met_slot;
    }
    return changed;
}

void jsym_keep_layout(const struct jsym_machine *machine, struct jsym_state *state)
{
    for (unsigned reg = 0; reg < machine->register_count; reg++) {
        bool is_in_use = state->of[reg].slot != JSYM_NO_SLOT && !(state->reloaded & JSYM_BIT(reg));
        if (reg != machine->stack_pointer && (is_in_use || !is_unchanged(state, reg)) &&
            (reg != machine->frame_pointer || !has_frame_pointer(machine, state)))
            state->of[reg].value = UNKNOWN;
    }
}

static bool is_at_hand(const struct jsym_state *state, unsigned reg)
{
    return state->of[reg].slot != JSYM_NO_SLOT || is_unchanged(state, reg);
}

uint64_t jsym_unsaved(const struct jsym_machine *machine, const struct jsym_state *state)
{
    uint64_t unsaved = 0;

    for (uint64_t set = machine->preserved; set;) {
        unsigned reg = jsym_take_register(&set);
        unsaved |= is_at_hand(state, reg) ? 0 : JSYM_BIT(reg);
    }
    return unsaved;
}

uint64_t jsym_unchanged(const struct jsym_machine *machine, const struct jsym_state *state)
{
    uint64_t unchanged = 0;

    for (uint64_t set = machine->preserved; set;) {
        unsigned reg = jsym_take_register(&set);
        unchanged |= is_unchanged(state, reg) ? JSYM_BIT(reg) : 0;
    }
    return unchanged;
}

uint64_t jsym_saved(const struct jsym_machine *machine, const struct jsym_state *state)
{
    uint64_t saved = 0;

    for (uint64_t set = machine->preserved & ~state->reloaded; set;) {
        unsigned reg = jsym_take_register(&set);
        saved |= state->of[reg].slot != JSYM_NO_SLOT ? JSYM_BIT(reg) : 0;
    }
    return saved;
}

void jsym_assume_saves(const struct jsym_machine *machine, struct jsym_state *state,
                       struct jsym_saves saves, const int32_t *slots)
{
    uint64_t saved = jsym_saved(machine, state);
    int32_t depth = jsym_depth(machine, state);

    for (uint64_t set = saves.in_place | (saves.saved & ~saved) | saves.lost; set;) {
        unsigned reg = jsym_take_register(&set);
        bool is_saved =
            saves.saved & JSYM_BIT(reg) && (depth == JSYM_NO_DEPTH || slots[reg] >= -depth);

        state->of[reg].value = saves.in_place & JSYM_BIT(reg) ? make(CALLERS, reg) : UNKNOWN;
        state->of[reg].slot = is_saved ? slots[reg] : JSYM_NO_SLOT;
        state->reloaded &= ~JSYM_BIT(reg);
    }
}

static enum jsym_fit fit_in(const struct jsym_machine *machine, uint64_t registers,
                            const struct jsym_state *a, const struct jsym_state *b)
{
    int32_t top = a->of[machine->stack_pointer].value;
    int32_t other_top = b->of[machine->stack_pointer].value;
    bool are_known = kind_of(top) == STACK && kind_of(other_top) == STACK;
    bool share_frame_pointer =
        has_frame_pointer(machine, a) &&
        a->of[machine->frame_pointer].value == b->of[machine->frame_pointer].value;

    if (are_known && top != other_top && !share_frame_pointer)
        return JSYM_DEPTHS_DIFFER;
    for (uint64_t set = registers; set;) {
        unsigned reg = jsym_take_register(&set);
        if ((a->of[reg].slot != b->of[reg].slot || a->of[reg].slot == JSYM_NO_SLOT) &&
            !(is_unchanged(a, reg) && is_unchanged(b, reg)) && is_at_hand(a, reg) &&
            is_at_hand(b, reg))
            return JSYM_SAVES_DIFFER;
    }
    if (are_known)
        return top == other_top ? JSYM_FITS : JSYM_FITS_BY_FRAME_POINTER;
    return share_frame_pointer ? JSYM_FITS : JSYM_FITS_UNMEASURED;
}

enum jsym_fit jsym_fit(const struct jsym_machine *machine, const struct jsym_state *a,
                       const struct jsym_state *b)
{
    return fit_in(machine, machine->preserved, a, b);
}

enum jsym_fit jsym_fit_of_frames(const struct jsym_machine *machine, const struct jsym_state *a,
                                 const struct jsym_state *b)
{
    enum jsym_fit fit = jsym_fit(machine, a, b);

    if (fit != JSYM_SAVES_DIFFER)
        return fit;
    fit = fit_in(
        machine,
        (jsym_saved(machine, a) & jsym_saved(machine, b)) | JSYM_BIT(machine->return_column), a, b);
    return fit == JSYM_FITS_UNMEASURED ? JSYM_SAVES_DIFFER : fit;
}

enum jsym_fit jsym_fit_for_leaving(const struct jsym_machine *machine,
                                   const struct jsym_state *state)
{
    struct jsym_state entry;

    jsym_entry_state(machine, &entry);
    return jsym_fit(machine, &entry, state);
}

/* Rules ---------------------------------------------------------------------------------------- */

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
        if (kept->from_cfa <= 0 && kept->from_cfa >= -JITSYM_MAX_CFA_ADDEND)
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
        jsym_add_spill(&state->spills, (struct jsym_spill){row->cfa.reg, row->cfa.distance,
                                                           -(int32_t)row->cfa.addend});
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
