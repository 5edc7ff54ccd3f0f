/* The code that an entry covers. */
#ifndef JSYM_RANGES_H
#define JSYM_RANGES_H

#include "registrar/object/unit.h"

typedef void jsym_range_visitor(void *context, uint64_t start, uint64_t end);

/* Visits the ranges that are not empty, as link addresses and in the entry's own order. */
void jsym_entry_ranges(const struct jsym_unit *unit, Dwarf_Die die, jsym_range_visitor *visit,
                       void *context);

#endif
