/* Collects the frames at the calls and jumps of the accepted regions. */
#include "registrar/infer/search.h"
#include "registrar/infer/signs.h"

/* Returns the registers that are saved. */
static uint64_t note_slots(struct search *s, const struct jsym_state *state)
{
    uint64_t saved = jsym_saved(s->a->machine, state);

    for (uint64_t set = saved; set;) {
        unsigned reg = jsym_take_register(&set);
        if (s->with_slot & JSYM_BIT(reg) && s->a->slots[reg] != state->of[reg].slot)
            s->with_several_slots |= JSYM_BIT(reg);
        s->a->slots[reg] = state->of[reg].slot;
    }
    s->with_slot |= saved;
    return saved;
}

static void note_layout(struct search *s, uint32_t number)
{
    struct jsym_analysis *a = s->a;
    const struct jsym_block *block = &a->graph.blocks[number];
    enum jsym_flow flow = jsym_last_of(&a->graph, block)->flow;
    struct jsym_layout found, *layout = a->layouts;
    bool jumps_out = (flow == JSYM_BRANCHES || flow == JSYM_JUMPS) && block->target == JSYM_NONE;

    if (flow != JSYM_CALLS && flow != JSYM_JUMPS_INDIRECTLY && !jumps_out)
        return;
    jsym_run_block(a, number, &found.state);
    /* A JIT that names its entries has named those that other code jumps back to. */
    if (jumps_out && (a->entries.are_stated ||
                      jsym_fit_for_leaving(a->machine, &found.state) != JSYM_DEPTHS_DIFFER))
        return;
    found.is_exported = jumps_out;
    s->has_exports |= jumps_out;
    jsym_keep_layout(a->machine, &found.state);
    found.saved_by_some = found.saved_by_all = note_slots(s, &found.state);
    found.is_of_calls = flow == JSYM_CALLS;
    found.has_arguments =
        found.is_of_calls ? jsym_pushes_arguments(a, block) : jsym_pushes_label(a, block);
    /* Code with an assumed frame must not prove itself, by its own jumps or calls. */
    bool is_assumed = s->regions[a->verdicts[number].region].is_assumed;
    bool keeps_frame = flow == JSYM_JUMPS_INDIRECTLY && !is_assumed &&
                       jsym_fit_for_leaving(a->machine, &found.state) != JSYM_FITS;
    found.dispatches = block->dispatches || (keeps_frame && block->first_case == JSYM_NONE);

    while (layout < a->layouts + a->layout_count &&
           (layout->is_of_calls != found.is_of_calls ||
            !jsym_have_same_layout(a, &layout->state, &found.state)))
        layout++;
    if (layout == a->layouts + JSYM_MAX_LAYOUTS) {
        s->has_more_layouts = true;
        return;
    }
    if (layout == a->layouts + a->layout_count)
        a->layouts[a->layout_count++] = found;
    jsym_meet(a->machine, &layout->state, &found.state);
    layout->saved_by_some |= found.saved_by_some;
    layout->saved_by_all &= found.saved_by_all;
    layout->dispatches |= found.dispatches;
    s->has_dispatches |= found.dispatches;
    layout->has_arguments &= found.has_arguments || is_assumed;
    layout->is_exported |= found.is_exported;
    a->verdicts[number].ends_with = (uint8_t)(layout - a->layouts);
}

void jsym_survey_layouts(struct search *s)
{
    while (s->surveyed < s->reached)
        note_layout(s, s->a->queue[s->surveyed++]);
}

uint64_t jsym_optional_saves(const struct search *s, unsigned layout)
{
    const struct jsym_analysis *a = s->a;
    uint64_t by_some = 0, by_all = UINT64_MAX;

    for (const struct jsym_layout *other = a->layouts; other < a->layouts + a->layout_count;
         other++) {
        if (other == &a->layouts[layout] ||
            jsym_have_same_layout(a, &other->state, &a->layouts[layout].state)) {
            by_some |= other->saved_by_some;
            by_all &= other->saved_by_all;
        }
    }
    return by_some & ~by_all & ~s->with_several_slots;
}

void jsym_leave_saves_open(const struct search *s, struct jsym_state *state, uint64_t registers)
{
    registers &= s->with_slot;
    jsym_assume_saves(s->a->machine, state,
                      (struct jsym_saves){.in_place = registers, .saved = registers}, s->a->slots);
}
