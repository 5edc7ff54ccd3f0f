/* Decides, for code that the function itself calls, whose frame it runs in.
 *
 * A *subroutine* has a frame of its own, and may be called at any depth. A *helper* does something
 * that no such frame can describe: it takes its return address off the stack and then calls on or
 * loses it, or it leaves through its caller's code. So its call counts as a push and a jump. Each
 * callee is tried as a subroutine, and callees that share code share the verdict. */
#include "registrar/infer/analysis.h"

#include <stdlib.h>

/* One for each block. */
struct claim {
    uint64_t spoiled; /* valid for the callee that stands for its group */
    uint32_t owner;   /* the first callee seen to lead here, or the body */
    uint32_t group;   /* of a callee: towards the one that stands for all that share code */
    bool is_helper;   /* valid for that one */
};

struct trial {
    struct jsym_analysis *a;
    struct claim *claims;
    uint32_t body; /* stands for what the entries lead to */
    uint32_t owner;
    uint32_t reached, explored; /* blocks in a->queue */
};

static struct claim *group_of(const struct trial *t, uint32_t block)
{
    while (t->claims[block].group != block)
        block = t->claims[block].group = t->claims[t->claims[block].group].group;
    return &t->claims[block];
}

static void reach(void *context, uint32_t block, const struct jsym_state *state)
{
    struct trial *t = context;
    const struct jsym_analysis *a = t->a;
    uint32_t owner = t->claims[block].owner;

    if (owner == JSYM_NONE) {
        t->claims[block].owner = t->owner;
        jsym_copy_state(a->machine, jsym_state_of(a, block), state);
        a->queue[t->reached++] = block;
    } else if (owner != t->owner) {
        enum jsym_fit fit = jsym_fit(a->machine, jsym_state_of(a, block), state);
        struct claim *own = group_of(t, t->owner), *other = group_of(t, owner);
        if (owner == t->body) {
            own->is_helper |= fit != JSYM_FITS;
        } else {
            other->is_helper |= own->is_helper || fit > JSYM_FITS_UNMEASURED;
            other->spoiled |= own->spoiled;
            own->group = other->group;
        }
    }
}

/* `state` is that at the end of the block, as a subroutine would have it. */
static bool needs_callers_frame(const struct jsym_analysis *a, const struct jsym_block *block,
                                const struct jsym_state *state)
{
    const struct jsym_machine *machine = a->machine;
    const struct jsym_instruction *last = jsym_last_of(&a->graph, block);
    int32_t depth = jsym_depth(machine, state);
    struct jsym_row row;

    if (depth == JSYM_NO_DEPTH)
        return false;
    jsym_row_of(machine, state, &row);
    struct jsym_home home = row.homes[machine->return_column];
    if (depth < 0 || home.kind == JSYM_LOST)
        return true;
    if (last->flow == JSYM_RETURNS)
        return depth < machine->pushed_by_call;
    if (last->flow == JSYM_JUMPS_INDIRECTLY)
        return !depth && home.kind != JSYM_UNCHANGED &&
               !jsym_same_home(home, (struct jsym_home){JSYM_IN_REGISTER, last->through});
    /* Debuggers cannot tell apart two frames of one function that have the same CFA. */
    return !depth && block->callee != JSYM_NONE;
}

static void explore(struct trial *t)
{
    const struct jsym_analysis *a = t->a;
    struct jsym_state state;

    while (t->explored < t->reached) {
        uint32_t number = a->queue[t->explored++];
        const struct jsym_block *block = &a->graph.blocks[number];

        jsym_run_block(a, number, &state);
        if (t->owner != t->body) {
            struct claim *group = group_of(t, t->owner);
            group->is_helper |= needs_callers_frame(a, block, &state);
            group->spoiled |= jsym_spoiled(a->machine, &state, jsym_last_of(&a->graph, block));
        }
        jsym_follow_edges_and_cases(a, number, &state, reach, t);
    }
}

static void try_callees(struct trial *t)
{
    const struct jsym_analysis *a = t->a;
    struct jsym_state called;

    t->owner = t->body;
    for (size_t i = 0; i < a->entries.count; i++)
        reach(t, a->entries.of[i].block, &a->entries.of[i].state);
    explore(t);
    for (uint32_t i = 0; i < t->reached; i++)
        a->graph.blocks[a->queue[i]].is_framed_body =
            jsym_depth(a->machine, jsym_state_of(a, a->queue[i])) != a->machine->pushed_by_call;
    jsym_entry_state(a->machine, &called);
    for (t->owner = 0; t->owner < a->graph.block_count; t->owner++) {
        if (a->graph.blocks[t->owner].is_callee) {
            reach(t, t->owner, &called);
            explore(t);
        }
    }
}

/* Leaves `callee` only where the callee's state depends on the call, or its being code does. */
static void mark_callees(const struct trial *t)
{
    const struct jsym_graph *graph = &t->a->graph;
    struct jsym_block *blocks = graph->blocks;

    for (uint32_t number = 0; number < graph->block_count; number++) {
        struct jsym_block *block = &blocks[number];
        if (!block->is_callee)
            continue;
        block->is_helper = group_of(t, number)->is_helper;
        block->is_called &= !block->is_helper;
        block->is_jumped_to = block->is_jumped_forward_to = true;
        block->is_filler = false;
    }
    for (struct jsym_block *block = blocks; block < blocks + graph->block_count; block++) {
        if (block->callee != JSYM_NONE)
            block->spoiled = group_of(t, block->callee)->spoiled;
        if (block->callee != JSYM_NONE && blocks[block->callee].is_called)
            block->callee = JSYM_NONE;
        if (jsym_last_of(graph, block)->flow >= JSYM_CALLS && block->next != JSYM_NONE &&
            blocks[block->next].is_helper && t->claims[block->next].owner != t->body)
            block->next = JSYM_NONE;
    }
}

bool jsym_classify_callees(struct jsym_analysis *a)
{
    struct jsym_block *blocks = a->graph.blocks;
    uint32_t count = a->graph.block_count;
    bool has_callees = false;

    for (uint32_t number = 0; number < count; number++)
        has_callees |= blocks[number].callee != JSYM_NONE;
    if (!has_callees)
        return true;
    struct trial t = {.a = a, .claims = calloc(count + 1, sizeof *t.claims), .body = count};
    if (!t.claims)
        return false;
    for (uint32_t number = 0; number <= count; number++)
        t.claims[number] = (struct claim){.owner = JSYM_NONE, .group = number};
    for (uint32_t number = 0; number < count; number++)
        if (blocks[number].callee != JSYM_NONE && !blocks[blocks[number].callee].is_entry)
            blocks[blocks[number].callee].is_callee = true;
    try_callees(&t);
    bool done = jsym_cut_diverted_returns(a);
    mark_callees(&t);
    free(t.claims);
    return done;
}

void jsym_leave_callee(const struct jsym_analysis *a, uint32_t call, struct jsym_state *state)
{
    uint64_t spoiled = a->graph.blocks[call].spoiled;

    if (spoiled)
        jsym_execute(a->machine, state, &(struct jsym_instruction){.clobbers = spoiled});
}

void jsym_enter_callee(const struct jsym_analysis *a, uint32_t callee, struct jsym_state *state)
{
    const struct jsym_machine *machine = a->machine;
    struct jsym_instruction push = {0};

    if (!a->graph.blocks[callee].is_helper) {
        jsym_entry_state(machine, state);
        return;
    }
    jsym_add_effect(&push, JSYM_COPY, machine->stack_pointer, machine->stack_pointer,
                    -machine->pushed_by_call);
    jsym_execute(machine, state, &push);
}
