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

#include "registrar/sampling/profile.h"

#include <jitsym.h>

#define JSYM_NATIVE_FRAME UINT32_MAX

/* Stacks are recorded until the last holder lets go. A hold that fails needs no release. These
 * three need the library's lock. */
jitsym_status jsym_stacks_hold(void);
void jsym_stacks_release(void);
void jsym_profile_add_stacks(struct jsym_profile *profile);

/* These two are async-signal-safe. */
void jsym_record_stack(const void *context, uint64_t nanoseconds);
void jsym_stacks_after_fork(void);

/* Names the native places of the stacks. Call it without the library's lock. */
void jsym_profile_name_stacks(struct jsym_profile *profile);

#endif
