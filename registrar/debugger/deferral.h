/* Which changes can wait for the debugger's next stop, as agreed with gdb-scripts/jitsym.py.
 *
 * A symfile whose registration was not told to the debugger is *hidden*. It is on the list all the
 * same. At its next stop the script has GDB read the list again and starts a new epoch, which makes
 * every symfile known. Without the script nothing is ever hidden. */
#ifndef JSYM_DEFERRAL_H
#define JSYM_DEFERRAL_H

#include "registrar/symfile/image.h"

enum jsym_policy {
    JSYM_POLICY_UNDECIDED,
    JSYM_POLICY_TELL_ALL,
    JSYM_POLICY_KEEP_KNOWN, /* hide only functions that the debugger has not seen */
    JSYM_POLICY_KEEP_PINNED /* hide any symfile that has no breakpoint in it */
};

const void *jsym_deferral_control_address(void);

bool jsym_script_is_in_charge(void);

/* These bracket each round of announcements. `begin` never returns JSYM_POLICY_UNDECIDED. */
enum jsym_policy jsym_deferral_begin(size_t live_functions);
void jsym_deferral_end(void);

/* Whether a breakpoint may be waiting for this function. If so, its address is pinned. */
bool jsym_deferral_is_awaited(const jitsym_function *function);

/* Whether a breakpoint may lie in the range. */
bool jsym_deferral_is_pinned(struct jsym_range range);

/* Notes that something is hidden, and returns the epoch. */
uint64_t jsym_deferral_hide(void);

bool jsym_deferral_is_still_hidden(uint64_t hidden_in_epoch);

#endif
