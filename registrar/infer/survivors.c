/* Finds the scratch registers that outlive a call. Private callees often leave some alone, and the
 * code shows it by taking its stack pointer back from one afterwards. This is liveness, in which
 * only such a use counts. Each block is visited at most once for each register. */
#include "registrar/infer/analysis.h"

#include <stdlib.h>

enum { WAYS_OUT = 2 }; /* next and target */

/* One for each block. An edge's number is that of its block times WAYS_OUT, plus its way out. */
struct node {
    uint32_t live; /* at the end */
    uint32_t first_in, next_in[WAYS_OUT];
    bool is_queued;
};

/* From the registers that are live at a block's end to those at its start. */
static uint32_t run_backwards(const struct jsym_analysis *a, const struct jsym_block *block,
                              uint32_t live)
{
    const struct jsym_machine *machine = a->machine;

    for (uint32_t number = block->first + block->count; number-- > block->first;) {
        struct jsym_instruction *is = &a->graph.instructions[number];
        live &= ~(uint32_t)is->clobbers;
        if (is->flow == JSYM_CALLS)
            is->survivors = live;
        for (unsigned i = is->effect_count; i--;) {
            const struct jsym_effect *effect = &is->effects[i];
            if (jsym_restores_stack(machine, effect))
                live |= (uint32_t)JSYM_BIT(effect->base);
            else if (jsym_writes_register(effect) &&
                     (effect->kind != JSYM_COPY || effect->base != effect->reg))
                live &= ~(uint32_t)JSYM_BIT(effect->reg);
        }
    }
    return live;
}

static void link_edges(const struct jsym_graph *graph, struct node *nodes)
{
    for (uint32_t number = 0; number < graph->block_count; number++) {
        uint32_t ways[WAYS_OUT] = {graph->blocks[number].next, graph->blocks[number].target};
        for (unsigned way = 0; way < WAYS_OUT; way++) {
            if (ways[way] != JSYM_NONE) {
                nodes[number].next_in[way] = nodes[ways[way]].first_in;
                nodes[ways[way]].first_in = number * WAYS_OUT + way;
            }
        }
    }
}

bool jsym_find_survivors(struct jsym_analysis *a)
{
    uint32_t count = a->graph.block_count;

    if (!a->graph.restores_stack)
        return true;
    struct node *nodes = calloc(count, sizeof *nodes);
    if (!nodes)
        return false;
    for (uint32_t number = 0; number < count; number++) {
        nodes[number] = (struct node){.first_in = JSYM_NONE, .is_queued = true};
        a->queue[number] = number;
    }
    link_edges(&a->graph, nodes);
    while (count) {
        uint32_t number = a->queue[--count];
        uint32_t live = run_backwards(a, &a->graph.blocks[number], nodes[number].live);

        nodes[number].is_queued = false;
        for (uint32_t edge = nodes[number].first_in; edge != JSYM_NONE;) {
            struct node *from = &nodes[edge / WAYS_OUT];
            if (live & ~from->live && !from->is_queued) {
                from->is_queued = true;
                a->queue[count++] = edge / WAYS_OUT;
            }
            from->live |= live;
            edge = from->next_in[edge % WAYS_OUT];
        }
    }
    free(nodes);
    return true;
}
