/* Which functions belong to which group. Needs the library's lock. */
#ifndef JSYM_GROUPS_H
#define JSYM_GROUPS_H

#include "format/jit_entry.h"
#include "registrar/core/function.h"

#include <jitsym/group.h>

struct jsym_member {
    struct jsym_group *group;
    uintptr_t start; /* 0: not registered */
    /* Kept out of our symfiles: the group's object shows it, or memory has been short since. */
    bool is_excluded;
};

struct jsym_group {
    jitsym_group_id id;
    /* One for each live member, and one for a call that is working on the group. */
    size_t references;
    const void *object; /* for listeners while the members are added, and then if it is shown */
    size_t object_size;
    void (*ended)(void *context);
    void *context;

    /* While debuggers are to get the object, which is then our own copy. */
    bool is_shown;
    size_t supplement_size; /* if not 0, `object` is a supplement, and no member is excluded */
    struct jsym_group *next_shown, **link_to_shown;
    struct jsym_entry entry;

    /* For a supplement: see batches.h. */
    struct jsym_batch *batch; /* NULL: it is a file of its own */
    size_t part_of_batch;
    uint64_t deferred_in_epoch;
    bool is_withheld; /* off the list, until it joins a batch */

    size_t member_count;
    struct jsym_member members[];
};

/* The registry makes the calls below only while this is not 0. */
extern size_t jsym_group_count;

/* Sizes of objects, since the process began. */
extern uint64_t jsym_object_bytes_added, jsym_object_bytes_freed;

/* Returns a group with one reference and no callback, or NULL if memory has run out. */
struct jsym_group *jsym_group_create(size_t member_count, size_t object_size);
void jsym_group_release(struct jsym_group *group);
struct jsym_group *jsym_group_with_id(jitsym_group_id id);

/* Makes room for one jsym_groups_note_added. Returns false if memory has run out. */
bool jsym_groups_reserve(void);

struct jsym_member *jsym_member_at(uintptr_t start);

static inline bool jsym_is_excluded(const jitsym_function *function)
{
    const struct jsym_member *member = jsym_group_count ? jsym_member_at(function->start) : NULL;
    return member && member->is_excluded;
}

void jsym_groups_note_added(struct jsym_member *member, uintptr_t start);
void jsym_groups_note_moved(uintptr_t from, uintptr_t to);
void jsym_groups_note_freed(uintptr_t start);

#endif
