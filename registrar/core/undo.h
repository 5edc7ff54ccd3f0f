/* Undoes a commit of several functions that fails midway. A listener holds one reservation at a
 * time, so the first functions have by then freed what they overlapped. Needs the library's lock.
 */
#ifndef JSYM_UNDO_H
#define JSYM_UNDO_H

#include "registrar/core/groups.h"

/* A list of functions that can be registered again. Starts out NULL. */
struct jsym_victim;

/* Adds copies of what a commit over the range would free. Returns false if memory has run out. */
bool jsym_keep_victims(struct jsym_victim **list, uintptr_t start, uintptr_t end);

/* Ends the list. After a failure, whose own functions must be gone, the victims begin to wait. */
void jsym_end_victims(struct jsym_victim *list, jitsym_status status);

/* Not in the store, but still the JIT's. While any wait, nothing can be added or moved. */
extern struct jsym_victim *jsym_waiting_victims;

/* Registers them again, as far as memory allows. */
void jsym_restore_victims(void);

/* The JIT removes waiting victims as it does other functions. The first returns whether one starts
 * there. */
bool jsym_remove_victim(uintptr_t start);
void jsym_remove_victims_in(uintptr_t start, uintptr_t end);
void jsym_remove_victims_of(const struct jsym_group *group);

#endif
