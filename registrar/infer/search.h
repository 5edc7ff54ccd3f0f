/* What the parts of the search for real paths share. paths.c explains it. */
#ifndef JSYM_INFER_SEARCH_H
#define JSYM_INFER_SEARCH_H

#include "registrar/infer/analysis.h"
#include "registrar/support/buffer.h"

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
    uint16_t refuted; /* the layouts that the code at its start cannot have, one bit each */
    uint8_t way;
    bool is_assumed;  /* its frame goes back to a layout, not to the entry */
    bool is_proven;   /* valid for the one that stands for the group */
    bool needs_frame; /* likewise: it does what no function could at its entry */
    bool has_pad;     /* likewise: a landing pad leads into it */
    bool may_return;  /* it was proven before any region stood without proof */
    bool is_fallback; /* the frame of a call or jump that leads here did not fit */
    bool is_contradicted, is_doubtful, is_dropped;
};

struct search {
    struct jsym_analysis *a;
    struct region *regions;
    uint32_t region_count;
    uint32_t reached;  /* blocks in a->queue */
    uint32_t surveyed; /* of those, for their layouts */
    struct jsym_buffer leads[WAYS], rejections;
    size_t taken[WAYS];
    bool has_more_layouts, has_exports, has_dispatches;
    unsigned helper_depth_count;
    int32_t helper_depths[JSYM_MAX_LAYOUTS]; /* at their starts, and so at their returns */
    uint32_t latest_jump; /* a block: it is run once, however many cases it has */
    struct jsym_state after_jump;
    uint64_t with_slot, with_several_slots; /* registers, for a->slots */
    uint64_t optional; /* saved on only some of the paths that have one frame */
    bool failed;

    /* Of the region on trial. */
    struct jsym_buffer joined;
    bool is_strict, misfits, is_garbage;
    uint32_t contested;
};

static inline struct region *jsym_group_of(const struct search *s, uint32_t region)
{
    while (s->regions[region].group != region)
        region = s->regions[region].group = s->regions[s->regions[region].group].group;
    return &s->regions[region];
}

static inline bool jsym_have_same_layout(const struct jsym_analysis *a,
                                         const struct jsym_state *one,
                                         const struct jsym_state *other)
{
    enum jsym_fit fit = jsym_fit_of_frames(a->machine, one, other);
    return fit == JSYM_FITS || fit == JSYM_FITS_BY_FRAME_POINTER;
}

/* regions.c */

/* Tries the hypothesis that `start`, which has no region, runs in this state. */
bool jsym_try_region(struct search *s, enum way way, uint32_t parent, uint32_t start,
                     const struct jsym_state *state);

/* Tries the calls and tables of the accepted regions, until none is left. */
void jsym_try_leads(struct search *s);

/* layouts.c */

/* Brings the layouts up to date with the accepted regions. */
void jsym_survey_layouts(struct search *s);

/* The registers that only some of the calls and jumps with this layout's frame have saved. */
uint64_t jsym_optional_saves(const struct search *s, unsigned layout);

/* Makes the registers both saved and in place, which suits any code, until saves.c decides. */
void jsym_leave_saves_open(const struct search *s, struct jsym_state *state, uint64_t registers);

/* unseen.c */

/* Tries the layouts on each block that nothing is seen to lead to. */
void jsym_try_unseen(struct search *s);

/* proof.c */

/* Gives each block of an accepted region its verdict. */
void jsym_judge(struct search *s);

/* saves.c */

/* Fills in a->saves, if there is anything to decide. */
void jsym_settle_saves(struct search *s);

#endif
