/* An ELF file in memory, opened with libdwarf. */
#ifndef UNIT_DWARF_OBJECT_H
#define UNIT_DWARF_OBJECT_H

#include "testsuite/unit/support/libdwarf_versions.h"

#include <stdint.h>

/* Only one can be open. Calls that pass no Dwarf_Error fail the test on an error. */
Dwarf_Debug open_dwarf(const uint8_t *symfile);
void close_dwarf(Dwarf_Debug dwarf);

#endif
