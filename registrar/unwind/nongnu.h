/* The nongnu libunwind, libunwind.so.8. Needs the library's lock, except to be loaded. */
#ifndef JSYM_UNWIND_NONGNU_H
#define JSYM_UNWIND_NONGNU_H

#include "registrar/unwind/entry.h"

struct jsym_dyn_info;

/* Looks for it in the process, and never brings it in. */
void jsym_load_nongnu(void);

bool jsym_has_nongnu(void);

/* Gets the memory for one addition. Returns false if that has run out. */
bool jsym_nongnu_reserve(void);

struct jsym_dyn_info *jsym_nongnu_add(const struct jsym_unwind_entry *entry);
void jsym_nongnu_remove(struct jsym_dyn_info *info);

#endif
