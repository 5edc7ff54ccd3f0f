#include "registrar/infer/signs.h"

#include "registrar/infer/liveness.h"

#include <stdlib.h>

static uint64_t exception_register(const struct jsym_machine *machine)
{
    return machine->results & -machine->results;
}

static const struct jsym_instruction *first_past_marker(const struct jsym_analysis *a,
                                                        const struct jsym_block *block)
{
    const struct jsym_instruction *first = &a->graph.instructions[block->first];

    return first + (first->is_marker && block->count > 1);
}

bool jsym_starts_as_pad(const struct jsym_analysis *a, const struct jsym_block *block)
{
    const struct jsym_instruction *first = first_past_marker(a, block);
    uint64_t exception_only = a->machine->results & ~a->machine->arguments;

    if (first->effect_count == 1 && first->effects[0].kind == JSYM_STORE)
        return first->effects[0].reg != JSYM_NO_REGISTER &&
               exception_only & JSYM_BIT(first->effects[0].reg);
    return first->effect_count == 1 && first->effects[0].kind == JSYM_COPY &&
           (a->machine->preserved & JSYM_BIT(first->effects[0].reg) ||
            exception_only & JSYM_BIT(first->effects[0].base));
}

bool jsym_keeps_result(const struct jsym_analysis *a, const struct jsym_block *block)
{
    const struct jsym_effect *first = first_past_marker(a, block)->effects;

    return jsym_starts_as_pad(a, block) &&
           a->machine->results & JSYM_BIT(first->kind == JSYM_STORE ? first->reg : first->base);
}

bool jsym_needs_frame(const struct jsym_analysis *a, uint32_t start, const struct jsym_block *block,
                      const struct jsym_state *at_end)
{
    const struct jsym_instruction *is = &a->graph.instructions[block->first];
    int32_t depth = jsym_depth(a->machine, at_end);
    uint64_t written = 0;

    if (depth == JSYM_NO_DEPTH || depth != jsym_depth(a->machine, jsym_state_of(a, start)))
        return false;
    for (uint32_t left = block->count; left--; is++)
        written |= jsym_written_by(is);
    return !(written & JSYM_BIT(a->machine->stack_pointer)) &&
           (written & a->machine->preserved || jsym_last_of(&a->graph, block)->flow == JSYM_CALLS);
}

/* Liveness, where only a use counts that may pass an exception on. */
static uint64_t note_exception(const struct jsym_machine *machine, struct jsym_instruction *is,
                               uint64_t live)
{
    if (is->flow == JSYM_CALLS)
        return (live & machine->preserved) | JSYM_BIT(machine->first_argument);
    if (is->flow == JSYM_JUMPS_INDIRECTLY || (is->flow == JSYM_JUMPS && is->target == JSYM_OUTSIDE))
        return machine->general;
    live &= ~is->clobbers;
    for (unsigned i = is->effect_count; i--;) {
        const struct jsym_effect *effect = &is->effects[i];
        uint64_t reg = jsym_set_of(effect->reg);

        if (effect->kind == JSYM_STORE)
            live |= effect->base == machine->stack_pointer || effect->base == machine->frame_pointer
                        ? reg
                        : 0;
        else if (live & reg)
            live = (live & ~reg) |
                   (effect->kind == JSYM_COPY && !effect->value ? jsym_set_of(effect->base) : 0);
    }
    return live;
}

bool *jsym_find_possible_pads(const struct jsym_analysis *a)
{
    uint64_t *live = jsym_find_live(a, note_exception);
    bool *may_be_pad = live ? calloc(a->graph.block_count, sizeof *may_be_pad) : NULL;

    for (uint32_t block = 0; may_be_pad && block < a->graph.block_count; block++)
        may_be_pad[block] = live[block] & exception_register(a->machine);
    free(live);
    return may_be_pad;
}

/* The effect on the stack pointer, or NULL. */
static const struct jsym_effect *stack_effect(const struct jsym_analysis *a,
                                              const struct jsym_instruction *is)
{
    for (unsigned i = 0; i < is->effect_count; i++)
        if (is->effects[i].kind != JSYM_STORE && is->effects[i].reg == a->machine->stack_pointer)
            return &is->effects[i];
    return NULL;
}

/* The block's last change of the stack pointer, if that is a push, or else NULL. */
static const struct jsym_instruction *final_push(const struct jsym_analysis *a,
                                                 const struct jsym_block *block)
{
    const struct jsym_instruction *first = &a->graph.instructions[block->first];
    const struct jsym_instruction *is = jsym_last_of(&a->graph, block);

    while (is > first && !stack_effect(a, is))
        is--;
    /* A push from memory loads first. */
    const struct jsym_effect *store = &is->effects[is->effects[0].kind == JSYM_LOAD];
    return a->machine->pushed_by_call && stack_effect(a, is) && store->kind == JSYM_STORE ? is
                                                                                          : NULL;
}

bool jsym_pushes_label(const struct jsym_analysis *a, const struct jsym_block *block)
{
    const struct jsym_instruction *is = final_push(a, block);
    uint64_t pushed = is ? jsym_set_of(is->effects[0].reg) : 0;

    while (pushed && is > &a->graph.instructions[block->first])
        if (jsym_written_by(--is) & pushed)
            return is->effect_count && is->effects[0].kind == JSYM_ADDRESS;
    return false;
}

bool jsym_pushes_arguments(const struct jsym_analysis *a, const struct jsym_block *block)
{
    if (!final_push(a, block) || block->next == JSYM_NONE)
        return false;
    const struct jsym_block *next = &a->graph.blocks[block->next];
    for (const struct jsym_instruction *is = &a->graph.instructions[next->first];
         is <= jsym_last_of(&a->graph, next); is++)
        if (stack_effect(a, is))
            return is->effect_count == 1 && is->effects[0].kind == JSYM_COPY &&
                   is->effects[0].value > 0;
    return false;
}

bool jsym_adds_arguments(const struct jsym_analysis *a, const struct jsym_layout *layout,
                         uint32_t block)
{
    const struct jsym_layout *given = &a->layouts[a->verdicts[block].starts_with];
    struct jsym_state popped = layout->state;
    unsigned top = a->machine->stack_pointer;

    popped.of[top] = given->state.of[top];
    return layout->has_arguments && !given->has_arguments &&
           jsym_depth(a->machine, &layout->state) > jsym_depth(a->machine, &given->state) &&
           jsym_fit(a->machine, &popped, &given->state) == JSYM_FITS;
}
