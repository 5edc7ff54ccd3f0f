/* One registration for each function, for libgcc 13 and later. They search a registration without a
 * lock, so one that holds a live function can never be replaced. Needs the library's lock. */
#ifndef JSYM_UNWIND_TREE_H
#define JSYM_UNWIND_TREE_H

#include "registrar/unwind/entry.h"
#include "registrar/unwind/libgcc.h"

struct jsym_registration {
    struct jsym_libgcc_object object;
    struct jsym_tail *tails;
};

/* Returns false if memory has run out, and libgcc finds only a part of the function. */
bool jsym_unwind_tree_add(const struct jsym_libgcc *libgcc, struct jsym_registration *registration,
                          const struct jsym_unwind_entry *entry);
void jsym_unwind_tree_remove(const struct jsym_libgcc *libgcc,
                             struct jsym_registration *registration,
                             const struct jsym_unwind_entry *entry);

#endif
