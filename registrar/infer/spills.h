/* Stack addresses that the code keeps in memory. After it has realigned or switched the stack, one
 * of them may be the only way back to the CFA. */
#ifndef JSYM_INFER_SPILLS_H
#define JSYM_INFER_SPILLS_H

#include <stdbool.h>
#include <stdint.h>

enum { JSYM_MAX_SPILLS = 3 };

/* The word at `base` + `distance` is the CFA plus `from_cfa`. */
struct jsym_spill {
    uint8_t base;
    bool is_pending; /* it counts only once `base` has become the stack pointer */
    int32_t distance, from_cfa;
};

struct jsym_spills {
    uint32_t count;
    struct jsym_spill of[JSYM_MAX_SPILLS]; /* the oldest first */
};

/* If there is no room, it displaces a pending one or is left out. */
void jsym_add_spill(struct jsym_spills *spills, struct jsym_spill spill);

/* Ignores pending ones. */
const struct jsym_spill *jsym_find_spill(const struct jsym_spills *spills, unsigned base,
                                         int64_t distance);

/* Forgets those that have a byte in [base + from, base + to). */
void jsym_overwrite_spills(struct jsym_spills *spills, unsigned base, int64_t from, int64_t to);

/* Takes in that `amount` was added to `base`. */
void jsym_rebase_spills(struct jsym_spills *spills, unsigned base, int32_t amount);

/* Forgets those whose base is in a set of registers. */
void jsym_forget_spills(struct jsym_spills *spills, uint64_t bases);

/* Takes in, for the pending ones, that `to` = `from` + `amount`. */
void jsym_copy_pending_spills(struct jsym_spills *spills, unsigned to, unsigned from,
                              int32_t amount, bool is_stack);

void jsym_forget_pending_spills(struct jsym_spills *spills);

/* Keeps those that `other` has too. Returns whether any went. */
bool jsym_meet_spills(struct jsym_spills *spills, const struct jsym_spills *other);

#endif
