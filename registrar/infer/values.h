/* What a state knows of a register's value: a kind and a number, in one word. */
#ifndef JSYM_INFER_VALUES_H
#define JSYM_INFER_VALUES_H

#include "registrar/infer/state.h"

enum kind {
    UNKNOWN,
    CALLERS, /* what the numbered register held at entry */
    STACK,   /* the CFA plus the number */
    NUMBER,
    KINDS
};

enum { WORD = 8, LARGEST = (1 << 29) - 1 };

static inline int32_t make(enum kind kind, int64_t number)
{
    return number >= -LARGEST && number <= LARGEST ? (int32_t)(number * KINDS + kind) : UNKNOWN;
}

static inline enum kind kind_of(int32_t value)
{
    return (enum kind)(value & (KINDS - 1));
}

static inline int32_t number_of(int32_t value)
{
    return value >> 2;
}

static inline int32_t plus(int32_t value, int64_t amount)
{
    if (kind_of(value) == STACK || kind_of(value) == NUMBER)
        return make(kind_of(value), number_of(value) + amount);
    return amount ? UNKNOWN : value;
}

static inline bool is_unchanged(const struct jsym_state *state, unsigned reg)
{
    return state->of[reg].value == make(CALLERS, reg);
}

/* The frame pointer points at its own saved value, so it is not just some local's address. */
static inline bool has_frame_pointer(const struct jsym_machine *machine,
                                     const struct jsym_state *state)
{
    int32_t slot = state->of[machine->frame_pointer].slot;
    return slot != JSYM_NO_SLOT && state->of[machine->frame_pointer].value == make(STACK, slot);
}

#endif
