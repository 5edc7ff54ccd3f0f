#include "registrar/core/groups.h"

#include "registrar/core/lock.h"
#include "registrar/support/memory.h"
#include "registrar/support/word_map.h"

size_t jsym_group_count;
uint64_t jsym_object_bytes_added, jsym_object_bytes_freed;

static struct jsym_word_map groups_by_id, members_by_start;

struct jsym_group *jsym_group_create(size_t member_count, size_t object_size)
{
    static jitsym_group_id last_id;
    struct jsym_group *group = jsym_malloc(sizeof *group + member_count * sizeof *group->members);

    if (!group || !jsym_word_map_set(&groups_by_id, last_id + 1, (uintptr_t)group)) {
        jsym_free(group);
        return NULL;
    }
    *group = (struct jsym_group){
        .id = ++last_id, .references = 1, .object_size = object_size, .member_count = member_count};
    for (size_t i = 0; i < member_count; i++)
        group->members[i] = (struct jsym_member){.group = group};
    jsym_group_count++;
    jsym_object_bytes_added += object_size;
    return group;
}

void jsym_group_release(struct jsym_group *group)
{
    if (--group->references)
        return;
    jsym_word_map_remove(&groups_by_id, group->id);
    jsym_object_bytes_freed += group->object_size;
    if (!--jsym_group_count) {
        jsym_word_map_free(&groups_by_id);
        jsym_word_map_free(&members_by_start);
    }
    if (group->ended) {
        jsym_hold_off_cancellation();
        group->ended(group->context);
    }
    jsym_free(group);
}

struct jsym_group *jsym_group_with_id(jitsym_group_id id)
{
    return (struct jsym_group *)(uintptr_t)jsym_word_map_get(&groups_by_id, id);
}

bool jsym_groups_reserve(void)
{
    return jsym_word_map_reserve(&members_by_start);
}

struct jsym_member *jsym_member_at(uintptr_t start)
{
    return (struct jsym_member *)(uintptr_t)jsym_word_map_get(&members_by_start, start);
}

static void file_member(struct jsym_member *member, uintptr_t start)
{
    member->start = start;
    jsym_word_map_set(&members_by_start, start, (uintptr_t)member);
}

static struct jsym_member *take_member(uintptr_t start)
{
    return (struct jsym_member *)(uintptr_t)jsym_word_map_remove(&members_by_start, start);
}

void jsym_groups_note_added(struct jsym_member *member, uintptr_t start)
{
    file_member(member, start);
    member->group->references++;
}

void jsym_groups_note_moved(uintptr_t from, uintptr_t to)
{
    struct jsym_member *member = take_member(from);

    if (member)
        file_member(member, to);
}

void jsym_groups_note_freed(uintptr_t start)
{
    struct jsym_member *member = take_member(start);

    if (member) {
        member->start = 0;
        jsym_group_release(member->group);
    }
}

const void *jitsym_function_object(const jitsym_function *function, size_t *size, int *is_first)
{
    const struct jsym_member *member = jsym_member_at(function->start);
    const void *object = member && !member->group->supplement_size ? member->group->object : NULL;

    if (size)
        *size = object ? member->group->object_size : 0;
    if (is_first)
        *is_first = object && member == member->group->members;
    return object;
}
