/* One FDE for each run of code pages, for LLVM's libunwind on x86-64. Needs the library's lock. */
#ifndef JSYM_UNWIND_PAGES_H
#define JSYM_UNWIND_PAGES_H

#include "registrar/core/function.h"

/* LLVM's libunwind. */
struct jsym_libunwind {
    void (*add)(uintptr_t fde);
    void (*remove)(uintptr_t fde);
};

/* The function must have rules. Returns false, with nothing changed, if it needs an FDE of its own:
 * for its size, its place or its kind of rules, or because memory has run out. */
bool jsym_unwind_pages_add(const struct jsym_libunwind *libunwind, const jitsym_function *function);

/* Returns false if this code was not added. */
bool jsym_unwind_pages_remove(const struct jsym_libunwind *libunwind, uintptr_t start,
                              uintptr_t end);

/* For code that has just been given an FDE of its own: keeps the runs from hiding it. */
void jsym_unwind_pages_give_way(const struct jsym_libunwind *libunwind, uintptr_t start,
                                uintptr_t end);

#endif
