/* A few disjoint tables of FDEs, for libgcc 12 and older. Needs the library's lock. */
#ifndef JSYM_UNWIND_TABLES_H
#define JSYM_UNWIND_TABLES_H

#include "registrar/unwind/entry.h"
#include "registrar/unwind/libgcc.h"

struct jsym_unwind_tables;

/* Stores NULL if this libgcc is not one that needs them. Returns false if memory has run out. */
bool jsym_unwind_tables_open(const struct jsym_libgcc *libgcc, struct jsym_unwind_tables **tables);

/* Every entry must have been removed. */
void jsym_unwind_tables_close(struct jsym_unwind_tables *tables);

/* A change is a reserve, the removal of whatever the entry overlaps, an insert and a settle. Any
 * step but the last may be left out. Only the first can fail. */
bool jsym_unwind_tables_reserve(struct jsym_unwind_tables *tables,
                                const struct jsym_unwind_entry *entry);
void jsym_unwind_tables_remove(struct jsym_unwind_tables *tables,
                               const struct jsym_unwind_entry *entry);
void jsym_unwind_tables_insert(struct jsym_unwind_tables *tables,
                               const struct jsym_unwind_entry *entry);
void jsym_unwind_tables_settle(struct jsym_unwind_tables *tables);

/* In place of a reserve, for a function that the JIT registers. A table that spanned it would lose
 * the functions above. */
bool jsym_unwind_tables_leave_gap(struct jsym_unwind_tables *tables, uintptr_t start);

#endif
