/* What the analysis knows of an architecture: its calling convention, and a summary of each
 * instruction in terms that are the same for all. */
#ifndef JSYM_INFER_MACHINE_H
#define JSYM_INFER_MACHINE_H

#include "format/arch.h"

#include <stdbool.h>
#include <stddef.h>

/* General registers go by their DWARF numbers, and the few others that matter follow them. */
enum { JSYM_TRACKED_REGISTERS = 40 };

#define JSYM_OUTSIDE UINT32_MAX
#define JSYM_BIT(reg) (UINT64_C(1) << (reg))

struct jsym_code {
    const uint8_t *bytes;
    uint32_t size;
    uint64_t address; /* where it runs */
};

enum jsym_effect_kind {
    JSYM_COPY,         /* reg = base + value */
    JSYM_CONSTANT,     /* reg = value */
    JSYM_SUM,          /* reg = base + (other << shift); with a size, `other` is that narrow */
    JSYM_DIFFERENCE,   /* reg = base - (other << shift) */
    JSYM_INSERT,       /* the 16 bits of reg at `shift` = value */
    JSYM_ADDRESS,      /* reg = the address of the function's byte number `value` */
    JSYM_LOAD,         /* reg = the word at base + value */
    JSYM_LOAD_ELEMENT, /* reg = an element of the array at base + value, or at that offset */
    JSYM_STORE,        /* `size` bytes at base + value = reg, or something else */
    JSYM_COMPARE,      /* base with other */
    JSYM_READ_DATA     /* `size` of the function's own bytes, from number `value` */
};

struct jsym_effect {
    uint8_t kind, reg, base, other, size, shift;
    bool is_signed;
    int32_t value;
};

/* The order matters: up to JSYM_BRANCHES the code surely goes on, and from JSYM_CALLS on it is not
 * known to go anywhere in the function. */
enum jsym_flow {
    JSYM_GOES_ON,
    JSYM_BRANCHES,
    JSYM_JUMPS,
    JSYM_JUMPS_INDIRECTLY,
    JSYM_CALLS,
    JSYM_PAUSES, /* a trap from which the program may or may not go on */
    JSYM_RETURNS,
    JSYM_STOPS,
    JSYM_UNDECODABLE
};

enum jsym_condition { JSYM_IF_OTHER, JSYM_IF_EQUAL, JSYM_IF_UNEQUAL };

struct jsym_instruction {
    uint64_t clobbers; /* registers that get unknown values, after the effects */
    uint32_t offset;
    uint32_t target;    /* of a direct branch, jump or call: an offset or JSYM_OUTSIDE */
    uint32_t survivors; /* of a call: scratch registers that the callee is seen to leave alone */
    uint8_t length, flow, condition;
    uint8_t through;     /* the register that holds the target of an indirect jump or a return */
    bool is_padding;     /* of a kind that assemblers align code with */
    bool is_marker;      /* it only says that an indirect jump may land here */
    bool pops_arguments; /* of a return */
    uint8_t effect_count;
    struct jsym_effect effects[3];
};

struct jsym_machine {
    uint8_t register_count, stack_pointer, frame_pointer, return_column;
    uint8_t first_vector, first_vector_column; /* tracked number, and DWARF number */
    uint8_t first_argument;
    uint8_t instruction_alignment;
    uint8_t red_zone;       /* the bytes below the stack pointer that a signal leaves alone */
    uint8_t pushed_by_call; /* bytes; if none, the return address comes in its column's register */
    uint64_t general;       /* one bit for each register, as in the next */
    uint64_t preserved;     /* what the caller gets back: callee-saved, and the return column */
    uint64_t arguments;     /* where a callee gets integers */
    uint64_t results;       /* where it returns them, and where a landing pad gets the exception */

    /* The disassembler. `open` returns NULL when memory has run out. */
    void *(*open)(void);
    void (*close)(void *decoder);
    /* `out` comes blank but for its offset. */
    void (*summarise)(void *decoder, const struct jsym_code *code, struct jsym_instruction *out);
    void (*print)(void *decoder, const struct jsym_code *code, uint32_t offset, char *text,
                  size_t size);
};

extern const struct jsym_machine jsym_infer_x86_64, jsym_infer_aarch64;

static inline unsigned jsym_column_of(const struct jsym_machine *machine, unsigned reg)
{
    return reg < machine->first_vector ? reg
                                       : reg - machine->first_vector + machine->first_vector_column;
}

/* JSYM_NO_REGISTER for one that is not tracked. */
static inline unsigned jsym_register_of(const struct jsym_machine *machine, unsigned column)
{
    unsigned vector = column - machine->first_vector_column;

    if (column < machine->first_vector)
        return column;
    return vector < (unsigned)(machine->register_count - machine->first_vector)
               ? machine->first_vector + vector
               : JSYM_NO_REGISTER;
}

static inline uint32_t jsym_offset_of(const struct jsym_code *code, uint64_t address)
{
    return address - code->address < code->size ? (uint32_t)(address - code->address)
                                                : JSYM_OUTSIDE;
}

/* Returns the effect, for the caller to complete. */
static inline struct jsym_effect *jsym_add_effect(struct jsym_instruction *instruction,
                                                  enum jsym_effect_kind kind, unsigned reg,
                                                  unsigned base, int64_t value)
{
    struct jsym_effect *effect = &instruction->effects[instruction->effect_count++];

    *effect = (struct jsym_effect){.kind = (uint8_t)kind,
                                   .reg = (uint8_t)reg,
                                   .base = (uint8_t)base,
                                   .other = JSYM_NO_REGISTER,
                                   /* Saturated, it is too large to be tracked. */
                                   .value = value == (int32_t)value ? (int32_t)value : INT32_MAX};
    return effect;
}

static inline uint64_t jsym_set_of(unsigned reg)
{
    return reg == JSYM_NO_REGISTER ? 0 : JSYM_BIT(reg);
}

static inline bool jsym_writes_register(const struct jsym_effect *effect)
{
    return effect->kind != JSYM_STORE && effect->reg != JSYM_NO_REGISTER;
}

static inline uint64_t jsym_written_by(const struct jsym_instruction *is)
{
    uint64_t written = is->clobbers;

    for (unsigned i = 0; i < is->effect_count; i++)
        if (jsym_writes_register(&is->effects[i]))
            written |= JSYM_BIT(is->effects[i].reg);
    return written;
}

/* Whether it sets the stack pointer from a scratch register. */
static inline bool jsym_restores_stack(const struct jsym_machine *machine,
                                       const struct jsym_effect *effect)
{
    return effect->kind == JSYM_COPY && effect->reg == machine->stack_pointer &&
           effect->base != effect->reg &&
           machine->general & ~machine->preserved & jsym_set_of(effect->base);
}

/* Takes the lowest register out of a set that is not empty. */
static inline unsigned jsym_take_register(uint64_t *set)
{
    unsigned reg = (unsigned)__builtin_ctzll(*set);

    *set &= *set - 1;
    return reg;
}

#endif
