/* Finds the scratch registers that outlive a call. Private callees often leave some alone, and the
 * code shows it by taking its stack pointer back from one afterwards. This is liveness, in which
 * only such a use counts. */
#include "registrar/infer/liveness.h"

#include <stdlib.h>

static uint64_t note_survivors(const struct jsym_machine *machine, struct jsym_instruction *is,
                               uint64_t live)
{
    live &= ~is->clobbers;
    if (is->flow == JSYM_CALLS)
        is->survivors |= (uint32_t)live;
    for (unsigned i = is->effect_count; i--;) {
        const struct jsym_effect *effect = &is->effects[i];
        if (jsym_restores_stack(machine, effect))
            live |= JSYM_BIT(effect->base);
        else if (jsym_writes_register(effect) &&
                 (effect->kind != JSYM_COPY || effect->base != effect->reg))
            live &= ~JSYM_BIT(effect->reg);
    }
    return live;
}

bool jsym_find_survivors(struct jsym_analysis *a)
{
    if (!a->graph.restores_stack)
        return true;
    uint64_t *live = jsym_find_live(a, note_survivors);
    bool done = live;
    free(live);
    return done;
}
