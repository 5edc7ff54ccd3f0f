#include "registrar/infer/traffic.h"

enum { WORD = 8 };

/* Those of `registers` whose slots a load or store touches. */
static uint64_t slots_touched(const struct jsym_analysis *a, uint64_t registers, int32_t slot,
                              unsigned size)
{
    uint64_t touched = 0;

    while (registers && slot != JSYM_NO_SLOT) {
        unsigned reg = jsym_take_register(&registers);
        if (slot < a->slots[reg] + WORD && a->slots[reg] < slot + (int32_t)size)
            touched |= JSYM_BIT(reg);
    }
    return touched;
}

static void note_use(struct jsym_traffic *t, uint64_t read, uint64_t written)
{
    t->used_first |= (read | written) & ~t->moved;
    t->written |= written;
    t->restored_last &= ~written;
}

static void note_traffic(const struct jsym_analysis *a, const struct jsym_state *state,
                         const struct jsym_effect *effect, uint64_t registers,
                         struct jsym_traffic *t)
{
    bool stores = effect->kind == JSYM_STORE;
    int32_t slot = stores || effect->kind == JSYM_LOAD ? jsym_slot_of(state, effect) : JSYM_NO_SLOT;
    uint64_t reg = jsym_set_of(effect->reg) & registers;
    uint64_t own = reg && slot == a->slots[effect->reg] ? reg : 0;

    note_use(t, (jsym_set_of(effect->base) | jsym_set_of(effect->other) | (reg & ~own)) & registers,
             stores ? 0 : reg & ~own);
    if (stores) {
        uint64_t overwritten = slots_touched(a, registers, slot, effect->size);
        t->saved_first |= own & ~t->moved & ~t->written;
        t->saved_last = (t->saved_last & ~overwritten) | own;
        t->restored_last &= ~own;
        t->moved |= overwritten;
    } else {
        t->restored_first |= own & ~t->moved;
        t->restored_last |= own;
        t->saved_last &= ~own;
        t->moved |= own;
    }
}

struct jsym_traffic jsym_traffic_of(const struct jsym_analysis *a, uint32_t number,
                                    uint64_t registers)
{
    const struct jsym_block *block = &a->graph.blocks[number];
    const struct jsym_instruction *is = &a->graph.instructions[block->first];
    enum jsym_flow flow = jsym_last_of(&a->graph, block)->flow;
    struct jsym_traffic traffic = {0};
    struct jsym_state state;

    jsym_copy_state(a->machine, &state, jsym_state_of(a, number));
    for (uint32_t left = block->count; left--; is++) {
        for (unsigned i = 0; i < is->effect_count; i++)
            note_traffic(a, &state, &is->effects[i], registers, &traffic);
        note_use(&traffic, 0, is->clobbers & registers);
        jsym_execute(a->machine, &state, is);
    }
    traffic.unsaved = jsym_unsaved(a->machine, &state);
    traffic.leaves = (flow == JSYM_RETURNS || (flow == JSYM_JUMPS && block->target == JSYM_NONE)) &&
                     jsym_depth(a->machine, &state) == a->machine->pushed_by_call;
    return traffic;
}
