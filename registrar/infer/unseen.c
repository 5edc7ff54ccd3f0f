/* Finds frames for code that nothing is seen to lead to, among those at calls and jumps. */
#include "registrar/infer/search.h"
#include "registrar/infer/signs.h"

static bool try_layout(struct search *s, uint32_t block, unsigned layout, unsigned *refuted)
{
    // NOLINTNEXTLINE(clang-analyzer-core.Undefined*): there are at most JSYM_MAX_LAYOUTS
    if (*refuted >> layout & 1)
        return false;
    struct jsym_state state = s->a->layouts[layout].state;
    uint64_t optional = jsym_optional_saves(s, layout);

    s->optional |= optional;
    jsym_leave_saves_open(s, &state, optional);
    if (!jsym_try_region(s, UNSEEN, JSYM_NONE, block, &state)) {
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

/* A call with no frame comes before the prologue, as one that grows the stack does. Code after
 * another call is no landing pad of it, even if a jump that is never taken suggests so. */
static unsigned unsuitable_layouts(const struct jsym_analysis *a, uint32_t block)
{
    unsigned found = 0;

    if (!block || jsym_last_of(&a->graph, &a->graph.blocks[block - 1])->flow != JSYM_CALLS)
        return 0;
    for (unsigned i = 0; i < a->layout_count; i++)
        if (a->layouts[i].is_of_calls &&
            jsym_fit_for_leaving(a->machine, &a->layouts[i].state) == JSYM_FITS)
            found |= 1u << i;
    return found;
}

static void try_layouts(struct search *s, uint32_t block, unsigned likeliest)
{
    const struct jsym_analysis *a = s->a;
    unsigned refuted = unsuitable_layouts(a, block);

    if (likeliest != JSYM_NO_LAYOUT && try_layout(s, block, likeliest, &refuted))
        return;
    /* The latest first: it has mostly saved more, and too much shows sooner than too little. */
    for (enum rank rank = USUAL; rank < RANKS; rank++)
        for (unsigned layout = a->layout_count; layout--;)
            if (layout != likeliest && rank_of(&a->layouts[layout]) == rank &&
                try_layout(s, block, layout, &refuted))
                return;
}

/* Whether other unseen code may turn out to lead to the block. */
static bool may_be_reached(const struct jsym_analysis *a, uint32_t block)
{
    return a->graph.blocks[block].is_jumped_to ||
           (block && a->graph.blocks[block - 1].next == block &&
            a->verdicts[block - 1].region == JSYM_NONE && !a->graph.blocks[block - 1].is_filler);
}

static void try_round(struct search *s, bool is_last)
{
    const struct jsym_analysis *a = s->a;
    uint32_t passed = 0;
    unsigned nearest_dispatch = JSYM_NO_LAYOUT, nearest_export = JSYM_NO_LAYOUT;

    for (uint32_t number = 0; number < a->graph.block_count; number++) {
        const struct jsym_block *block = &a->graph.blocks[number];
        if (a->verdicts[number].region != JSYM_NONE || block->is_filler || block->is_run_into ||
            a->verdicts[number].was_offered || (!is_last && may_be_reached(a, number)))
            continue;
        a->verdicts[number].was_offered = true;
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
