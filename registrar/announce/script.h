/* The library's side of its dealings with gdb-scripts/jitsym.py.
 *
 * A *deferred* symfile is on the list, but the debugger has not been told. At its next stop the
 * script has GDB read what it lacks, and starts a new epoch. Without the script none is deferred.
 */
#ifndef JSYM_SCRIPT_H
#define JSYM_SCRIPT_H

#include "format/jit_entry.h"
#include "registrar/symfile/image.h"

enum jsym_policy {
    JSYM_POLICY_UNDECIDED,
    JSYM_POLICY_TELL_ALL,
    JSYM_POLICY_KEEP_KNOWN, /* defer only functions that the debugger has not seen */
    JSYM_POLICY_KEEP_PINNED /* defer any symfile that the script has not pinned */
};

const void *jsym_script_control_address(void);

bool jsym_script_is_in_charge(void);

/* Never JSYM_POLICY_UNDECIDED. */
enum jsym_policy jsym_script_policy(void);

/* Whether there has been a stop that jsym_stops will count only in the next round. */
bool jsym_script_has_just_stopped(void);

/* These bracket each change to the list. `begin` returns the policy for it. `end` returns whether
 * all that is deferred must be told first, and is then to be called again. */
enum jsym_policy jsym_script_begin_round(void);
bool jsym_script_end_round(void);

/* Whether a breakpoint may be waiting for this function. If so, its address is pinned. */
bool jsym_script_awaits(const jitsym_function *function);

/* Whether the range has a breakpoint, or a frame of the latest stop. */
bool jsym_script_pins(struct jsym_range range);

/* Epochs start at 1. */
uint64_t jsym_script_epoch(void);
bool jsym_is_deferred(uint64_t deferred_in_epoch);
void jsym_script_note_deferral(void);

/* Has GDB copy the bytes. It reads what its breakpoints cover, and writes around them. */
bool jsym_script_copy(uintptr_t to, uintptr_t from, size_t size);

/* Has the script disable the user's breakpoints in these bytes, until the next call. */
static inline void jsym_script_suspend(uintptr_t start, size_t size)
{
    jsym_script_copy(0, start, size);
}

/* These four serve overrides.h. `output` tells apart the overrides of different outputs. The script
 * copies an image, but ignores it if a stop has ended `epoch` while it was being made. */
void jsym_script_add_override(const void *output, uintptr_t start, const struct jsym_image *image,
                              uint64_t epoch);

/* Marks the overrides of the functions that start in the range, for the next call to remove. */
void jsym_script_retire_overrides(const void *output, struct jsym_range range);

/* `image` is NULL if no blanks are needed. */
void jsym_script_set_blanks(const void *output, const struct jsym_image *image, uint64_t epoch);

/* Whether a function with an override may start in the range. */
bool jsym_script_overrides(struct jsym_range range);

/* Whether GDB has pointers into a symfile. */
bool jsym_script_holds(const void *symfile);

/* Tells the debugger that an entry has been unlinked, and returns true. But if `symfile` is given,
 * the script may cancel the event, because GDB holds that. */
bool jsym_script_unregister(struct jsym_entry *entry, const void *symfile);

#endif
