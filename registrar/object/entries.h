/* From compilation units to builders: lines, inlined calls, and where functions are declared. */
#ifndef JSYM_ENTRIES_H
#define JSYM_ENTRIES_H

#include "registrar/object/libdwarf_glue.h"

/* Sets `*has_more` if the units have more than lines. Damage sets `dwarf->failed`. */
jitsym_status jsym_read_units(struct jsym_dwarf *dwarf, const struct jsym_elf_functions *functions,
                              bool is_lines_only, bool *has_more);

#endif
