/* From a unit's line program to the builders' lines. */
#ifndef JSYM_OBJECT_LINES_H
#define JSYM_OBJECT_LINES_H

#include "registrar/object/unit.h"

/* Also reads the unit's files, which need jsym_free_unit_files. */
void jsym_read_unit_lines(struct jsym_unit *unit);
void jsym_free_unit_files(struct jsym_unit *unit);

#endif
