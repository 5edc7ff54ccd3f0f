/* An image of one function is used again for another, and copying many types would then cost more
 * than all the rest. So they start at a fixed offset, after an inert entry, and stay in place. */
#ifndef JSYM_DWARF_CACHED_TYPES_H
#define JSYM_DWARF_CACHED_TYPES_H

#include "registrar/symfile/dwarf_unit.h"
#include "registrar/symfile/image.h"

/* Decides which types a single function's image starts with, and sets their place aside. */
void jsym_measure_cached_types(struct jsym_type_table *table, const struct jsym_unit *unit,
                               const jitsym_function *function, struct jsym_extent *extent);

void jsym_write_cached_types(struct jsym_image *image, const jitsym_function *function);

#endif
