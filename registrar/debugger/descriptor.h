/* GDB's JIT interface: a list of symfiles, and a hook on which the debugger keeps a breakpoint.
 *
 * Another JIT in the process may share the list, so it can hold entries that are not ours. */
#ifndef JSYM_DESCRIPTOR_H
#define JSYM_DESCRIPTOR_H

#include "format/jit_entry.h"

#include <stdbool.h>

const void *jsym_descriptor_address(void);

/* The hook's first instruction. */
const uint8_t *jsym_descriptor_hook(void);

/* Puts the entry on the list, behind `after` or else first of ours. `tell` calls the hook. */
void jsym_descriptor_link(struct jsym_entry *entry, struct jsym_entry *after, bool tell);

void jsym_descriptor_unlink(struct jsym_entry *entry, bool tell);

/* Unlinks the entry and calls the hook, with the entry pointing to `symfile` by then. */
void jsym_descriptor_unlink_as(struct jsym_entry *entry, const void *symfile);

/* Takes off the list all that lies in the library's own data, which may be about to be unmapped. */
void jsym_descriptor_leave(void);

#endif
