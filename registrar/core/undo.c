#include "registrar/core/undo.h"

#include "registrar/core/registry.h"
#include "registrar/core/scopes.h"
#include "registrar/core/store.h"
#include "registrar/core/types.h"

#include <stdlib.h>

/* It holds all that its records refer to, and its group, so that none of those ends meanwhile. */
struct jsym_victim {
    struct jsym_victim *next;
    struct jsym_member *member;
    size_t count;
    jitsym_function pieces[]; /* and then their records */
};

struct jsym_victim *jsym_waiting_victims;

static jitsym_types *types_of_record(const jitsym_function *function)
{
    return jsym_has_scopes(function) ? jsym_read_scopes(function).types : NULL;
}

static struct jsym_victim *copy_victim(const jitsym_function *function)
{
    jitsym_function piece;
    size_t count = 0;
    size_t record_bytes = 0;

    for (; jsym_registry_piece(function, count, &piece); count++)
        record_bytes += piece.record_length;
    struct jsym_victim *victim = malloc(sizeof *victim + count * sizeof piece + record_bytes);
    if (!victim)
        return NULL;
    *victim = (struct jsym_victim){.member = jsym_member_at(function->start), .count = count};
    if (victim->member)
        victim->member->group->holds++;

    uint8_t *record = (uint8_t *)&victim->pieces[count];
    for (size_t i = 0; i < count; i++, record += piece.record_length) {
        jsym_registry_piece(function, i, &piece);
        piece.record = memcpy(record, piece.record, piece.record_length);
        jsym_take_references(&piece);
        jsym_types_retain(types_of_record(&piece));
        victim->pieces[i] = piece;
    }
    return victim;
}

/* Returns the next. */
static struct jsym_victim *free_victim(struct jsym_victim *victim)
{
    struct jsym_victim *next = victim->next;

    for (size_t i = 0; i < victim->count; i++) {
        jitsym_types_release(types_of_record(&victim->pieces[i]));
        jsym_release_references(&victim->pieces[i]);
    }
    if (victim->member)
        jsym_group_release(victim->member->group);
    free(victim);
    return next;
}

static bool is_lowest_piece_in(const jitsym_function *function, uintptr_t start)
{
    jitsym_function piece;

    for (size_t i = 0; jsym_registry_piece(function, i, &piece); i++)
        if (piece.start < function->start && jsym_function_end(&piece) > start)
            return false;
    return true;
}

bool jsym_keep_victims(struct jsym_victim **list, uintptr_t start, uintptr_t end)
{
    jitsym_function function;

    for (uintptr_t at = start; at < end && jsym_store_first(at, end, &function);
         at = jsym_function_end(&function)) {
        if (!is_lowest_piece_in(&function, start))
            continue;
        struct jsym_victim *victim = copy_victim(&function);
        if (!victim)
            return false;
        victim->next = *list;
        *list = victim;
    }
    return true;
}

void jsym_end_victims(struct jsym_victim *list, jitsym_status status)
{
    jitsym_function survivor;

    while (list) {
        struct jsym_victim *victim = list;
        uintptr_t start = victim->pieces->start;
        if (!status || jsym_store_first(start, start + 1, &survivor)) {
            list = free_victim(victim);
            continue;
        }
        list = victim->next;
        victim->next = jsym_waiting_victims;
        jsym_waiting_victims = victim;
    }
}

static jitsym_status register_again(const struct jsym_victim *victim)
{
    for (size_t i = 0; i < victim->count; i++)
        jsym_take_references(&victim->pieces[i]);
    if (victim->count > 1)
        return jsym_registry_add_pieces(victim->pieces, victim->count);

    if (victim->member)
        victim->member->is_hidden = false; /* its object was withdrawn when it was freed */
    jitsym_status status = jsym_groups_expect(victim->member) ? jsym_registry_add(victim->pieces)
                                                              : JITSYM_ERROR_NO_MEMORY;
    jsym_groups_expect(NULL);
    if (status)
        jsym_release_references(victim->pieces);
    return status;
}

/* A listener that refuses for another reason would do so for ever, so that victim stays out. */
void jsym_restore_victims(void)
{
    struct jsym_victim *list = jsym_waiting_victims;

    jsym_waiting_victims = NULL;
    while (list && register_again(list) != JITSYM_ERROR_NO_MEMORY)
        list = free_victim(list);
    jsym_waiting_victims = list;
}

bool jsym_remove_victim(uintptr_t start)
{
    for (struct jsym_victim **link = &jsym_waiting_victims; *link; link = &(*link)->next) {
        for (size_t i = 0; i < (*link)->count; i++) {
            if ((*link)->pieces[i].start == start) {
                *link = free_victim(*link);
                return true;
            }
        }
    }
    return false;
}

static void remove_waiting(uintptr_t start, uintptr_t end, const struct jsym_group *group)
{
    for (struct jsym_victim **link = &jsym_waiting_victims; *link;) {
        struct jsym_victim *victim = *link;
        bool goes = victim->member && victim->member->group == group;
        for (size_t i = 0; i < victim->count; i++)
            goes |= victim->pieces[i].start < end && start < jsym_function_end(&victim->pieces[i]);
        if (goes)
            *link = free_victim(victim);
        else
            link = &victim->next;
    }
}

void jsym_remove_victims_in(uintptr_t start, uintptr_t end)
{
    remove_waiting(start, end, NULL);
}

void jsym_remove_victims_of(const struct jsym_group *group)
{
    remove_waiting(0, 0, group);
}
