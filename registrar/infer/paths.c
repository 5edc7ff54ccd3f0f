/* Decides which paths are real.
 *
 * The code does not say whether a call returns, how long a jump table is, or where an exception
 * lands. So each such way in is a hypothesis. Its *region* is all the new code that surely follows,
 * up to the next calls. A region is rejected if it returns, or joins older code, with the wrong
 * frame. It is *proven* if it does so with the right one, or leads to a region that is proven. The
 * likeliest hypotheses go first, and a block is tried only a bounded number of times. */
#include "registrar/infer/signs.h"
#include "registrar/support/buffer.h"

#include <stdlib.h>

enum { MAX_ATTEMPTS = 2 * JSYM_MAX_LAYOUTS };

/* Ways in, the likeliest first. */
enum way {
    ENTERED, /* from outside, or by a call */
    CALLEE,  /* as sure as its call */
    AFTER_CALL,
    CASE,
    AFTER_CALL_AT_LOOP, /* jumps lead there too, but only from further on */
    AFTER_CALL_AT_JOIN,
    UNSEEN,
    WAYS
};

struct lead {
    uint32_t from;  /* a block */
    uint32_t *edge; /* which holds the block that it leads to */
};

struct rejection {
    uint32_t start;     /* a block */
    uint32_t parent;    /* a region */
    uint32_t contested; /* the block that it joined, if any */
};

struct region {
    uint32_t start;  /* a block */
    uint32_t parent; /* the region of the call or jump that leads here */
    uint32_t group;  /* towards the one that stands for all that join each other */
    uint32_t first_member, next_member, next_proven; /* lists, for spread_proof */
    uint8_t way;
    bool is_assumed;  /* its frame goes back to a layout, not to the entry */
    bool is_proven;   /* valid for the one that stands for the group */
    bool needs_frame; /* likewise: it does what no function could at its entry */
    bool has_pad;     /* likewise: a landing pad leads into it */
    bool is_contradicted, is_dropped;
};

struct search {
    struct jsym_analysis *a;
    struct region *regions;
    uint32_t region_count;
    uint32_t reached;  /* blocks in a->queue */
    uint32_t surveyed; /* of those, for their layouts */
    struct jsym_buffer leads[WAYS], rejections;
    size_t taken[WAYS];
    bool has_more_layouts, has_pads, has_exports, has_dispatches;
    unsigned helper_depth_count;
    int32_t helper_depths[JSYM_MAX_LAYOUTS]; /* at their starts, and so at their returns */
    uint32_t latest_jump; /* a block: it is run once, however many cases it has */
    struct jsym_state after_jump;

    /* Of the region on trial. */
    struct jsym_buffer joined;
    bool is_strict, misfits, is_garbage;
    uint32_t contested;
};

static struct region *group_of(const struct search *s, uint32_t region)
{
    while (s->regions[region].group != region)
        region = s->regions[region].group = s->regions[s->regions[region].group].group;
    return &s->regions[region];
}

static void unite(const struct search *s, uint32_t older, uint32_t newer)
{
    struct region *kept = group_of(s, older), *merged = group_of(s, newer);

    kept->is_proven |= merged->is_proven;
    kept->needs_frame |= merged->needs_frame;
    kept->has_pad |= merged->has_pad;
    merged->group = kept->group;
}

/* Trials --------------------------------------------------------------------------------------- */

static bool misfits(const struct search *s, enum jsym_fit fit)
{
    return fit == JSYM_DEPTHS_DIFFER || (fit == JSYM_SAVES_DIFFER && s->is_strict);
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
        enum jsym_fit fit = jsym_fit(a->machine, jsym_state_of(a, block), state);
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

/* Tries the hypothesis that `start`, which has no region, runs in this state. */
static bool try_region(struct search *s, enum way way, uint32_t parent, uint32_t start,
                       const struct jsym_state *state)
{
    struct jsym_analysis *a = s->a;
    struct region *region = &s->regions[s->region_count];
    uint32_t first = s->reached;

    *region = (struct region){.start = start,
                              .parent = parent,
                              .group = s->region_count,
                              .first_member = JSYM_NONE,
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
    try_region(s, CALLEE, a->verdicts[lead.from].region, callee, &state);
}

static void try_lead(struct search *s, enum way way, struct lead lead)
{
    const struct jsym_analysis *a = s->a;
    struct jsym_state after_call, *state = way == CASE ? &s->after_jump : &after_call;
    uint32_t to = *lead.edge;

    if (way != CASE || s->latest_jump != lead.from)
        jsym_run_block(a, lead.from, state);
    if (way == CASE)
        s->latest_jump = lead.from;
    if (a->verdicts[to].region == JSYM_NONE
            ? !try_region(s, way, a->verdicts[lead.from].region, to, state)
            : jsym_fit(a->machine, jsym_state_of(a, to), state) >= JSYM_FITS_BY_FRAME_POINTER)
        *lead.edge = JSYM_NONE;
}

static void try_leads(struct search *s)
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

/* Code that nothing is seen to lead to --------------------------------------------------------- */

static bool have_same_layout(const struct jsym_analysis *a, const struct jsym_state *one,
                             const struct jsym_state *other)
{
    enum jsym_fit fit = jsym_fit(a->machine, one, other);
    return fit == JSYM_FITS || fit == JSYM_FITS_BY_FRAME_POINTER;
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
    found.is_of_calls = flow == JSYM_CALLS;
    found.has_arguments = found.is_of_calls && jsym_pushes_arguments(a, block);
    found.dispatches =
        flow == JSYM_JUMPS_INDIRECTLY && block->first_case == JSYM_NONE &&
        (block->dispatches || jsym_fit_for_leaving(a->machine, &found.state) != JSYM_FITS);

    while (layout < a->layouts + a->layout_count &&
           (layout->is_of_calls != found.is_of_calls ||
            !have_same_layout(a, &layout->state, &found.state)))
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

static void survey_layouts(struct search *s)
{
    while (s->surveyed < s->reached)
        note_layout(s, s->a->queue[s->surveyed++]);
}

static bool try_layout(struct search *s, uint32_t block, unsigned layout)
{
    if (!try_region(s, UNSEEN, JSYM_NONE, block, &s->a->layouts[layout].state))
        return false;
    if (jsym_starts_as_pad(s->a, &s->a->graph.blocks[block]))
        s->has_pads = group_of(s, s->region_count - 1)->has_pad = true;
    s->a->verdicts[block].starts_with = (uint8_t)layout;
    try_leads(s);
    return true;
}

enum rank { USUAL, WITH_ARGUMENTS, OF_TAIL_CALLS, RANKS };

static enum rank rank_of(const struct jsym_layout *layout)
{
    if (layout->is_of_calls)
        return layout->has_arguments ? WITH_ARGUMENTS : USUAL;
    return layout->dispatches || layout->is_exported ? USUAL : OF_TAIL_CALLS;
}

static void try_unseen(struct search *s, uint32_t block, unsigned likeliest)
{
    const struct jsym_analysis *a = s->a;

    if (likeliest != JSYM_NO_LAYOUT && try_layout(s, block, likeliest))
        return;
    /* The latest first: it has mostly saved more, and too much shows sooner than too little. */
    for (enum rank rank = USUAL; rank < RANKS; rank++)
        for (unsigned layout = a->layout_count; layout--;)
            if (layout != likeliest && rank_of(&a->layouts[layout]) == rank &&
                try_layout(s, block, layout))
                return;
}

/* Blocks that other unseen code jumps to wait for the second round, to be reached from there. */
static void try_all_unseen(struct search *s, bool jumped_to)
{
    const struct jsym_analysis *a = s->a;
    uint32_t passed = 0;
    unsigned nearest_dispatch = JSYM_NO_LAYOUT, nearest_export = JSYM_NO_LAYOUT;

    for (uint32_t number = 0; number < a->graph.block_count; number++) {
        const struct jsym_block *block = &a->graph.blocks[number];
        if (a->verdicts[number].region != JSYM_NONE || block->is_filler || block->is_run_into ||
            block->is_jumped_to != jumped_to)
            continue;
        survey_layouts(s);
        for (; passed < number; passed++) {
            unsigned layout = a->verdicts[passed].ends_with;
            if (layout != JSYM_NO_LAYOUT && a->layouts[layout].dispatches)
                nearest_dispatch = layout;
            else if (layout != JSYM_NO_LAYOUT && a->layouts[layout].is_exported)
                nearest_export = layout;
        }
        try_unseen(s, number,
                   nearest_dispatch != JSYM_NO_LAYOUT ? nearest_dispatch : nearest_export);
    }
}

/* Judgement ------------------------------------------------------------------------------------ */

/* Without proof, a region stands only if no other way in would give it another frame. */
static bool needs_proof(const struct search *s, const struct region *region)
{
    const struct jsym_analysis *a = s->a;
    const struct jsym_state *state = jsym_state_of(a, region->start);
    bool is_unseen = region->way == UNSEEN;
    const struct region *group = group_of(s, region->group);
    /* Signs in the code that it joins count only where no table would explain it. */
    bool needs_signs = is_unseen && !s->has_dispatches;
    bool may_come_back = needs_signs && group->needs_frame;
    bool may_be_pad = (is_unseen && jsym_starts_as_pad(a, &a->graph.blocks[region->start])) ||
                      (needs_signs && group->has_pad) ||
                      (may_come_back && s->has_pads && !s->has_exports);
    bool has_way_in = !is_unseen;

    if (region->way == CALLEE)
        return false;
    if (is_unseen && (s->has_more_layouts || a->graph.has_data))
        return true;
    for (const struct jsym_layout *layout = a->layouts; layout < a->layouts + a->layout_count;
         layout++) {
        if (!layout->dispatches && !(layout->is_of_calls && may_be_pad) &&
            !(layout->is_exported && may_come_back))
            continue;
        if (is_unseen && jsym_adds_arguments(a, layout, region->start))
            continue;
        if (is_unseen ? !have_same_layout(a, &layout->state, state)
                      : jsym_fit(a->machine, &layout->state, state) == JSYM_DEPTHS_DIFFER)
            return region->way != CASE;
        has_way_in = true;
    }
    return !has_way_in;
}

/* A rejected start that nothing else explains casts doubt on what led to it and on what it met. */
static void weigh_rejections(struct search *s)
{
    struct jsym_verdict *verdicts = s->a->verdicts;
    const struct rejection *rejection = (const struct rejection *)s->rejections.bytes;

    for (size_t left = JSYM_ITEM_COUNT(s->rejections, struct rejection); left--; rejection++) {
        if (verdicts[rejection->start].region != JSYM_NONE)
            continue;
        if (rejection->contested != JSYM_NONE)
            s->regions[verdicts[rejection->contested].region].is_contradicted = true;
        if (rejection->parent == JSYM_NONE)
            continue;
        verdicts[rejection->start].doubt = JITSYM_GAP_CONTRADICTION;
        s->regions[rejection->parent].is_contradicted = true;
        if (rejection->contested != JSYM_NONE)
            verdicts[rejection->contested].is_contested = true;
    }
}

/* From each proven group to the groups that lead to its members. */
static void spread_proof(const struct search *s)
{
    uint32_t pending = JSYM_NONE;

    for (uint32_t number = 0; number < s->region_count; number++) {
        struct region *group = group_of(s, number);
        s->regions[number].next_member = group->first_member;
        group->first_member = number;
        if (group->group == number && group->is_proven) {
            group->next_proven = pending;
            pending = number;
        }
    }
    while (pending != JSYM_NONE) {
        uint32_t member = s->regions[pending].first_member;
        pending = s->regions[pending].next_proven;
        for (; member != JSYM_NONE; member = s->regions[member].next_member) {
            /* A callee returns with whatever frame it was given, so it proves nothing of that. */
            uint32_t parent =
                s->regions[member].way == CALLEE ? JSYM_NONE : s->regions[member].parent;
            struct region *group = parent == JSYM_NONE ? NULL : group_of(s, parent);
            if (group && !group->is_proven) {
                group->is_proven = true;
                group->next_proven = pending;
                pending = group->group;
            }
        }
    }
}

static void judge(struct search *s)
{
    struct jsym_analysis *a = s->a;

    weigh_rejections(s);
    spread_proof(s);
    for (uint32_t number = s->region_count; number--;) {
        const struct region *region = &s->regions[number];
        if (region->parent != JSYM_NONE && !group_of(s, number)->is_proven)
            s->regions[region->parent].is_contradicted |= region->is_contradicted;
    }
    for (uint32_t number = 0; number < s->region_count; number++) {
        struct region *region = &s->regions[number];
        region->is_dropped =
            !group_of(s, number)->is_proven &&
            (region->is_contradicted || needs_proof(s, region) ||
             (region->parent != JSYM_NONE && s->regions[region->parent].is_dropped));
    }
    for (uint32_t i = 0; i < s->reached; i++) {
        struct jsym_verdict *verdict = &a->verdicts[a->queue[i]];
        const struct region *region = &s->regions[verdict->region];
        verdict->doubt = !region->is_dropped       ? 0
                         : region->is_contradicted ? JITSYM_GAP_CONTRADICTION
                                                   : JITSYM_GAP_NOT_REACHED;
    }
}

static void search(struct search *s)
{
    struct jsym_analysis *a = s->a;
    struct jsym_state entry;
    bool dispatches = false;

    for (uint32_t block = 0; block < a->graph.block_count; block++) {
        a->verdicts[block] = (struct jsym_verdict){.region = JSYM_NONE,
                                                   .doubt = JITSYM_GAP_NOT_REACHED,
                                                   .starts_with = JSYM_NO_LAYOUT,
                                                   .ends_with = JSYM_NO_LAYOUT};
        dispatches |=
            jsym_last_of(&a->graph, &a->graph.blocks[block])->flow == JSYM_JUMPS_INDIRECTLY;
    }
    for (size_t i = 0; i < a->entries.count; i++) {
        const struct jsym_entry *stated = &a->entries.of[i];
        if (a->verdicts[stated->block].region == JSYM_NONE)
            try_region(s, ENTERED, JSYM_NONE, stated->block, &stated->state);
    }
    jsym_entry_state(a->machine, &entry);
    for (uint32_t block = 0; block < a->graph.block_count; block++)
        if (a->graph.blocks[block].is_called && a->verdicts[block].region == JSYM_NONE)
            try_region(s, ENTERED, JSYM_NONE, block, &entry);
    try_leads(s);
    try_all_unseen(s, false);
    try_all_unseen(s, true);
    if (dispatches || s->surveyed)
        survey_layouts(s);
    judge(s);
}

bool jsym_find_paths(struct jsym_analysis *a)
{
    struct search s = {.a = a,
                       .latest_jump = JSYM_NONE,
                       .regions = calloc(a->graph.block_count, sizeof *s.regions)};

    if (!s.regions)
        return false;
    search(&s);
    bool failed = s.rejections.failed || s.joined.failed;
    for (enum way way = 0; way < WAYS; way++) {
        failed |= s.leads[way].failed;
        jsym_buffer_free(&s.leads[way]);
    }
    jsym_buffer_free(&s.rejections);
    jsym_buffer_free(&s.joined);
    free(s.regions);
    return !failed;
}
