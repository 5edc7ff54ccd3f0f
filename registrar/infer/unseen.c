/* Finds frames for code that nothing is seen to lead to, among those at calls and jumps. */
#include "registrar/infer/search.h"
#include "registrar/infer/signs.h"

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
    found.is_of_calls = flow == JSYM_CALLS;
    found.has_arguments = found.is_of_calls && jsym_pushes_arguments(a, block);
    found.dispatches =
        flow == JSYM_JUMPS_INDIRECTLY && block->first_case == JSYM_NONE &&
        (block->dispatches || jsym_fit_for_leaving(a->machine, &found.state) != JSYM_FITS);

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
    layout->dispatches |= found.dispatches;
    s->has_dispatches |= found.dispatches;
    layout->has_arguments &= found.has_arguments;
    layout->is_exported |= found.is_exported;
    a->verdicts[number].ends_with = (uint8_t)(layout - a->layouts);
}

void jsym_survey_layouts(struct search *s)
{
    while (s->surveyed < s->reached)
        note_layout(s, s->a->queue[s->surveyed++]);
}

unsigned jsym_short_layouts(struct search *s, uint32_t block)
{
    const struct jsym_analysis *a = s->a;
    uint64_t unchanged[JSYM_MAX_LAYOUTS];
    unsigned count = a->layout_count, found = 0;

    for (unsigned i = 0; i < count; i++)
        unchanged[i] = jsym_unchanged(a->machine, &a->layouts[i].state);
    for (unsigned i = 0; i < count; i++) {
        int32_t depth = jsym_depth(a->machine, &a->layouts[i].state);
        uint64_t lacking = 0;

        for (unsigned other = 0; other < count; other++)
            if (jsym_depth(a->machine, &a->layouts[other].state) == depth)
                lacking |= unchanged[i] & ~unchanged[other];
        if (lacking && !s->uses && !s->failed)
            s->failed = !(s->uses = jsym_find_uses(a));
        if (s->uses && s->uses[block] & lacking)
            found |= 1u << i;
    }
    return found;
}

static bool try_layout(struct search *s, uint32_t block, unsigned layout, unsigned *refuted)
{
    // NOLINTNEXTLINE(clang-analyzer-core.Undefined*): there are at most JSYM_MAX_LAYOUTS
    if (*refuted >> layout & 1)
        return false;
    if (!jsym_try_region(s, UNSEEN, JSYM_NONE, block, &s->a->layouts[layout].state)) {
        /* Older code that it does not fit may itself be wrong. */
        *refuted |= (unsigned)(s->contested == JSYM_NONE) << layout;
        return false;
    }
    s->regions[s->region_count - 1].refuted = (uint16_t)*refuted;
    if (jsym_starts_as_pad(s->a, &s->a->graph.blocks[block]))
        jsym_group_of(s, s->region_count - 1)->has_pad = true;
    s->a->verdicts[block].starts_with = (uint8_t)layout;
    jsym_try_leads(s);
    return true;
}

enum rank { USUAL, WITH_ARGUMENTS, OF_TAIL_CALLS, RANKS };

static enum rank rank_of(const struct jsym_layout *layout)
{
    if (layout->is_of_calls)
        return layout->has_arguments ? WITH_ARGUMENTS : USUAL;
    return layout->dispatches || layout->is_exported ? USUAL : OF_TAIL_CALLS;
}

static void try_layouts(struct search *s, uint32_t block, unsigned likeliest)
{
    const struct jsym_analysis *a = s->a;
    unsigned refuted = jsym_short_layouts(s, block);

    if (likeliest != JSYM_NO_LAYOUT && try_layout(s, block, likeliest, &refuted))
        return;
    /* The latest first: it has mostly saved more, and too much shows sooner than too little. */
    for (enum rank rank = USUAL; rank < RANKS; rank++)
        for (unsigned layout = a->layout_count; layout--;)
            if (layout != likeliest && rank_of(&a->layouts[layout]) == rank &&
                try_layout(s, block, layout, &refuted))
                return;
}

/* Blocks that other unseen code jumps to wait for the second round, to be reached from there. */
static void try_round(struct search *s, bool jumped_to)
{
    const struct jsym_analysis *a = s->a;
    uint32_t passed = 0;
    unsigned nearest_dispatch = JSYM_NO_LAYOUT, nearest_export = JSYM_NO_LAYOUT;

    for (uint32_t number = 0; number < a->graph.block_count; number++) {
        const struct jsym_block *block = &a->graph.blocks[number];
        if (a->verdicts[number].region != JSYM_NONE || block->is_filler || block->is_run_into ||
            block->is_jumped_to != jumped_to)
            continue;
        jsym_survey_layouts(s);
        for (; passed < number; passed++) {
            unsigned layout = a->verdicts[passed].ends_with;
            if (layout != JSYM_NO_LAYOUT && a->layouts[layout].dispatches)
                nearest_dispatch = layout;
            else if (layout != JSYM_NO_LAYOUT && a->layouts[layout].is_exported)
                nearest_export = layout;
        }
        try_layouts(s, number,
                    nearest_dispatch != JSYM_NO_LAYOUT ? nearest_dispatch : nearest_export);
    }
}

void jsym_try_unseen(struct search *s)
{
    try_round(s, false);
    try_round(s, true);
}
