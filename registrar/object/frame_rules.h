/* From DWARF call frame instructions to a builder's rules. */
#ifndef JSYM_FRAME_RULES_H
#define JSYM_FRAME_RULES_H

#include "registrar/object/libdwarf_glue.h"

enum jsym_translation { JSYM_TRANSLATED, JSYM_INEXPRESSIBLE, JSYM_DAMAGED };

/* `entry` starts where the function does, and covers at least `size` bytes. `b` gets all of their
 * rules or none, and may be NULL. */
enum jsym_translation jsym_translate_frame(const struct jsym_arch *arch,
                                           const struct jsym_frame_entry *entry, jitsym_builder *b,
                                           uint64_t size);

#endif
