/* A copy of each function, for readers without a lock. The registry's own records move. */
#ifndef JSYM_COPIES_H
#define JSYM_COPIES_H

#include "registrar/core/function.h"
#include "registrar/core/shared.h"
#include "registrar/lookup/readers.h"

/* It never changes, and holds a reference to each shared item that it points to. */
struct jsym_copy {
    struct jsym_garbage garbage;
    jitsym_function function;
    const struct jsym_shared *shape;   /* NULL: no rules */
    const struct jsym_shared *files[]; /* by number; then the record, and any checkpoints */
};

/* The copies are kept until the last holder lets go. These two need the library's lock. A hold that
 * fails needs no release. */
jitsym_status jsym_lookup_hold(void);
void jsym_lookup_release(void);

/* These two are async-signal-safe. The second spares most native code the cost of a reading. */
bool jsym_lookup_is_on(void);
bool jsym_is_outside_all_copies(uintptr_t pc);

/* Async-signal-safe. Call it within a reading. */
jitsym_status jsym_find_copy(uintptr_t pc, const struct jsym_copy **copy);

#endif
