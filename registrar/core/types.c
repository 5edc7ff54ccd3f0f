#include "registrar/core/types.h"

#include "registrar/support/memory.h"

uint64_t jsym_type_revision;

jitsym_types *jitsym_types_create(void)
{
    static _Atomic uint64_t sets_made;
    jitsym_types *types = jsym_calloc(1, sizeof *types);

    if (types)
        types->serial = ++sets_made;
    jsym_types_retain(types);
    return types;
}

void jitsym_types_release(jitsym_types *types)
{
    if (!types || atomic_fetch_sub(&types->references, 1) > 1)
        return;
    for (uint32_t number = jsym_type_count(types); number; number--) {
        jitsym_type *type = jsym_type_by_number(types, number);
        for (struct jsym_type_member *member = type->members, *next; member; member = next) {
            next = member->next;
            jsym_free(member);
        }
        jsym_free(type);
    }
    jsym_buffer_free(&types->by_number);
    jsym_free(types);
}

void jsym_types_note_new_member(const jitsym_type *owner)
{
    if (owner->number > owner->set->reachable_count)
        return;
    owner->set->reachable_count = jsym_type_count(owner->set);
    jsym_type_revision++;
}

/* A record's pointer to its set is unaligned. Without this list, a leak checker in the host would
 * report a set that only live functions use. */
static jitsym_types *sets_in_use;

void jsym_types_add_record(jitsym_types *types)
{
    if (!types)
        return;
    types->reachable_count = jsym_type_count(types);
    if (types->record_count++)
        return;
    jsym_types_retain(types);
    types->next_in_use = sets_in_use;
    types->link_to_this = &sets_in_use;
    if (sets_in_use)
        sets_in_use->link_to_this = &types->next_in_use;
    sets_in_use = types;
}

void jsym_types_drop_record(jitsym_types *types)
{
    if (!types || --types->record_count)
        return;
    *types->link_to_this = types->next_in_use;
    if (types->next_in_use)
        types->next_in_use->link_to_this = types->link_to_this;
    jitsym_types_release(types);
}
