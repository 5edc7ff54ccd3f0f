/* Decides which paths are real.
 *
 * The code does not say whether a call returns, how long a jump table is, or where an exception
 * lands. So each such way in is a hypothesis. Its *region* is all the new code that surely follows,
 * up to the next calls. A region is rejected if it returns, or joins older code, with the wrong
 * frame. It is *proven* if it does so with the right one, or leads to a region that is proven. The
 * likeliest hypotheses go first, and a block is tried only a bounded number of times.
 *
 * regions.c tries hypotheses, unseen.c makes those for code that nothing is seen to lead to, and
 * proof.c decides which stand. They go by frames, and leave it to saves.c which registers are saved
 * in those. */
#include "registrar/infer/search.h"

#include <stdlib.h>

static void search(struct search *s)
{
    struct jsym_analysis *a = s->a;
    struct jsym_state entry;

    for (uint32_t block = 0; block < a->graph.block_count; block++) {
        a->verdicts[block] = (struct jsym_verdict){.region = JSYM_NONE,
                                                   .doubt = JITSYM_GAP_NOT_REACHED,
                                                   .starts_with = JSYM_NO_LAYOUT,
                                                   .ends_with = JSYM_NO_LAYOUT};
    }
    for (size_t i = 0; i < a->entries.count; i++) {
        const struct jsym_entry *stated = &a->entries.of[i];
        if (a->verdicts[stated->block].region == JSYM_NONE)
            jsym_try_region(s, ENTERED, JSYM_NONE, stated->block, &stated->state);
    }
    jsym_entry_state(a->machine, &entry);
    for (uint32_t block = 0; block < a->graph.block_count; block++)
        if (a->graph.blocks[block].is_called && a->verdicts[block].region == JSYM_NONE)
            jsym_try_region(s, ENTERED, JSYM_NONE, block, &entry);
    jsym_try_leads(s);
    jsym_try_unseen(s);
    jsym_survey_layouts(s);
    jsym_judge(s);
    jsym_settle_saves(s);
}

bool jsym_find_paths(struct jsym_analysis *a)
{
    struct search s = {.a = a,
                       .latest_jump = JSYM_NONE,
                       .regions = calloc(a->graph.block_count, sizeof *s.regions)};

    if (!s.regions)
        return false;
    search(&s);
    bool failed = s.failed || s.rejections.failed || s.joined.failed;
    for (enum way way = 0; way < WAYS; way++) {
        failed |= s.leads[way].failed;
        jsym_buffer_free(&s.leads[way]);
    }
    jsym_buffer_free(&s.rejections);
    jsym_buffer_free(&s.joined);
    free(s.regions);
    return !failed;
}
