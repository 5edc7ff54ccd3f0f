/* Finds the scratch registers that outlive a call. Private callees often leave some alone, and the
 * code shows it by taking its stack pointer back from one afterwards. This is liveness, in which
 * only such a use counts. A stack probe likewise leaves the frame's size alone. */
#include "registrar/infer/liveness.h"

#include <stdlib.h>

enum { SMALLEST_PAGE = 4096 };

/* A callee's result may be a new stack. So a register for results counts only if saved registers
 * are loaded through it too, which shows that the frame is there. Until then its bit is this much
 * higher. */
enum { PENDING = 32 };

static uint64_t note_survivors(const struct jsym_machine *machine, struct jsym_instruction *is,
                               uint64_t live)
{
    live &= ~(is->clobbers | is->clobbers << PENDING);
    if (is->flow == JSYM_CALLS) {
        live = (uint32_t)live;
        is->survivors |= (uint32_t)live;
    }
    for (unsigned i = is->effect_count; i--;) {
        const struct jsym_effect *effect = &is->effects[i];
        uint64_t reg = jsym_set_of(effect->reg), base = jsym_set_of(effect->base);

        if (jsym_restores_stack(machine, effect))
            live |= base & machine->results ? base << PENDING : base;
        else if (jsym_writes_register(effect) && (effect->kind != JSYM_COPY || base != reg))
            live &= ~(reg | reg << PENDING);
        if (effect->kind == JSYM_LOAD && reg & machine->preserved)
            live |= base & live >> PENDING;
    }
    return live;
}

/* As in `mov eax, size; call probe; sub rsp, rax`. An ordinary callee takes no such argument. */
static void note_probe(const struct jsym_analysis *a, const struct jsym_block *block)
{
    struct jsym_instruction *call = &a->graph.instructions[block->first + block->count - 1];

    if (call->flow != JSYM_CALLS || block->count < 2 || block->next == JSYM_NONE)
        return;
    const struct jsym_instruction *after =
        &a->graph.instructions[a->graph.blocks[block->next].first];
    const struct jsym_effect *size = call[-1].effects, *allocation = after->effects;
    if (call[-1].effect_count == 1 && size->kind == JSYM_CONSTANT && size->value >= SMALLEST_PAGE &&
        !(a->machine->arguments & JSYM_BIT(size->reg)) && after->effect_count == 1 &&
        allocation->kind == JSYM_DIFFERENCE && allocation->reg == a->machine->stack_pointer &&
        allocation->other == size->reg)
        call->survivors |= (uint32_t)(JSYM_BIT(size->reg) & ~a->machine->preserved);
}

bool jsym_find_survivors(struct jsym_analysis *a)
{
    for (uint32_t number = 0; number < a->graph.block_count; number++)
        note_probe(a, &a->graph.blocks[number]);
    if (!a->graph.restores_stack)
        return true;
    uint64_t *live = jsym_find_live(a, note_survivors);
    bool done = live;
    free(live);
    return done;
}
