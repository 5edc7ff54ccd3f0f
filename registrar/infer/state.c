#include "registrar/infer/state.h"

#include "registrar/infer/values.h"

#include <jitsym.h>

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

/* Only words on the stack count: any callee might write to others. But an unknown pointer may be
 * about to become the stack pointer, so what is stored through it is pending. */
static void spill(const struct jsym_machine *machine, struct jsym_state *state,
                  const struct jsym_effect *effect, int32_t address, int32_t value)
{
    int32_t top = state->of[machine->stack_pointer].value;
    int64_t distance = effect->value;
    bool is_pending = effect->base != machine->stack_pointer && kind_of(address) != STACK;

    /* The new stack may overlap the old one. */
    if (!is_pending)
        jsym_forget_pending_spills(&state->spills);
    jsym_overwrite_spills(&state->spills, effect->base, distance, distance + effect->size);
    if (kind_of(address) == STACK && kind_of(top) == STACK) {
        distance = number_of(address) - number_of(top);
        jsym_overwrite_spills(&state->spills, machine->stack_pointer, distance,
                              distance + effect->size);
    } else if (effect->base != machine->stack_pointer && !is_pending) {
        return;
    }
    if (kind_of(value) == STACK && effect->size == WORD && distance != INT32_MAX)
        jsym_add_spill(&state->spills,
                       (struct jsym_spill){is_pending ? effect->base : machine->stack_pointer,
                                           is_pending, (int32_t)distance, number_of(value)});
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

static void move_spills(const struct jsym_machine *machine, struct jsym_spills *spills,
                        const struct jsym_effect *write)
{
    if (write->kind == JSYM_COPY && write->reg == write->base) {
        jsym_rebase_spills(spills, write->reg, write->value);
        return;
    }
    jsym_forget_spills(spills, JSYM_BIT(write->reg));
    if (write->kind == JSYM_COPY)
        jsym_copy_pending_spills(spills, write->reg, write->base, write->value,
                                 write->reg == machine->stack_pointer);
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
    if (state->spills.count)
        move_spills(machine, &state->spills, effect);
}

static void expire_spills(const struct jsym_machine *machine, struct jsym_state *state,
                          uint64_t clobbers, bool calls)
{
    unsigned top = machine->stack_pointer;

    /* In a frame that needs no spill, it is a local variable, which the callee may change. */
    if (calls && (kind_of(state->of[top].value) == STACK || has_frame_pointer(machine, state)))
        clobbers |= JSYM_BIT(top);
    if (calls)
        jsym_forget_pending_spills(&state->spills);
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

uint64_t jsym_spoiled(const struct jsym_machine *machine, const struct jsym_state *state,
                      const struct jsym_instruction *last)
{
    unsigned column = machine->return_column;
    int32_t depth = jsym_depth(machine, state);
    int32_t popped = last->flow == JSYM_RETURNS ? machine->pushed_by_call : 0;

    if ((last->flow != JSYM_RETURNS && last->flow != JSYM_JUMPS_INDIRECTLY) ||
        depth == JSYM_NO_DEPTH)
        return 0;
    if (popped ? state->of[column].slot != -depth
               : last->through == JSYM_NO_REGISTER ||
                     state->of[last->through].value != make(CALLERS, column))
        return 0;
    return (machine->preserved & ~jsym_unchanged(machine, state) & ~JSYM_BIT(column)) |
           (depth != popped || last->pops_arguments ? JSYM_BIT(machine->stack_pointer) : 0);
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
