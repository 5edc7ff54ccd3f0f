/* From compilation units to builders: lines, and where functions are declared. */
#ifndef JSYM_UNITS_H
#define JSYM_UNITS_H

#include "registrar/object/libdwarf_glue.h"

/* Returns whether the units have more than that. Damage sets `dwarf->failed`. */
bool jsym_read_units(struct jsym_dwarf *dwarf, const struct jsym_elf_functions *functions);

#endif
