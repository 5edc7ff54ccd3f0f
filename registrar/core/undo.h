/* Undoes a commit of several functions that fails midway. A listener holds one reservation at a
 * time, so the first functions have by then freed what they overlapped. Needs the library's lock.
 */
#ifndef JSYM_UNDO_H
#define JSYM_UNDO_H

#include "registrar/core/groups.h"

/* A list of functions that can be registered again. Starts out NULL. */
struct jsym_backup;

/* Adds copies of what a commit over the range would free. Returns false if memory has run out. */
bool jsym_back_up_range(struct jsym_backup **list, uintptr_t start, uintptr_t end);

/* Ends the list. After a failure, whose own functions must be gone, the backups begin to wait. */
void jsym_end_backups(struct jsym_backup *list, jitsym_status status);

/* Not in the store, but still the JIT's. While any wait, nothing can be added or moved. */
extern struct jsym_backup *jsym_pending_backups;

/* Registers them again, as far as memory allows. */
void jsym_restore_backups(void);

/* The JIT removes waiting backups as it does other functions. The first returns whether one starts
 * there. */
bool jsym_remove_backup(uintptr_t start);
void jsym_remove_backups_in(uintptr_t start, uintptr_t end);
void jsym_remove_backups_of(const struct jsym_group *group);

#endif
