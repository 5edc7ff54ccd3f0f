#include "registrar/core/undo.h"

#include "registrar/core/registry.h"
#include "registrar/core/scopes.h"
#include "registrar/core/store.h"
#include "registrar/core/types.h"
#include "registrar/support/memory.h"

/* It holds all that its records refer to, and its group, so that none of those ends meanwhile. */
struct jsym_backup {
    struct jsym_backup *next;
    struct jsym_member *member;
    size_t count;
    jitsym_function pieces[]; /* and then their records */
};

struct jsym_backup *jsym_pending_backups;

static jitsym_types *types_of_record(const jitsym_function *function)
{
    return jsym_has_scopes(function) ? jsym_read_scopes(function).types : NULL;
}

static struct jsym_backup *make_backup(const jitsym_function *function)
{
    jitsym_function piece;
    size_t count = 0;
    size_t record_bytes = 0;

    for (; jsym_registry_piece(function, count, &piece); count++)
        record_bytes += piece.record_length;
    struct jsym_backup *backup = jsym_malloc(sizeof *backup + count * sizeof piece + record_bytes);
    if (!backup)
        return NULL;
    *backup = (struct jsym_backup){.member = jsym_member_at(function->start), .count = count};
    if (backup->member)
        backup->member->group->references++;

    uint8_t *record = (uint8_t *)&backup->pieces[count];
    for (size_t i = 0; i < count; i++, record += piece.record_length) {
        jsym_registry_piece(function, i, &piece);
        piece.record = memcpy(record, piece.record, piece.record_length);
        jsym_take_references(&piece);
        jsym_types_retain(types_of_record(&piece));
        backup->pieces[i] = piece;
    }
    return backup;
}

/* Returns the next. */
static struct jsym_backup *free_backup(struct jsym_backup *backup)
{
    struct jsym_backup *next = backup->next;

    for (size_t i = 0; i < backup->count; i++) {
        jitsym_types_release(types_of_record(&backup->pieces[i]));
        jsym_release_references(&backup->pieces[i]);
    }
    if (backup->member)
        jsym_group_release(backup->member->group);
    jsym_free(backup);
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

bool jsym_back_up_range(struct jsym_backup **list, uintptr_t start, uintptr_t end)
{
    jitsym_function function;

    for (uintptr_t at = start; at < end && jsym_store_first(at, end, &function);
         at = jsym_function_end(&function)) {
        if (!is_lowest_piece_in(&function, start))
            continue;
        struct jsym_backup *backup = make_backup(&function);
        if (!backup)
            return false;
        backup->next = *list;
        *list = backup;
    }
    return true;
}

void jsym_end_backups(struct jsym_backup *list, jitsym_status status)
{
    jitsym_function survivor;

    while (list) {
        struct jsym_backup *backup = list;
        uintptr_t start = backup->pieces->start;
        if (!status || jsym_store_first(start, start + 1, &survivor)) {
            list = free_backup(backup);
            continue;
        }
        list = backup->next;
        backup->next = jsym_pending_backups;
        jsym_pending_backups = backup;
    }
}

static jitsym_status register_again(const struct jsym_backup *backup)
{
    for (size_t i = 0; i < backup->count; i++)
        jsym_take_references(&backup->pieces[i]);
    if (backup->count > 1)
        return jsym_registry_add_pieces(backup->pieces, backup->count);

    if (backup->member)
        backup->member->is_excluded = false; /* its object was withdrawn when it was freed */
    jitsym_status status = jsym_registry_add(backup->pieces, backup->member);
    if (status)
        jsym_release_references(backup->pieces);
    return status;
}

/* A listener that refuses for another reason would do so for ever, so that backup stays out. */
void jsym_restore_backups(void)
{
    struct jsym_backup *list = jsym_pending_backups;

    jsym_pending_backups = NULL;
    while (list && register_again(list) != JITSYM_ERROR_NO_MEMORY)
        list = free_backup(list);
    jsym_pending_backups = list;
}

bool jsym_remove_backup(uintptr_t start)
{
    for (struct jsym_backup **link = &jsym_pending_backups; *link; link = &(*link)->next) {
        for (size_t i = 0; i < (*link)->count; i++) {
            if ((*link)->pieces[i].start == start) {
                *link = free_backup(*link);
                return true;
            }
        }
    }
    return false;
}

static void remove_waiting(struct jsym_range range, const struct jsym_group *group)
{
    for (struct jsym_backup **link = &jsym_pending_backups; *link;) {
        struct jsym_backup *backup = *link;
        bool goes = backup->member && backup->member->group == group;
        for (size_t i = 0; i < backup->count; i++)
            goes |= jsym_ranges_overlap(jsym_function_range(&backup->pieces[i]), range);
        if (goes)
            *link = free_backup(backup);
        else
            link = &backup->next;
    }
}

void jsym_remove_backups_in(uintptr_t start, uintptr_t end)
{
    remove_waiting((struct jsym_range){start, end}, NULL);
}

void jsym_remove_backups_of(const struct jsym_group *group)
{
    remove_waiting((struct jsym_range){0, 0}, group);
}
