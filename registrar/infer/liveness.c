#include "registrar/infer/liveness.h"

#include <stdlib.h>

enum { WAYS_OUT = 2 }; /* next and target */

/* One for each block. An edge's number is that of its block times WAYS_OUT, plus its way out. */
struct node {
    uint64_t live; /* at the end */
    uint32_t first_in, next_in[WAYS_OUT];
    uint32_t next_queued;
    bool is_queued;
};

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

static void propagate(const struct jsym_analysis *a, jsym_transfer *transfer, struct node *nodes,
                      uint64_t *at_start)
{
    for (uint32_t queued = a->graph.block_count - 1; queued != JSYM_NONE;) {
        const struct jsym_block *block = &a->graph.blocks[queued];
        struct node *node = &nodes[queued];
        uint64_t live = node->live;

        for (uint32_t number = block->first + block->count; number-- > block->first;)
            live = transfer(a->machine, &a->graph.instructions[number], live);
        at_start[queued] = live;
        queued = node->next_queued;
        node->is_queued = false;
        for (uint32_t edge = node->first_in; edge != JSYM_NONE;) {
            struct node *from = &nodes[edge / WAYS_OUT];
            if (live & ~from->live && !from->is_queued) {
                from->is_queued = true;
                from->next_queued = queued;
                queued = edge / WAYS_OUT;
            }
            from->live |= live;
            edge = from->next_in[edge % WAYS_OUT];
        }
    }
}

uint64_t *jsym_find_live(const struct jsym_analysis *a, jsym_transfer *transfer)
{
    uint32_t count = a->graph.block_count;
    struct node *nodes = calloc(count, sizeof *nodes);
    uint64_t *at_start = nodes ? calloc(count, sizeof *at_start) : NULL;

    if (at_start) {
        for (uint32_t number = 0; number < count; number++)
            nodes[number] = (struct node){.first_in = JSYM_NONE,
                                          .next_queued = number ? number - 1 : JSYM_NONE,
                                          .is_queued = true};
        link_edges(&a->graph, nodes);
        propagate(a, transfer, nodes, at_start);
    }
    free(nodes);
    return at_start;
}
