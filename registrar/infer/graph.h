/* A function's instructions and basic blocks. Nothing here follows the stack. */
#ifndef JSYM_INFER_GRAPH_H
#define JSYM_INFER_GRAPH_H

#include "registrar/infer/state.h"

#define JSYM_NONE UINT32_MAX

struct jsym_entry {
    uint32_t offset;
    uint32_t block; /* jsym_build_graph fills it in */
    struct jsym_state state;
};

/* Where the function is entered from outside. */
struct jsym_entries {
    struct jsym_entry *of; /* by rising offset */
    size_t count;
    bool are_stated;  /* by the JIT */
    bool are_checked; /* so a path from an earlier entry overrules a frame that differs */
};

struct jsym_block {
    uint64_t spoiled; /* registers that its callee should preserve, and is seen not to */
    uint32_t offset, end;
    uint32_t first, count; /* instructions */
    uint32_t next;         /* the block that it runs on into; after a call, past any padding */
    uint32_t target;       /* the block that it branches or jumps to */
    uint32_t callee;       /* the block that it calls */
    uint32_t first_case;   /* of an indirect jump whose table is in the function */
    bool is_jumped_to, is_jumped_forward_to;
    bool is_run_into; /* from an instruction that surely goes on */
    bool is_entry;
    bool is_callee; /* the function calls it, and it is no entry */
    bool is_called; /* a subroutine inside the function */
    bool is_helper; /* called, but it runs in its caller's frame */
    bool is_filler; /* padding: unless something leads to it, it never runs */
    bool is_data;
    bool is_framed_body; /* an entry leads here with a frame; set only if there are callees */
    bool dispatches;     /* it jumps to a computed address, by a table that could not be read */
};

struct jsym_case {
    uint32_t target; /* a block */
    uint32_t next;   /* of the same jump */
};

struct jsym_graph {
    struct jsym_instruction *instructions;
    struct jsym_block *blocks; /* by offset */
    struct jsym_case *cases;
    uint32_t block_count;
    bool restores_stack; /* from a scratch register */
    bool has_data;       /* so bytes that nothing leads to may well not be code */
};

/* Returns false if memory has run out. Free the graph either way. */
bool jsym_build_graph(struct jsym_graph *graph, const struct jsym_machine *machine, void *decoder,
                      const struct jsym_code *code, const struct jsym_entries *entries);
void jsym_free_graph(struct jsym_graph *graph);

static inline const struct jsym_instruction *jsym_last_of(const struct jsym_graph *graph,
                                                          const struct jsym_block *block)
{
    return &graph->instructions[block->first + block->count - 1];
}

#endif
