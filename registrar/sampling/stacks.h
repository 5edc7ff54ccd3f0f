/* The stack of each sample. The signal handler names generated and interpreted frames at once, and
 * notes the file of each native one, so nothing that is freed or unloaded later can change them.
 *
 * All of it is built from the pairs of words in jsym_stacks, where an equal pair is stored once. A
 * pair refers to earlier ones by number, and 0 is none:
 *
 *     text     eight bytes                   the text that follows
 *     path     directory (text)              file (text)
 *     object   path (text), fingerprint      bias
 *     frame    name (text), path             the frame inlined into it, line
 *     native   address                       JSYM_NATIVE_FRAME, object
 *     stack    the callers' stack, frame     the address in generated code, for the innermost
 *
 * Only stacks have a count, in nanoseconds. */
#ifndef JSYM_STACKS_H
#define JSYM_STACKS_H

#include "registrar/sampling/recorder.h"

#define JSYM_NATIVE_FRAME UINT32_MAX

extern const struct jsym_stack_calls jsym_stack_calls;

/* Two of those calls. */
void jsym_profile_add_stacks(struct jsym_profile *profile);
void jsym_profile_name_stacks(struct jsym_profile *profile);

#endif
