/* The registry as a sorted array, and the calls that change it as data. */
#ifndef UNIT_MODEL_H
#define UNIT_MODEL_H

#include "testsuite/unit/support/description.h"

struct model {
    struct function *functions; /* by rising address */
    size_t count;
};

struct change {
    enum { CHANGE_ADD, CHANGE_REMOVE, CHANGE_REMOVE_RANGE, CHANGE_MOVE } kind;
    struct function function; /* as it is to be, if it is added or moved */
    uintptr_t from;
    size_t range_size;
};

/* The functions at [first, end). */
struct stretch {
    size_t first;
    size_t end;
};

struct stretch model_overlaps(const struct model *model, uintptr_t start, size_t size);

/* The function that holds the address, or NULL. */
const struct function *model_find(const struct model *model, uintptr_t address);

/* What the change would free. For a move, the function itself may be among them. */
struct stretch model_overlapped(const struct model *model, const struct change *change);

void model_apply(struct model *model, const struct change *change);
void model_free(struct model *model);

/* Makes the call into the library. */
jitsym_status perform_change(const struct change *change);

#endif
