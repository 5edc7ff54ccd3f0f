/* Finds the inner callees that may return elsewhere than to the instruction after their call, as
 * one does that skips inline data. This is a dataflow of its own, which follows the return address
 * from each callee's start to its exits. Callees that share code share the verdict. */
#include "registrar/infer/analysis.h"
#include "registrar/infer/values.h"

#include <stdlib.h>

enum { WINDOW = 32 * WORD }; /* the bytes on each side of the CFA whose stores are followed */

/* What is known of the return address, beyond a block's state. */
struct trail {
    uint64_t holders;     /* registers that have it on all paths */
    uint64_t derived;     /* registers that may have been computed from it */
    uint64_t overwritten; /* words of the window that may have been given another value */
    /* Once it is stored where the state cannot follow, any word that is loaded may be it. That ends
     * if one of the copies is seen to be overwritten. */
    bool has_escaped;
    struct jsym_spills copies;
};

/* One for each block. */
struct node {
    struct trail trail;
    uint32_t group; /* towards the block that stands for all that are connected */
    uint32_t next_queued;
    bool is_reached, is_queued;
    bool is_in_body; /* its callee is part of the body, so that is no way out */
    bool diverts;    /* valid for the one that stands for the group */
};

struct flow {
    struct jsym_analysis *a;
    struct node *nodes;
    uint32_t queued;
    uint32_t block;     /* the one that is being run */
    struct trail trail; /* at its end */
};

static struct node *group_of(struct node *nodes, uint32_t block)
{
    while (nodes[block].group != block)
        block = nodes[block].group = nodes[nodes[block].group].group;
    return &nodes[block];
}

/* Instructions --------------------------------------------------------------------------------- */

static uint64_t words_at(int64_t slot, unsigned size)
{
    uint64_t words = 0;

    for (int64_t at = slot & -WORD; at < slot + size; at += WORD)
        if (at >= -WINDOW && at < WINDOW)
            words |= JSYM_BIT((at + WINDOW) / WORD);
    return words;
}

static bool is_overwritten(const struct trail *trail, int32_t slot)
{
    return slot != JSYM_NO_SLOT && (slot < -WINDOW || trail->overwritten & words_at(slot, WORD));
}

/* `state` is that after the store. */
static void note_store(const struct jsym_machine *machine, const struct jsym_state *state,
                       const struct jsym_effect *store, struct trail *trail)
{
    unsigned column = machine->return_column;
    int32_t slot = jsym_slot_of(state, store);
    uint64_t words = slot == JSYM_NO_SLOT ? 0 : words_at(slot, store->size);
    uint32_t copies = trail->copies.count;

    jsym_overwrite_spills(&trail->copies, store->base, store->value,
                          (int64_t)store->value + store->size);
    if (!(trail->holders & jsym_set_of(store->reg))) {
        trail->overwritten |= words;
        trail->has_escaped &= trail->copies.count == copies;
        return;
    }
    trail->overwritten &= ~words;
    trail->has_escaped |= slot == JSYM_NO_SLOT || slot != state->of[column].slot;
    if (slot == JSYM_NO_SLOT && state->of[store->reg].value == make(CALLERS, column))
        jsym_add_spill(&trail->copies,
                       (struct jsym_spill){.base = store->base, .distance = store->value});
}

/* `state` is that before the write. */
static void note_write(const struct jsym_machine *machine, const struct jsym_state *state,
                       const struct jsym_effect *effect, struct trail *trail)
{
    uint64_t reg = JSYM_BIT(effect->reg);
    uint64_t sources = jsym_set_of(effect->base) | jsym_set_of(effect->other);
    bool holds = false, is_derived = false;

    if (effect->kind == JSYM_LOAD) {
        int32_t slot = jsym_slot_of(state, effect);
        holds = (slot != JSYM_NO_SLOT && slot == state->of[machine->return_column].slot) ||
                (trail->has_escaped && !is_overwritten(trail, slot));
    } else if (effect->kind != JSYM_LOAD_ELEMENT) {
        holds = effect->kind == JSYM_COPY && !effect->value && trail->holders & sources;
        is_derived = !holds && (trail->holders | trail->derived) & sources;
    }
    trail->holders = holds ? trail->holders | reg : trail->holders & ~reg;
    trail->derived = is_derived ? trail->derived | reg : trail->derived & ~reg;
    if (effect->kind == JSYM_COPY && effect->reg == effect->base)
        jsym_rebase_spills(&trail->copies, effect->reg, effect->value);
    else
        jsym_forget_spills(&trail->copies, reg);
}

static void execute(const struct jsym_machine *machine, struct jsym_state *state,
                    const struct jsym_instruction *is, struct trail *trail)
{
    struct jsym_instruction rest = *is;

    for (const struct jsym_effect *effect = is->effects; effect < is->effects + is->effect_count;
         effect++) {
        if (jsym_writes_register(effect))
            note_write(machine, state, effect, trail);
        jsym_execute(machine, state,
                     &(struct jsym_instruction){.effect_count = 1, .effects = {*effect}});
        if (effect->kind == JSYM_STORE)
            note_store(machine, state, effect, trail);
    }
    rest.effect_count = 0;
    jsym_execute(machine, state, &rest);
    /* What an instruction clobbers, it may also have read. */
    trail->derived |= trail->holders & is->clobbers;
    trail->holders &= ~is->clobbers;
    jsym_forget_spills(&trail->copies, is->clobbers);
    /* Code that returns through a scratch register knows that its own callees leave it alone. */
    if (is->flow == JSYM_CALLS) {
        trail->holders &= ~(machine->results | JSYM_BIT(machine->return_column));
        trail->derived &= ~(machine->results | JSYM_BIT(machine->return_column));
    }
}

/* Exits ---------------------------------------------------------------------------------------- */

static bool is_on_stack(const struct jsym_machine *machine, const struct jsym_state *state)
{
    int32_t slot = state->of[machine->return_column].slot, depth = jsym_depth(machine, state);

    return slot != JSYM_NO_SLOT && (depth == JSYM_NO_DEPTH || slot >= -depth);
}

/* Whether the code that a jump leads to would find another return address in the usual place. */
static bool tail_call_diverts(const struct jsym_machine *machine, const struct jsym_state *state,
                              const struct trail *trail)
{
    uint64_t link = JSYM_BIT(machine->return_column);
    int32_t depth = jsym_depth(machine, state);

    if (depth != machine->pushed_by_call || is_on_stack(machine, state))
        return false;
    if (machine->pushed_by_call)
        return is_overwritten(trail, -depth);
    return !(trail->holders & link) && (trail->derived & link || !trail->has_escaped);
}

/* To leave by the caller's return address, above the callee's frame, is not to divert. */
static bool exit_diverts(const struct jsym_machine *machine, const struct jsym_state *state,
                         const struct jsym_instruction *last, const struct trail *trail)
{
    int32_t depth = jsym_depth(machine, state);
    uint64_t through = jsym_set_of(last->through);

    if (last->flow == JSYM_RETURNS && machine->pushed_by_call) {
        if (depth == JSYM_NO_DEPTH)
            return !is_on_stack(machine, state) && !trail->has_escaped;
        return state->of[machine->return_column].slot != -depth && is_overwritten(trail, -depth);
    }
    if (trail->holders & through)
        return false;
    if (trail->derived & through)
        return true;
    if (depth == JSYM_NO_DEPTH)
        return !is_on_stack(machine, state);
    if (depth < 0)
        return false;
    if (last->flow == JSYM_RETURNS)
        return true;
    return !is_on_stack(machine, state) && !(trail->holders & JSYM_BIT(machine->return_column));
}

/* The dataflow --------------------------------------------------------------------------------- */

static bool meet(struct trail *trail, const struct trail *other)
{
    bool changed = trail->holders & ~other->holders || other->derived & ~trail->derived ||
                   other->overwritten & ~trail->overwritten ||
                   (trail->has_escaped && !other->has_escaped);

    trail->holders &= other->holders;
    trail->derived |= other->derived;
    trail->overwritten |= other->overwritten;
    trail->has_escaped &= other->has_escaped;
    return jsym_meet_spills(&trail->copies, &other->copies) || changed;
}

static void flow_into(void *context, uint32_t block, const struct jsym_state *state)
{
    struct flow *f = context;
    const struct jsym_analysis *a = f->a;
    struct node *node = &f->nodes[block], *own = group_of(f->nodes, f->block);
    bool changed = true;

    if (a->graph.blocks[block].is_framed_body && !f->nodes[f->block].is_in_body) {
        own->diverts |= tail_call_diverts(a->machine, state, &f->trail);
        return;
    }
    struct node *other = group_of(f->nodes, block);
    own->diverts |= other->diverts;
    other->group = own->group;
    if (node->is_reached) {
        changed = meet(&node->trail, &f->trail);
        changed |= jsym_meet(a->machine, jsym_state_of(a, block), state);
    } else {
        node->is_reached = true;
        node->is_in_body = f->nodes[f->block].is_in_body;
        node->trail = f->trail;
        jsym_copy_state(a->machine, jsym_state_of(a, block), state);
    }
    if (changed && !node->is_queued) {
        node->is_queued = true;
        node->next_queued = f->queued;
        f->queued = block;
    }
}

static void run(struct flow *f)
{
    const struct jsym_analysis *a = f->a;
    const struct jsym_block *block = &a->graph.blocks[f->block];
    const struct jsym_instruction *last = jsym_last_of(&a->graph, block);
    struct node *group = group_of(f->nodes, f->block);
    struct jsym_state state;

    f->trail = f->nodes[f->block].trail;
    jsym_copy_state(a->machine, &state, jsym_state_of(a, f->block));
    for (uint32_t i = 0; i < block->count; i++)
        execute(a->machine, &state, &a->graph.instructions[block->first + i], &f->trail);

    if (last->flow == JSYM_RETURNS ||
        (last->flow == JSYM_JUMPS_INDIRECTLY && block->first_case == JSYM_NONE))
        group->diverts |= exit_diverts(a->machine, &state, last, &f->trail);
    else if ((last->flow == JSYM_JUMPS || last->flow == JSYM_BRANCHES) &&
             block->target == JSYM_NONE)
        group->diverts |= tail_call_diverts(a->machine, &state, &f->trail);

    jsym_follow_edges_and_cases(a, f->block, &state, flow_into, f);
}

static void solve(struct flow *f)
{
    const struct jsym_machine *machine = f->a->machine;
    const struct jsym_graph *graph = &f->a->graph;
    struct jsym_state called;

    jsym_entry_state(machine, &called);
    f->trail.holders = machine->pushed_by_call ? 0 : JSYM_BIT(machine->return_column);
    for (f->block = 0; f->block < graph->block_count; f->block++) {
        struct node *node = &f->nodes[f->block];
        node->group = f->block;
        if (graph->blocks[f->block].is_callee) {
            node->is_in_body = graph->blocks[f->block].is_framed_body;
            flow_into(f, f->block, &called);
        }
    }
    while (f->queued != JSYM_NONE) {
        f->block = f->queued;
        f->queued = f->nodes[f->block].next_queued;
        f->nodes[f->block].is_queued = false;
        run(f);
    }
}

/* What follows the call counts as data, so that it does not get the call's frame as unseen code. */
static void cut_return(struct jsym_graph *graph, struct jsym_block *call)
{
    struct jsym_block *after = call + 1;

    if (after < graph->blocks + graph->block_count && after->offset == call->end)
        after->is_filler = false;
    if (call->next != JSYM_NONE)
        after->is_data = graph->blocks[call->next].is_data = true;
    call->next = JSYM_NONE;
    graph->has_data = true;
}

bool jsym_cut_diverted_returns(struct jsym_analysis *a)
{
    struct jsym_graph *graph = &a->graph;
    struct flow f = {
        .a = a, .nodes = calloc(graph->block_count, sizeof *f.nodes), .queued = JSYM_NONE};

    if (!f.nodes)
        return false;
    solve(&f);
    for (uint32_t number = 0; number < graph->block_count; number++) {
        struct jsym_block *block = &graph->blocks[number];
        if (block->callee != JSYM_NONE && graph->blocks[block->callee].is_callee &&
            group_of(f.nodes, block->callee)->diverts)
            cut_return(graph, block);
    }
    free(f.nodes);
    return true;
}
