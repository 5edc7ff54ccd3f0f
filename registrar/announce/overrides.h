/* A kept symfile still claims the place of its freed functions, and GDB believes the file that it
 * read first. So under the script, symfiles there are deferred, and GDB gets an *override* instead.
 * That is one DWARF file of their functions, which also claims the rest of the freed code, and
 * which the script puts ahead of all symfiles. */
#ifndef JSYM_OVERRIDES_H
#define JSYM_OVERRIDES_H

#include "registrar/announce/announcer.h"

/* Notes that code comes or goes in the range. Returns whether a kept symfile claims that. */
bool jsym_outdate_override(struct jsym_announcer *announcer, struct jsym_range range);

/* That ends at the next stop. */
bool jsym_is_overridden(const struct jsym_symfile *symfile);

/* Gives the script a new one if that is due, and only once the symfiles that it replaces have gone.
 * `first` starts the chain of listed symfiles. */
void jsym_update_override(struct jsym_announcer *announcer, const struct jsym_symfile *first);

/* Before a kept symfile goes. GDB 16 to 18 fail an assertion if a breakpoint then has its name from
 * that and its line from the override. */
void jsym_withdraw_override(struct jsym_announcer *announcer);

#endif
