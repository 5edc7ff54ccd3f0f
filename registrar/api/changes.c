#include "registrar/api/changes.h"

#include "registrar/core/registry.h"
#include "registrar/core/undo.h"
#include "registrar/debugger/originals.h"

bool jsym_prepare_to_overwrite(const jitsym_function *function)
{
    return !jsym_pending_backups &&
           (!jsym_group_count || jsym_originals_withdraw_in(jsym_function_range(function), false));
}

jitsym_status jsym_move_function(uintptr_t from, uintptr_t to)
{
    jitsym_function moved;
    jitsym_status status = jsym_registry_check_move(from, to, &moved);

    if (status || from == to)
        return status;
    if (!jsym_originals_withdraw_in((struct jsym_range){from, from + 1}, false) ||
        !jsym_prepare_to_overwrite(&moved))
        return JITSYM_ERROR_NO_MEMORY;
    return jsym_registry_move(from, moved);
}

jitsym_status jsym_remove_function(uintptr_t start)
{
    if (jsym_group_count && jsym_member_at(start))
        jsym_originals_withdraw_in((struct jsym_range){start, start + 1}, true);
    return jsym_registry_remove(start);
}

void jsym_remove_functions_in(uintptr_t start, uintptr_t end)
{
    jsym_originals_withdraw_in((struct jsym_range){start, end}, true);
    jsym_registry_remove_range(start, end);
}

void jsym_remove_members(struct jsym_group *group)
{
    jsym_originals_withdraw(group, (struct jsym_range){0, UINTPTR_MAX});
    for (size_t i = 0; i < group->member_count; i++)
        if (group->members[i].start)
            jsym_registry_remove(group->members[i].start);
}
