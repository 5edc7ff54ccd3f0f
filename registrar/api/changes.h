/* Changes to registered functions. An original object that debuggers have for one must be withdrawn
 * first, which the registry knows nothing of. Needs the library's lock. */
#ifndef JSYM_CHANGES_H
#define JSYM_CHANGES_H

#include "registrar/core/groups.h"

/* Call it before the function is added. Returns false if memory has run out. */
bool jsym_prepare_to_overwrite(const jitsym_function *function);

jitsym_status jsym_move_function(uintptr_t from, uintptr_t to);
jitsym_status jsym_remove_function(uintptr_t start);
void jsym_remove_functions_in(uintptr_t start, uintptr_t end);
void jsym_remove_members(struct jsym_group *group);

#endif
