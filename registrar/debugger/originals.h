/* Original objects, which debuggers get in place of our symfiles. Needs the library's lock.
 *
 * They are always told at once: a breakpoint may wait for something that only the object names.
 * A supplement lasts as long as an object would, but batches.h says how it is told. */
#ifndef JSYM_ORIGINALS_H
#define JSYM_ORIGINALS_H

#include "registrar/core/groups.h"
#include "registrar/partition/partition.h"

/* Objects are on the descriptor's list while any output's partition is attached. */
void jsym_originals_attach(struct jsym_partition *partition);
void jsym_originals_detach(struct jsym_partition *partition);

/* Takes over `group->object`, which is from jsym_malloc. All of the members must be registered. */
void jsym_originals_show(struct jsym_group *group);

/* Stops showing the object, if it is shown. The members that lie outside `dying` go into our own
 * symfiles first; the caller is about to free the others. If memory runs out and none is dying, it
 * returns false and the object stays. If some are, the group becomes pending. */
bool jsym_originals_withdraw(struct jsym_group *group, struct jsym_range dying);

/* The same for each object with a function in the range. An object describes its functions all
 * together, so it has to go before any of them changes. */
bool jsym_originals_withdraw_in(struct jsym_range range, bool is_dying);

/* Groups with members that no debugger can see, until a retry finds the memory. */
extern struct jsym_group *jsym_pending_groups;
void jsym_originals_retry(void);

#endif
