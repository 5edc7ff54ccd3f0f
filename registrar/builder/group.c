/* The public calls on groups. */
#include "registrar/api/entry.h"
#include "registrar/builder/builder.h"
#include "registrar/core/lock.h"
#include "registrar/core/registry.h"
#include "registrar/core/store.h"
#include "registrar/core/undo.h"
#include "registrar/debugger/originals.h"
#include "registrar/support/sized_result.h"

#include <stdlib.h>

static bool is_group_understood(const jitsym_group *spec)
{
    return jsym_is_understood(spec, sizeof *spec) && !(spec->flags & ~JITSYM_SHOW_OBJECT) &&
           !spec->object == !spec->object_size && (spec->object || !spec->flags);
}

static jitsym_status run_stage(const jitsym_group_member *member, enum jsym_commit_stage stage)
{
    jitsym_builder *b = member->builder;

    if (!b || b->status)
        return b ? b->status : JITSYM_ERROR_NO_MEMORY;
    if (!b->closed) /* a closed one without an error is the shared idle builder */
        b->stage = (uint8_t)stage;
    return jitsym_commit(b, member->code, member->size);
}

static jitsym_status check_members(const jitsym_group *spec, bool *is_idle)
{
    uintptr_t end = 0;

    if (spec->member_count > JITSYM_MAX_GROUP_MEMBERS)
        return JITSYM_ERROR_OUT_OF_RANGE;
    if (spec->object_size > JITSYM_MAX_OBJECT_SIZE)
        return JITSYM_ERROR_OBJECT_TOO_LARGE;
    for (size_t i = 0; i < spec->member_count; i++) {
        const jitsym_group_member *member = &spec->members[i];
        jitsym_status status = run_stage(member, JSYM_CHECK_ONLY);
        if (status)
            return status;
        if ((uintptr_t)member->code < end)
            return JITSYM_ERROR_MEMBERS_OVERLAP;
        end = (uintptr_t)member->code + member->size;
        *is_idle |= member->builder->closed;
    }
    return JITSYM_OK;
}

static void remove_members(struct jsym_group *group)
{
    jsym_originals_withdraw(group, (struct jsym_range){0, UINTPTR_MAX});
    for (size_t i = 0; i < group->member_count; i++)
        if (group->members[i].start)
            jsym_registry_remove(group->members[i].start);
}

static jitsym_status add_members(struct jsym_group *group, const jitsym_group *spec,
                                 struct jsym_backup **backups)
{
    jitsym_status status = JITSYM_OK;
    jitsym_function overlapped;

    for (size_t i = 0; i < spec->member_count && !status; i++) {
        const jitsym_group_member *member = &spec->members[i];
        uintptr_t start = (uintptr_t)member->code;
        group->members[i].is_excluded = spec->flags & JITSYM_SHOW_OBJECT &&
                                        !jsym_store_first(start, start + member->size, &overlapped);
        bool is_ready = jsym_back_up_range(backups, start, start + member->size) &&
                        jsym_groups_expect(&group->members[i]);
        status = is_ready ? run_stage(member, JSYM_UNDER_LOCK) : JITSYM_ERROR_NO_MEMORY;
    }
    jsym_groups_expect(NULL);
    return status;
}

static jitsym_status add_group(const jitsym_group *spec, jitsym_group_id *id)
{
    bool show = spec->flags & JITSYM_SHOW_OBJECT;
    void *copy = show ? malloc(spec->object_size) : NULL;
    struct jsym_group *group =
        copy || !show ? jsym_group_create(spec->member_count, spec->object_size) : NULL;

    if (!group) {
        free(copy);
        return JITSYM_ERROR_NO_MEMORY;
    }
    group->object = spec->object;
    struct jsym_backup *backups = NULL;
    jitsym_status status = add_members(group, spec, &backups);
    group->object = NULL;
    if (status) {
        free(copy);
        remove_members(group);
        jsym_object_bytes_added -= group->object_size;
        group->object_size = 0;
    } else {
        *id = group->id;
        group->ended = spec->ended;
        group->context = spec->context;
    }
    jsym_end_backups(backups, status);
    if (!status && show) {
        group->object = memcpy(copy, spec->object, spec->object_size);
        jsym_originals_show(group);
    }
    /* An object of data alone has no last function, so it keeps this hold until it is removed. */
    if (status || spec->member_count)
        jsym_group_release(group);
    return status;
}

static jitsym_status commit_group(const jitsym_group *spec, jitsym_group_id *id)
{
    bool is_idle = !spec->member_count && !(spec->flags & JITSYM_SHOW_OBJECT);
    jitsym_status status =
        is_group_understood(spec) ? check_members(spec, &is_idle) : JITSYM_ERROR_INVALID_ARGUMENT;

    if (status || (status = jsym_enter()))
        return status;
    if (!is_idle && !jsym_is_dormant())
        return jsym_leave(add_group(spec, id));
    if (spec->ended) {
        jsym_hold_off_cancellation();
        spec->ended(spec->context);
    }
    return jsym_leave(JITSYM_OK);
}

jitsym_status jitsym_commit_group(const jitsym_group *group, jitsym_group_id *id)
{
    jitsym_group_id unwanted;

    id = id ? id : &unwanted;
    *id = 0;
    if (!jsym_has_known_size(group, sizeof *group) || (group->member_count && !group->members))
        return JITSYM_ERROR_INVALID_ARGUMENT;
    jitsym_status status = commit_group(group, id);
    for (size_t i = 0; i < group->member_count; i++)
        jitsym_discard(group->members[i].builder);
    return status;
}

jitsym_status jitsym_remove_group(jitsym_group_id id)
{
    if (!id)
        return JITSYM_OK;
    if (!jsym_lock())
        return JITSYM_ERROR_IN_CALLBACK;
    struct jsym_group *group = jsym_group_with_id(id);
    if (!group)
        return jsym_leave(JITSYM_ERROR_UNKNOWN_GROUP);
    if (group->member_count)
        group->holds++;
    jsym_remove_backups_of(group);
    remove_members(group);
    jsym_group_release(group);
    return jsym_leave(JITSYM_OK);
}

jitsym_group_id jitsym_group_at(const void *address)
{
    bool outermost = jsym_lock();
    const struct jsym_member *member = NULL;
    jitsym_function function;

    if ((uintptr_t)address < UINTPTR_MAX &&
        jsym_store_first((uintptr_t)address, (uintptr_t)address + 1, &function))
        member = jsym_member_at(function.start);
    jitsym_group_id id = member ? member->group->id : 0;
    if (outermost)
        jsym_unlock();
    return id;
}
