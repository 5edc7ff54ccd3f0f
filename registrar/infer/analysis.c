/* The dataflow. A block's state can only lose facts, and it has a fixed number of them, so each
 * block is run a bounded number of times. */
#include "registrar/infer/analysis.h"

#include <stdlib.h>

void jsym_run_block(const struct jsym_analysis *a, uint32_t block, struct jsym_state *state)
{
    const struct jsym_instruction *is = &a->graph.instructions[a->graph.blocks[block].first];

    jsym_copy_state(a->machine, state, jsym_state_of(a, block));
    for (uint32_t left = a->graph.blocks[block].count; left--; is++)
        jsym_execute(a->machine, state, is);
}

void jsym_follow_edges(const struct jsym_analysis *a, uint32_t number,
                       const struct jsym_state *state, jsym_edge_visitor *visit, void *context)
{
    const struct jsym_block *block = &a->graph.blocks[number];
    const struct jsym_instruction *last = jsym_last_of(&a->graph, block);
    const struct jsym_state *if_taken = state, *if_not = state;
    struct jsym_state if_equal;

    if (last->condition && block->count > 1 && last[-1].effect_count &&
        last[-1].effects[0].kind == JSYM_COMPARE) {
        jsym_copy_state(a->machine, &if_equal, state);
        jsym_assume_equal(a->machine, &if_equal, &last[-1].effects[0]);
        *(last->condition == JSYM_IF_EQUAL ? &if_taken : &if_not) = &if_equal;
    }
    if (block->next != JSYM_NONE)
        visit(context, block->next, if_not);
    if (block->target != JSYM_NONE)
        visit(context, block->target, if_taken);
}

void jsym_follow_edges_and_cases(const struct jsym_analysis *a, uint32_t number,
                                 const struct jsym_state *state, jsym_edge_visitor *visit,
                                 void *context)
{
    const struct jsym_graph *graph = &a->graph;
    const struct jsym_block *block = &graph->blocks[number];

    for (uint32_t i = block->first_case; i != JSYM_NONE; i = graph->cases[i].next)
        if (graph->cases[i].target != JSYM_NONE)
            visit(context, graph->cases[i].target, state);
    /* A call or a trap just before a callee is one that does not return. */
    if (jsym_last_of(graph, block)->flow < JSYM_CALLS ||
        (block->next != JSYM_NONE && !graph->blocks[block->next].is_callee))
        jsym_follow_edges(a, number, state, visit, context);
}

/* a->queue, as a ring of the blocks whose state has changed. */
struct worklist {
    struct jsym_analysis *a;
    uint32_t head, count;
    unsigned layouts_in_use, layouts_changed; /* one bit each */
};

/* A stated frame holds on every path, also on one that knows the CFA by another register. */
static bool yields_to_entry(const struct jsym_analysis *a, uint32_t block,
                            const struct jsym_state *state)
{
    return a->entries.are_stated && a->graph.blocks[block].is_entry &&
           a->verdicts[block].has_state &&
           jsym_fit(a->machine, jsym_state_of(a, block), state) == JSYM_FITS_UNMEASURED &&
           jsym_cfa_of(a->machine, state).reg != JSYM_NO_REGISTER;
}

static void flow_into(void *context, uint32_t block, const struct jsym_state *state)
{
    struct worklist *work = context;
    const struct jsym_analysis *a = work->a;
    struct jsym_verdict *verdict = &a->verdicts[block];

    if (verdict->doubt || yields_to_entry(a, block, state))
        return;
    if (!verdict->has_state && verdict->is_contested)
        jsym_blank_state(a->machine, jsym_state_of(a, block));
    else if (!verdict->has_state)
        jsym_copy_state(a->machine, jsym_state_of(a, block), state);
    else if (!jsym_meet(a->machine, jsym_state_of(a, block), state))
        return;
    verdict->has_state = true;
    if (!verdict->is_queued) {
        uint32_t tail = work->head + work->count++, size = a->graph.block_count;
        a->queue[tail < size ? tail : tail - size] = block;
    }
    verdict->is_queued = true;
}

/* For a way in that may be false, or only one of several. `call` is a block, or JSYM_NONE. */
static void flow_in_doubt(struct worklist *work, uint32_t call, uint32_t block,
                          const struct jsym_state *state)
{
    const struct jsym_analysis *a = work->a;
    struct jsym_state settled;

    jsym_copy_state(a->machine, &settled, state);
    if (a->saves)
        jsym_assume_saves(a->machine, &settled, a->saves[block], a->slots);
    if (call != JSYM_NONE)
        jsym_leave_callee(a, call, &settled);
    flow_into(work, block, &settled);
}

static void drain(struct worklist *work)
{
    struct jsym_analysis *a = work->a;
    struct jsym_state state;

    while (work->count) {
        uint32_t block = a->queue[work->head];
        unsigned layout = a->verdicts[block].ends_with;

        work->head = work->head + 1 < a->graph.block_count ? work->head + 1 : 0;
        work->count--;
        a->verdicts[block].is_queued = false;
        jsym_run_block(a, block, &state);
        if (jsym_last_of(&a->graph, &a->graph.blocks[block])->flow < JSYM_CALLS)
            jsym_follow_edges(a, block, &state, flow_into, work);
        else if (a->graph.blocks[block].next != JSYM_NONE)
            flow_in_doubt(work, block, a->graph.blocks[block].next, &state);
        for (uint32_t i = a->graph.blocks[block].first_case; i != JSYM_NONE;
             i = a->graph.cases[i].next)
            if (a->graph.cases[i].target != JSYM_NONE)
                flow_into(work, a->graph.cases[i].target, &state);
        if (layout != JSYM_NO_LAYOUT && work->layouts_in_use >> layout & 1)
            work->layouts_changed |=
                (unsigned)jsym_meet(a->machine, &a->layouts[layout].state, &state) << layout;
        if (a->graph.blocks[block].callee != JSYM_NONE) {
            jsym_enter_callee(a, a->graph.blocks[block].callee, &state);
            flow_into(work, a->graph.blocks[block].callee, &state);
        }
    }
}

static void enter(struct worklist *work, const struct jsym_entry *entry)
{
    const struct jsym_analysis *a = work->a;
    struct jsym_verdict *verdict = &a->verdicts[entry->block];

    if (verdict->has_state) {
        enum jsym_fit fit = jsym_fit(a->machine, jsym_state_of(a, entry->block), &entry->state);
        if (fit >= JSYM_SAVES_DIFFER)
            return;
        verdict->has_state = fit != JSYM_FITS_UNMEASURED;
    }
    flow_into(work, entry->block, &entry->state);
    if (a->entries.are_checked)
        drain(work);
}

static void solve(struct jsym_analysis *a)
{
    struct worklist work = {.a = a};
    struct jsym_state entry;

    for (uint32_t block = 0; block < a->graph.block_count; block++)
        if (a->verdicts[block].starts_with != JSYM_NO_LAYOUT)
            work.layouts_in_use |= 1u << a->verdicts[block].starts_with;
    for (size_t i = 0; i < a->entries.count; i++)
        enter(&work, &a->entries.of[i]);
    jsym_entry_state(a->machine, &entry);
    for (uint32_t block = 0; block < a->graph.block_count; block++)
        if (a->graph.blocks[block].is_called)
            flow_into(&work, block, &entry);
    drain(&work);
    for (unsigned stale = work.layouts_in_use; stale; stale = work.layouts_changed) {
        work.layouts_changed = 0;
        for (uint32_t block = 0; block < a->graph.block_count; block++) {
            unsigned layout = a->verdicts[block].starts_with;
            if (layout != JSYM_NO_LAYOUT && stale >> layout & 1)
                flow_in_doubt(&work, JSYM_NONE, block, &a->layouts[layout].state);
        }
        drain(&work);
    }
}

/* Rules go by address, so they cannot serve two runs of instructions that share their bytes. */
static void drop_overlaps(struct jsym_analysis *a)
{
    uint32_t furthest = 0; /* of the blocks so far, the one whose rules reach furthest */
    uint32_t free_from = 0;

    for (uint32_t number = 0; number < a->graph.block_count; number++) {
        const struct jsym_block *block = &a->graph.blocks[number];
        const struct jsym_instruction *last = jsym_last_of(&a->graph, block);
        /* Unwinders look a call up by its last byte. */
        uint32_t end = last->flow == JSYM_CALLS ? block->end : last->offset + 1;

        if (!a->verdicts[number].has_state)
            continue;
        if (block->offset < free_from) {
            a->verdicts[number].has_state = a->verdicts[furthest].has_state = false;
            a->verdicts[number].doubt = a->verdicts[furthest].doubt = JITSYM_GAP_CONTRADICTION;
        }
        if (end > free_from) {
            furthest = number;
            free_from = end;
        }
    }
}

bool jsym_analyse(struct jsym_analysis *a, const struct jsym_machine *machine,
                  struct jsym_code code, const struct jsym_entries *entries)
{
    memset(a, 0, offsetof(struct jsym_analysis, layouts));
    a->machine = machine;
    a->code = code;
    jsym_entry_state(machine, &a->first_byte.state);
    a->entries = entries ? *entries : (struct jsym_entries){.of = &a->first_byte, .count = 1};
    a->decoder = machine->open();
    if (!a->decoder || !jsym_build_graph(&a->graph, machine, a->decoder, &a->code, &a->entries))
        return false;

    size_t count = a->graph.block_count;
    a->states = malloc(count * jsym_state_size(machine));
    a->verdicts = malloc(count * sizeof *a->verdicts);
    a->queue = malloc(count * sizeof *a->queue);
    if (!a->states || !a->verdicts || !a->queue || !jsym_find_survivors(a) ||
        !jsym_classify_callees(a) || !jsym_find_paths(a))
        return false;
    solve(a);
    drop_overlaps(a);
    return true;
}

void jsym_end_analysis(struct jsym_analysis *a)
{
    if (a->decoder)
        a->machine->close(a->decoder);
    jsym_free_graph(&a->graph);
    free(a->states);
    free(a->verdicts);
    free(a->queue);
    free(a->saves);
}

/* The walk ------------------------------------------------------------------------------------- */

struct walk {
    const struct jsym_analysis *a;
    jsym_point_visitor *visit;
    void *context;
    struct jsym_state state;
    struct jsym_row row;
    uint32_t done; /* the offset up to which all has been visited */
};

static void visit_state(struct walk *w, struct jsym_point point)
{
    const struct jsym_machine *machine = w->a->machine;

    jsym_row_of(machine, &w->state, &w->row);
    point.gap = w->row.cfa.reg == JSYM_NO_REGISTER ? JITSYM_GAP_STACK_POINTER_LOST
                : w->row.homes[machine->return_column].kind == JSYM_LOST
                    ? JITSYM_GAP_RETURN_ADDRESS_LOST
                    : 0;
    point.state = &w->state;
    point.row = &w->row;
    w->visit(w->context, &point);
}

/* No rule may use a scratch register here, even one that the callee will give back. */
static void visit_inside_call(struct walk *w, const struct jsym_instruction *call)
{
    struct jsym_point point = {.offset = call->offset + 1, .is_in_call = true};

    if (!call->survivors) {
        visit_state(w, point);
        return;
    }
    struct jsym_state after = w->state;
    jsym_execute(w->a->machine, &w->state, &(struct jsym_instruction){.clobbers = call->survivors});
    visit_state(w, point);
    w->state = after;
}

static void walk_block(struct walk *w, const struct jsym_block *block, bool is_filler)
{
    const struct jsym_instruction *is = &w->a->graph.instructions[block->first];

    for (uint32_t left = block->count; left--; is++) {
        visit_state(w, (struct jsym_point){.offset = is->offset, .is_filler = is_filler});
        jsym_execute(w->a->machine, &w->state, is);
        if (is->flow == JSYM_CALLS)
            visit_inside_call(w, is);
    }
    w->done = block->end > w->done ? block->end : w->done;
}

void jsym_walk(const struct jsym_analysis *a, jsym_point_visitor *visit, void *context)
{
    struct walk w = {.a = a, .visit = visit, .context = context};
    jitsym_gap_reason next_gap = JITSYM_GAP_NOT_REACHED;

    for (uint32_t number = 0; number < a->graph.block_count; number++) {
        const struct jsym_block *block = &a->graph.blocks[number];
        const struct jsym_verdict *verdict = &a->verdicts[number];
        bool overlaps_the_next = number + 1 < a->graph.block_count && block[1].offset < block->end;
        /* Padding needs no rules of its own, and after a call that returns these are right. */
        bool is_filler = !verdict->has_state && block->is_filler && block->offset == w.done &&
                         !overlaps_the_next;

        if (!verdict->has_state && !is_filler) {
            if (block->end > w.done && verdict->doubt == JITSYM_GAP_CONTRADICTION)
                next_gap = JITSYM_GAP_CONTRADICTION;
            continue;
        }
        if (block->offset > w.done)
            visit(context, &(struct jsym_point){.offset = w.done, .gap = next_gap});
        if (!is_filler)
            jsym_copy_state(a->machine, &w.state, jsym_state_of(a, number));
        walk_block(&w, block, is_filler);
        next_gap = jsym_last_of(&a->graph, block)->flow == JSYM_UNDECODABLE
                       ? JITSYM_GAP_UNDECODABLE
                       : JITSYM_GAP_NOT_REACHED;
    }
    if (w.done < a->code.size)
        visit(context, &(struct jsym_point){.offset = w.done, .gap = next_gap});
}
