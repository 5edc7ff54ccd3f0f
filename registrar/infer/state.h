/* What is known of the registers and the frame at one instruction, and the rules that follow. */
#ifndef JSYM_INFER_STATE_H
#define JSYM_INFER_STATE_H

#include "registrar/infer/machine.h"
#include "registrar/infer/spills.h"

#include <string.h>

#define JSYM_NO_SLOT INT32_MIN
#define JSYM_NO_DEPTH INT32_MIN

/* Only the machine's own registers are valid, and only they are stored for each block. */
struct jsym_state {
    uint64_t reloaded; /* registers whose slots have been read back or popped, and may be reused */
    struct jsym_spills spills;
    struct {
        int32_t value; /* a kind and a number: see state.c. 0 is "unknown". */
        int32_t slot;  /* where the caller's value is in memory, from the CFA */
    } of[JSYM_TRACKED_REGISTERS];
};

enum jsym_home_kind { JSYM_UNCHANGED, JSYM_IN_SLOT, JSYM_IN_REGISTER, JSYM_LOST };

/* Where the caller's value of a register is. */
struct jsym_home {
    int32_t kind;
    int32_t where; /* from the CFA, or a register, or 0 */
};

/* reg + distance, or the word there plus the addend. */
struct jsym_cfa {
    unsigned reg; /* JSYM_NO_REGISTER if the CFA is unknown */
    int32_t distance;
    uint32_t addend;
    bool is_loaded;
};

/* The rules at one instruction. Only the homes of preserved registers are valid. */
struct jsym_row {
    struct jsym_cfa cfa;
    struct jsym_home homes[JSYM_TRACKED_REGISTERS];
};

static inline size_t jsym_state_size(const struct jsym_machine *machine)
{
    return offsetof(struct jsym_state, of) +
           machine->register_count * sizeof((struct jsym_state *)0)->of[0];
}

static inline void jsym_copy_state(const struct jsym_machine *machine, struct jsym_state *to,
                                   const struct jsym_state *from)
{
    memcpy(to, from, jsym_state_size(machine));
}

static inline bool jsym_same_home(struct jsym_home a, struct jsym_home b)
{
    return a.kind == b.kind && a.where == b.where;
}

static inline bool jsym_same_cfa(struct jsym_cfa a, struct jsym_cfa b)
{
    return a.reg == b.reg && a.distance == b.distance && a.addend == b.addend &&
           a.is_loaded == b.is_loaded;
}

void jsym_entry_state(const struct jsym_machine *machine, struct jsym_state *state);
void jsym_blank_state(const struct jsym_machine *machine, struct jsym_state *state);

/* How far the stack pointer is below the CFA, or JSYM_NO_DEPTH. */
int32_t jsym_depth(const struct jsym_machine *machine, const struct jsym_state *state);

/* From the state before the instruction to that after it; after a call, that is once it returns. */
void jsym_execute(const struct jsym_machine *machine, struct jsym_state *state,
                  const struct jsym_instruction *instruction);

/* Where a load or store goes, from the CFA, or JSYM_NO_SLOT. */
int32_t jsym_slot_of(const struct jsym_state *state, const struct jsym_effect *access);

/* Takes in that a comparison found its two registers equal. */
void jsym_assume_equal(const struct jsym_machine *machine, struct jsym_state *state,
                       const struct jsym_effect *comparison);

/* Keeps in `state` what holds in `other` too. Returns whether that changed it. */
bool jsym_meet(const struct jsym_machine *machine, struct jsym_state *state,
               const struct jsym_state *other);

/* Forgets all but the frame's layout. */
void jsym_keep_layout(const struct jsym_machine *machine, struct jsym_state *state);

/* How two states that reach one instruction fit together. */
enum jsym_fit {
    JSYM_FITS,
    JSYM_FITS_UNMEASURED,       /* a depth is unknown, and there is no frame pointer to go by */
    JSYM_FITS_BY_FRAME_POINTER, /* although the depths are known to differ */
    JSYM_SAVES_DIFFER,          /* a register that both can recover has no home in common */
    JSYM_DEPTHS_DIFFER
};

enum jsym_fit jsym_fit(const struct jsym_machine *machine, const struct jsym_state *a,
                       const struct jsym_state *b);

/* The same, but a register may be saved in only one of them. */
enum jsym_fit jsym_fit_of_frames(const struct jsym_machine *machine, const struct jsym_state *a,
                                 const struct jsym_state *b);

/* How a state fits a return, or a tail call. */
enum jsym_fit jsym_fit_for_leaving(const struct jsym_machine *machine,
                                   const struct jsym_state *state);

/* If `last` returns to the caller from this state: the preserved registers and the stack pointer,
 * as far as they are not as the caller had them. */
uint64_t jsym_spoiled(const struct jsym_machine *machine, const struct jsym_state *state,
                      const struct jsym_instruction *last);

/* The preserved registers that are in slots, and have not been restored. */
uint64_t jsym_saved(const struct jsym_machine *machine, const struct jsym_state *state);

/* Sets of preserved registers. */
struct jsym_saves {
    uint64_t in_place, saved, lost;
};

/* Overrules the state for those registers. `slots` has one for each register. */
void jsym_assume_saves(const struct jsym_machine *machine, struct jsym_state *state,
                       struct jsym_saves saves, const int32_t *slots);

/* The preserved registers that are neither unchanged nor saved. */
uint64_t jsym_unsaved(const struct jsym_machine *machine, const struct jsym_state *state);

/* The preserved registers that still have their callers' values. */
uint64_t jsym_unchanged(const struct jsym_machine *machine, const struct jsym_state *state);

struct jsym_cfa jsym_cfa_of(const struct jsym_machine *machine, const struct jsym_state *state);
void jsym_entry_row(const struct jsym_machine *machine, struct jsym_row *row);

/* All that the rules say, and no more. */
void jsym_state_of_row(const struct jsym_machine *machine, const struct jsym_row *row,
                       struct jsym_state *state);

void jsym_row_of(const struct jsym_machine *machine, const struct jsym_state *state,
                 struct jsym_row *row);

/* The first register for which `row` is not known to recover the caller's value although the state
 * can, or JSYM_NO_REGISTER. The stack pointer stands for the CFA. */
unsigned jsym_first_fault(const struct jsym_machine *machine, const struct jsym_state *state,
                          const struct jsym_row *row);

#endif
