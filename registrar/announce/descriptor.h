/* GDB's JIT interface: a list of symfiles, and a hook on which the debugger keeps a breakpoint.
 *
 * Another JIT in the process may share the list, so it can hold entries that are not ours. */
#ifndef JSYM_DESCRIPTOR_H
#define JSYM_DESCRIPTOR_H

#include "format/jit_entry.h"

#include <elf.h>
#include <stdbool.h>

const void *jsym_descriptor_address(void);

const uint8_t *jsym_descriptor_hook(void);

/* The script sets this during a call of the hook, to have it called again. */
extern volatile bool jsym_repeat_event;

enum jsym_debugger {
    JSYM_NO_DEBUGGER,
    /* One whose breakpoints the process cannot or must not see: behind QEMU's stub, or rr. */
    JSYM_OPAQUE_DEBUGGER,
    JSYM_DEBUGGER
};

/* Is a debugger listening to the hook? Makes no system call. */
enum jsym_debugger jsym_debugger(void);

/* Whether the answer is JSYM_DEBUGGER. Needs no lock. */
bool jsym_hook_has_trap(void);

/* Puts the entry on the list, behind `after` or else first of ours. `tell` calls the hook. */
void jsym_descriptor_link(struct jsym_entry *entry, struct jsym_entry *after, bool tell);

void jsym_descriptor_unlink(struct jsym_entry *entry, bool tell);

/* Calls the hook for an entry that has been linked, or unlinked, without that. */
void jsym_descriptor_tell(struct jsym_entry *entry, bool is_linked);

/* Links an ELF file with no sections, and calls the hook. */
void jsym_descriptor_link_empty(struct jsym_entry *entry, Elf64_Ehdr *file);

/* Has GDB re-set its breakpoints, which takes them out of code that it no longer knows. */
void jsym_force_breakpoint_reset(void);

/* Takes off the list all that lies in the library's own data, which may be about to be unmapped. */
void jsym_descriptor_leave(void);

#endif
