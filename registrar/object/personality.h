/* From an FDE's augmentation to a builder's personality routine and LSDA. */
#ifndef JSYM_PERSONALITY_H
#define JSYM_PERSONALITY_H

#include "registrar/object/libdwarf_glue.h"

/* Set `elf`, and zero the rest. That remembers the latest answers, which the next FDE shares. */
struct jsym_personalities {
    const struct jsym_elf *elf;
    size_t section;
    uint64_t routine_field;
    uint64_t routine;
};

/* Unwinders would pass over the function's handlers without these two. So if the loader has not
 * told where they are, the function is kept out of the "unwind" output. */
void jsym_pass_personality(struct jsym_personalities *state, const struct jsym_frame_entry *entry,
                           jitsym_builder *b);

#endif
