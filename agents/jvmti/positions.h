/* The lines and inlined calls of a compiled method. */
#ifndef JSYM_JVMTI_POSITIONS_H
#define JSYM_JVMTI_POSITIONS_H

#include "agents/jvmti/methods.h"

#include <jitsym.h>

/* `compile_info` is that of the load event, and may be NULL. */
void describe_positions(jitsym_builder *b, struct methods *methods, const struct method *compiled,
                        const void *code, uint32_t size, const void *compile_info);

#endif
