/* Tries one way in at a time: follows its region, and accepts or rejects it. */
#include "registrar/infer/search.h"
#include "registrar/infer/signs.h"

enum { MAX_ATTEMPTS = 2 * JSYM_MAX_LAYOUTS };

static void unite(const struct search *s, uint32_t older, uint32_t newer)
{
    struct region *kept = jsym_group_of(s, older), *merged = jsym_group_of(s, newer);

    kept->is_proven |= merged->is_proven;
    kept->needs_frame |= merged->needs_frame;
    kept->has_pad |= merged->has_pad;
    merged->group = kept->group;
}

static bool misfits(const struct search *s, enum jsym_fit fit)
{
    return fit == JSYM_DEPTHS_DIFFER || (fit == JSYM_SAVES_DIFFER && s->is_strict);
}

/* How a state fits a block that has one already. */
static enum jsym_fit join(struct search *s, uint32_t block, const struct jsym_state *state)
{
    const struct jsym_machine *machine = s->a->machine;
    const struct jsym_state *older = jsym_state_of(s->a, block);
    enum jsym_fit fit = jsym_fit_of_frames(machine, older, state);

    if (fit < JSYM_SAVES_DIFFER)
        s->optional |= jsym_saved(machine, older) ^ jsym_saved(machine, state);
    return fit;
}

static void reach(void *context, uint32_t block, const struct jsym_state *state)
{
    struct search *s = context;
    struct jsym_analysis *a = s->a;
    struct jsym_verdict *verdict = &a->verdicts[block];

    if (verdict->region == JSYM_NONE && verdict->attempts == MAX_ATTEMPTS) {
        s->misfits = true;
    } else if (verdict->region == JSYM_NONE) {
        verdict->attempts++;
        verdict->region = s->region_count;
        jsym_copy_state(a->machine, jsym_state_of(a, block), state);
        a->queue[s->reached++] = block;
    } else if (verdict->region != s->region_count) {
        enum jsym_fit fit = join(s, block, state);
        if (misfits(s, fit)) {
            s->misfits = true;
            s->contested = block;
        } else if (fit == JSYM_FITS || fit == JSYM_FITS_BY_FRAME_POINTER) {
            jsym_buffer_put(&s->joined, &verdict->region, sizeof verdict->region);
        }
    }
}

static bool is_helper_depth(const struct search *s, int32_t depth)
{
    for (unsigned i = 0; i < s->helper_depth_count; i++)
        if (s->helper_depths[i] == depth)
            return true;
    return false;
}

static void explore(struct search *s, struct region *region, uint32_t number)
{
    const struct jsym_analysis *a = s->a;
    const struct jsym_block *block = &a->graph.blocks[number];
    enum jsym_flow flow = jsym_last_of(&a->graph, block)->flow;
    struct jsym_state state;

    s->is_garbage |= block->is_data || flow == JSYM_UNDECODABLE ||
                     (flow <= JSYM_BRANCHES && block->next == JSYM_NONE);
    if (flow >= JSYM_CALLS && flow != JSYM_RETURNS && !region->is_assumed)
        return;
    jsym_run_block(a, number, &state);
    if (region->way == UNSEEN && !region->needs_frame)
        region->needs_frame = jsym_needs_frame(a, region->start, block, &state);
    /* A misfit in these may be the fault of any call so far, which is for saves.c to weigh. */
    if (region->is_assumed && region->way != UNSEEN && s->optional)
        jsym_leave_saves_open(s, &state, s->optional);
    /* To overwrite a register that the layout has not saved shows that it is the wrong layout. */
    if (region->is_assumed && jsym_unsaved(a->machine, &state) &
                                  ~jsym_unsaved(a->machine, jsym_state_of(a, region->start)))
        s->misfits = true;
    if (flow >= JSYM_CALLS && flow != JSYM_RETURNS)
        return;
    if (flow == JSYM_RETURNS && is_helper_depth(s, jsym_depth(a->machine, &state))) {
        region->is_proven = true;
    } else if (flow == JSYM_RETURNS) {
        enum jsym_fit fit = jsym_fit_for_leaving(a->machine, &state);
        s->misfits |= misfits(s, fit);
        region->is_proven |= fit == JSYM_FITS;
    } else if (flow != JSYM_GOES_ON && flow != JSYM_BRANCHES && block->target == JSYM_NONE) {
        /* A jump out may keep the frame, but to have taken down exactly that frame is proof. */
        region->is_proven |=
            jsym_fit_for_leaving(a->machine, &state) == JSYM_FITS &&
            jsym_fit_for_leaving(a->machine, jsym_state_of(a, region->start)) == JSYM_DEPTHS_DIFFER;
    } else {
        jsym_follow_edges(a, number, &state, reach, s);
    }
}

static void add_lead(struct search *s, enum way way, uint32_t from, uint32_t *edge)
{
    if (*edge != JSYM_NONE)
        jsym_buffer_put(&s->leads[way], &(struct lead){from, edge}, sizeof(struct lead));
}

static void add_leads(struct search *s, uint32_t number)
{
    struct jsym_graph *graph = &s->a->graph;
    struct jsym_block *block = &graph->blocks[number];

    add_lead(s, CALLEE, number, &block->callee);
    for (uint32_t i = block->first_case; i != JSYM_NONE; i = graph->cases[i].next)
        add_lead(s, CASE, number, &graph->cases[i].target);
    if (block->next != JSYM_NONE && jsym_last_of(graph, block)->flow >= JSYM_CALLS) {
        const struct jsym_block *next = &graph->blocks[block->next];
        add_lead(s,
                 next->is_jumped_forward_to || next->is_called ? AFTER_CALL_AT_JOIN
                 : next->is_jumped_to                          ? AFTER_CALL_AT_LOOP
                                                               : AFTER_CALL,
                 number, &block->next);
    }
}

bool jsym_try_region(struct search *s, enum way way, uint32_t parent, uint32_t start,
                     const struct jsym_state *state)
{
    struct jsym_analysis *a = s->a;
    struct region *region = &s->regions[s->region_count];
    uint32_t first = s->reached;

    *region = (struct region){.start = start,
                              .parent = parent,
                              .group = s->region_count,
                              .way = way,
                              .is_proven = way == ENTERED};
    region->is_assumed = way == UNSEEN || (parent != JSYM_NONE && s->regions[parent].is_assumed);
    region->is_assumed &= way != CALLEE || a->graph.blocks[start].is_helper;
    s->joined.length = 0;
    s->is_strict = way >= AFTER_CALL_AT_LOOP || region->is_assumed;
    s->misfits = s->is_garbage = false;
    s->contested = JSYM_NONE;
    reach(s, start, state);
    for (uint32_t i = first; i < s->reached && (!s->misfits || way == ENTERED); i++)
        explore(s, region, a->queue[i]);

    if (s->reached == first || (way != ENTERED && s->misfits) || (way == UNSEEN && s->is_garbage)) {
        while (s->reached > first)
            a->verdicts[a->queue[--s->reached]].region = JSYM_NONE;
        jsym_buffer_put(&s->rejections, &(struct rejection){start, parent, s->contested},
                        sizeof(struct rejection));
        return false;
    }
    for (size_t i = 0; i < JSYM_ITEM_COUNT(s->joined, uint32_t); i++)
        unite(s, ((uint32_t *)s->joined.bytes)[i], s->region_count);
    for (uint32_t i = first; i < s->reached; i++)
        add_leads(s, a->queue[i]);
    s->region_count++;
    return true;
}

/* The edge stays whatever comes of it, so that calls at different depths make a gap. */
static void try_callee(struct search *s, struct lead lead)
{
    const struct jsym_analysis *a = s->a;
    uint32_t callee = *lead.edge;
    struct jsym_state state;

    if (a->verdicts[callee].region != JSYM_NONE)
        return;
    jsym_run_block(a, lead.from, &state);
    jsym_enter_callee(a, callee, &state);
    int32_t depth = jsym_depth(a->machine, &state);
    if (a->graph.blocks[callee].is_helper && depth != JSYM_NO_DEPTH && !is_helper_depth(s, depth) &&
        s->helper_depth_count < JSYM_MAX_LAYOUTS)
        s->helper_depths[s->helper_depth_count++] = depth;
    jsym_try_region(s, CALLEE, a->verdicts[lead.from].region, callee, &state);
}

static void try_lead(struct search *s, enum way way, struct lead lead)
{
    const struct jsym_analysis *a = s->a;
    struct jsym_state after_call, *state = way == CASE ? &s->after_jump : &after_call;
    uint32_t to = *lead.edge, parent = a->verdicts[lead.from].region;

    if (way != CASE || s->latest_jump != lead.from)
        jsym_run_block(a, lead.from, state);
    if (way == CASE)
        s->latest_jump = lead.from;
    else
        jsym_leave_callee(a, lead.from, state);
    if (a->verdicts[to].region == JSYM_NONE) {
        if (!jsym_try_region(s, way, parent, to, state))
            *lead.edge = JSYM_NONE;
        return;
    }
    enum jsym_fit fit = join(s, to, state);
    if (fit >= JSYM_FITS_BY_FRAME_POINTER)
        *lead.edge = JSYM_NONE;
}

void jsym_try_leads(struct search *s)
{
    for (enum way way = 0; way < WAYS;) {
        if (s->taken[way] == JSYM_ITEM_COUNT(s->leads[way], struct lead)) {
            way++;
        } else {
            struct lead lead = ((struct lead *)s->leads[way].bytes)[s->taken[way]++];
            if (way == CALLEE)
                try_callee(s, lead);
            else
                try_lead(s, way, lead);
            way = 0;
        }
    }
}
