/* Decides which of the accepted regions stand, and which become gaps. */
#include "registrar/infer/search.h"
#include "registrar/infer/signs.h"

/* Whether code that was given `state` would need another CFA if it came from the layout. */
static bool has_other_cfa(const struct jsym_analysis *a, const struct jsym_layout *layout,
                          const struct jsym_state *state)
{
    struct jsym_cfa cfa = jsym_cfa_of(a->machine, &layout->state);

    return cfa.reg != JSYM_NO_REGISTER && !jsym_same_cfa(cfa, jsym_cfa_of(a->machine, state)) &&
           !jsym_have_same_layout(a, &layout->state, state);
}

/* Whether `state` may be the frame of these calls, and more that a later call has put on top. */
static bool may_lie_under(const struct jsym_analysis *a, const struct jsym_layout *layout,
                          const struct jsym_state *state)
{
    int32_t depth = jsym_depth(a->machine, &layout->state), whole = jsym_depth(a->machine, state);

    return depth > a->machine->pushed_by_call && (whole == JSYM_NO_DEPTH || whole > depth);
}

/* Without proof, a region stands only if no other way in would give it another frame. */
static bool needs_proof(const struct search *s, const struct region *region)
{
    const struct jsym_analysis *a = s->a;
    const struct jsym_state *state = jsym_state_of(a, region->start);
    bool is_unseen = region->way == UNSEEN;
    const struct jsym_block *start = &a->graph.blocks[region->start];
    bool starts_as_pad = is_unseen ? jsym_starts_as_pad(a, start) : jsym_keeps_result(a, start);
    const struct region *group = jsym_group_of(s, region->group);
    /* Signs in the code that it joins count only where no table would explain it. */
    bool needs_signs = is_unseen && !s->has_dispatches;
    bool may_come_back = needs_signs && group->needs_frame;
    bool may_be_pad =
        starts_as_pad || (needs_signs && group->has_pad) || (may_come_back && !s->has_exports);
    bool has_way_in = !is_unseen;

    if (region->way == CALLEE)
        return false;
    if (is_unseen && (s->has_more_layouts || a->graph.has_data))
        return true;
    /* A landing pad does not see its call's arguments, nor does code see its own pushed address. */
    if (is_unseen && a->layouts[a->verdicts[region->start].starts_with].has_arguments)
        return true;
    for (const struct jsym_layout *layout = a->layouts; layout < a->layouts + a->layout_count;
         layout++) {
        /* Where nothing has a frame, an indirect jump is a way in even if it may be a tail call. */
        bool dispatches = layout->dispatches ||
                          (a->layout_count == 1 && !layout->is_of_calls && !layout->is_exported);
        if (!dispatches && !(layout->is_of_calls && may_be_pad) &&
            !(layout->is_exported && may_come_back))
            continue;
        if (region->refuted >> (layout - a->layouts) & 1 ||
            (is_unseen && jsym_adds_arguments(a, layout, region->start)))
            continue;
        if (!is_unseen && layout->is_of_calls && !may_lie_under(a, layout, state))
            continue;
        if (is_unseen ? !jsym_have_same_layout(a, &layout->state, state)
                      : has_other_cfa(a, layout, state))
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
        uint32_t taken_by = verdicts[rejection->start].region;
        if (taken_by != JSYM_NONE) {
            s->regions[taken_by].is_fallback |= rejection->parent != JSYM_NONE;
            continue;
        }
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

    for (uint32_t number = 0; number < s->region_count; number++)
        s->regions[number].first_member = JSYM_NONE;
    for (uint32_t number = 0; number < s->region_count; number++) {
        struct region *group = jsym_group_of(s, number);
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
            struct region *group = parent == JSYM_NONE ? NULL : jsym_group_of(s, parent);
            if (group && !group->is_proven) {
                group->is_proven = true;
                group->next_proven = pending;
                pending = group->group;
            }
        }
    }
}

static void drop_doubtful(const struct search *s)
{
    for (uint32_t number = 0; number < s->region_count; number++) {
        struct region *region = &s->regions[number];
        region->is_dropped = !jsym_group_of(s, number)->is_proven &&
                             (region->is_doubtful || (region->parent != JSYM_NONE &&
                                                      s->regions[region->parent].is_dropped));
    }
}

void jsym_judge(struct search *s)
{
    struct jsym_analysis *a = s->a;

    weigh_rejections(s);
    spread_proof(s);
    for (uint32_t number = s->region_count; number--;) {
        const struct region *region = &s->regions[number];
        if (region->parent != JSYM_NONE && !jsym_group_of(s, number)->is_proven)
            s->regions[region->parent].is_contradicted |= region->is_contradicted;
    }
    for (uint32_t number = 0; number < s->region_count; number++) {
        struct region *region = &s->regions[number];
        region->may_return = jsym_group_of(s, number)->is_proven;
        region->is_doubtful =
            !region->may_return && (region->is_contradicted || needs_proof(s, region));
    }
    drop_doubtful(s);
    /* To join code that stands, with its frame, is as good as to return. */
    for (uint32_t number = 0; number < s->region_count; number++)
        jsym_group_of(s, number)->is_proven |= !s->regions[number].is_dropped;
    spread_proof(s);
    drop_doubtful(s);
    for (uint32_t i = 0; i < s->reached; i++) {
        struct jsym_verdict *verdict = &a->verdicts[a->queue[i]];
        const struct region *region = &s->regions[verdict->region];
        verdict->doubt = !region->is_dropped                              ? 0
                         : region->is_contradicted || region->is_fallback ? JITSYM_GAP_CONTRADICTION
                                                                          : JITSYM_GAP_NOT_REACHED;
    }
}
