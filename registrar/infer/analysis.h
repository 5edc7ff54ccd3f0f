/* The analysis of one function, in six steps that each take linear time:
 *
 *   graph.c     decodes it into blocks;
 *   survivors.c finds the scratch registers that outlive calls;
 *   callees.c   decides which code that the function itself calls has a frame of its own;
 *   returns.c   finds the calls of such code that may return to another place;
 *   paths.c     decides which of the edges that the code leaves in doubt are real;
 *   analysis.c  finds what holds on all the real paths, and walks the result. */
#ifndef JSYM_INFER_ANALYSIS_H
#define JSYM_INFER_ANALYSIS_H

#include "registrar/infer/graph.h"
#include "registrar/infer/state.h"

#include <jitsym/infer.h>

enum { JSYM_MAX_LAYOUTS = 12, JSYM_NO_LAYOUT = UINT8_MAX };

/* The frame at some calls, indirect jumps or jumps out. Code that nothing is seen to lead to starts
 * with one of these, if it is a landing pad, a case of a table outside the function, or where a
 * cold part comes back. */
struct jsym_layout {
    struct jsym_state state;
    uint64_t saved_by_some, saved_by_all;
    bool is_of_calls;
    bool has_arguments; /* each call has pushed some, or each jump a return address */
    bool dispatches;    /* one of its jumps is no tail call, and its targets are unknown */
    bool is_exported;   /* one of its jumps takes the frame to code outside, which may jump back */
};

struct jsym_verdict {
    uint32_t region; /* paths.c's own */
    uint8_t attempts;
    uint8_t doubt;       /* a jitsym_gap_reason, or 0 if the block is accepted as code that runs */
    uint8_t starts_with; /* a layout */
    uint8_t ends_with;   /* a layout */
    bool is_contested;   /* it may also be reached at another depth */
    bool was_offered;    /* the layouts, by unseen.c */
    bool has_state, is_queued;
};

struct jsym_analysis {
    const struct jsym_machine *machine;
    struct jsym_code code;
    struct jsym_entries entries;
    struct jsym_entry first_byte; /* the entry, unless others are stated */
    void *decoder;
    struct jsym_graph graph;
    struct jsym_verdict *verdicts; /* one for each block, as are the next two */
    uint8_t *states;
    uint32_t *queue;
    struct jsym_saves *saves; /* at each block's start; NULL if saves.c had nothing to decide */
    int32_t slots[JSYM_TRACKED_REGISTERS]; /* where the layouts save each register */
    unsigned layout_count;
    struct jsym_layout layouts[JSYM_MAX_LAYOUTS];
};

/* With no `entries`, the first byte is called. Returns false if memory has run out. End the
 * analysis either way. */
bool jsym_analyse(struct jsym_analysis *a, const struct jsym_machine *machine,
                  struct jsym_code code, const struct jsym_entries *entries);
void jsym_end_analysis(struct jsym_analysis *a);

/* What holds from `offset` up to the next point. */
struct jsym_point {
    uint32_t offset;
    jitsym_gap_reason gap; /* 0 if the function can be unwound here; only then is the rest valid */
    bool is_filler;
    bool is_in_call; /* inside a call instruction, where unwinders look while the callee runs */
    const struct jsym_state *state;
    const struct jsym_row *row;
};

typedef void jsym_point_visitor(void *context, const struct jsym_point *point);

/* Visits each instruction, the inside of each call and the start of each gap, by offset from 0. */
void jsym_walk(const struct jsym_analysis *a, jsym_point_visitor *visit, void *context);

/* Between the steps ---------------------------------------------------------------------------- */

/* Sets each call's `survivors`. False if memory has run out. */
bool jsym_find_survivors(struct jsym_analysis *a);

/* Sets is_helper and `spoiled`. False if memory has run out. */
bool jsym_classify_callees(struct jsym_analysis *a);

/* Part of that: takes `next` from the calls whose callees may change their return addresses. */
bool jsym_cut_diverted_returns(struct jsym_analysis *a);

/* From the state at the end of a block to that at the start of its callee. */
void jsym_enter_callee(const struct jsym_analysis *a, uint32_t callee, struct jsym_state *state);

/* From the state at the end of a block to that once its callee has returned. */
void jsym_leave_callee(const struct jsym_analysis *a, uint32_t call, struct jsym_state *state);

/* Fills in the verdicts and layouts, and cuts the false edges. False if memory has run out. */
bool jsym_find_paths(struct jsym_analysis *a);

static inline struct jsym_state *jsym_state_of(const struct jsym_analysis *a, uint32_t block)
{
    return (struct jsym_state *)(a->states + block * jsym_state_size(a->machine));
}

/* Gives the state at the end of a block. */
void jsym_run_block(const struct jsym_analysis *a, uint32_t block, struct jsym_state *state);

typedef void jsym_edge_visitor(void *context, uint32_t to, const struct jsym_state *state);

/* Visits a block's `next` and `target`, given the state at its end. */
void jsym_follow_edges(const struct jsym_analysis *a, uint32_t block,
                       const struct jsym_state *state, jsym_edge_visitor *visit, void *context);

/* The same and its cases, for the time in which callees are classified. */
void jsym_follow_edges_and_cases(const struct jsym_analysis *a, uint32_t block,
                                 const struct jsym_state *state, jsym_edge_visitor *visit,
                                 void *context);

#endif
