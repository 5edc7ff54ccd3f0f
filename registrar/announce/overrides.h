/* A kept symfile still claims the place of its freed functions, and GDB believes the file that it
 * read first. So under the script, symfiles there are deferred, and each of their functions gets an
 * *override*: a DWARF file that the script puts ahead of all symfiles. GDB may come to hold one, so
 * it goes only with its function. One more file, the *blanks*, claims the rest of the freed code.
 */
#ifndef JSYM_OVERRIDES_H
#define JSYM_OVERRIDES_H

#include "registrar/announce/announcer.h"

#define JSYM_ALL_CODE ((struct jsym_range){1, UINTPTR_MAX})

/* Notes that code comes or goes in the range. Returns whether a kept symfile claims that. */
bool jsym_outdate_overrides(struct jsym_announcer *announcer, struct jsym_range range);

/* The overrides of functions that start in the range go at the next update. */
void jsym_retire_overrides(struct jsym_announcer *announcer, struct jsym_range range);

/* Call it only once the symfiles that the overrides replace have gone. `first` starts the chain of
 * listed symfiles. */
void jsym_update_overrides(struct jsym_announcer *announcer, struct jsym_symfile *first);

#endif
