#include "registrar/core/registry.h"

#include "registrar/core/groups.h"
#include "registrar/core/listeners.h"
#include "registrar/core/scopes.h"
#include "registrar/core/shared.h"
#include "registrar/core/store.h"
#include "registrar/core/undo.h"
#include "registrar/support/memory.h"
#include "registrar/support/word_map.h"

struct jsym_amounts jsym_registry_added, jsym_registry_freed;

/* The pieces of one function. Each is in the store as if it were a function of its own. */
struct piece_set {
    size_t count;
    uintptr_t starts[]; /* the entry last */
};

static struct jsym_word_map piece_sets;

static void count_in(struct jsym_amounts *amounts, const jitsym_function *function)
{
    amounts->functions++;
    amounts->code_bytes += function->size;
    amounts->record_bytes += function->record_length;
}

static bool is_out_of_line(const jitsym_function *function)
{
    return function->record_length > JSYM_MAX_INLINE_RECORD;
}

static bool find_starting_at(uintptr_t start, jitsym_function *function)
{
    return jsym_store_first(start, start + 1, function) && function->start == start;
}

void jsym_take_references(const jitsym_function *function)
{
    for (struct jsym_cursor ids = jsym_function_record(function).file_ids; jsym_left(&ids);)
        jsym_shared_item((uint32_t)jsym_get_uleb(&ids))->references++;
    if (function->shape_id)
        jsym_shared_item(function->shape_id)->references++;
}

void jsym_release_references(const jitsym_function *function)
{
    struct jsym_record record = jsym_function_record(function);

    jsym_shared_release(record.file_ids, record.shape_id);
}

static void free_record(const jitsym_function *function)
{
    jsym_notify_freed(function);
    count_in(&jsym_registry_freed, function);
    if (jsym_has_scopes(function))
        jsym_types_drop_record(jsym_read_scopes(function).types);
    jsym_release_references(function);
    jsym_store_remove(function->start);
    if (jsym_group_count)
        jsym_groups_note_freed(function->start);
    if (is_out_of_line(function))
        jsym_free((void *)function->record);
}

static struct piece_set *piece_set_at(uintptr_t start)
{
    return (struct piece_set *)(uintptr_t)jsym_word_map_get(&piece_sets, start);
}

bool jsym_registry_piece(const jitsym_function *function, size_t number, jitsym_function *piece)
{
    const struct piece_set *set = piece_set_at(function->start);

    *piece = *function;
    if (!set)
        return !number;
    return number < set->count && find_starting_at(set->starts[set->count - 1 - number], piece);
}

static void free_piece_set(struct piece_set *set)
{
    jitsym_function piece;

    for (size_t i = 0; i < set->count; i++) {
        jsym_word_map_remove(&piece_sets, set->starts[i]);
        if (find_starting_at(set->starts[i], &piece))
            free_record(&piece);
    }
    jsym_free(set);
    if (!piece_sets.count)
        jsym_word_map_free(&piece_sets);
}

static void free_function(const jitsym_function *function)
{
    if (function->flags & JSYM_IS_PIECE)
        free_piece_set(piece_set_at(function->start));
    else
        free_record(function);
}

static void free_range(uintptr_t start, uintptr_t end)
{
    jitsym_function function;
    while (jsym_store_first(start, end, &function))
        free_function(&function);
}

static jitsym_status reserve_for(const jitsym_function *function)
{
    if (jsym_pending_backups || !jsym_store_reserve())
        return JITSYM_ERROR_NO_MEMORY;
    return jsym_notify_reserve(function);
}

static jitsym_status settle(jitsym_status status)
{
    jsym_notify_settled();
    jsym_store_trim();
    return status;
}

jitsym_status jsym_registry_add(const jitsym_function *function, struct jsym_member *member)
{
    jitsym_function stored = *function;
    uint8_t *own_copy = NULL;

    if (member && !jsym_groups_reserve())
        return JITSYM_ERROR_NO_MEMORY;
    if (is_out_of_line(function)) {
        own_copy = jsym_malloc(function->record_length);
        if (!own_copy)
            return JITSYM_ERROR_NO_MEMORY;
        stored.record = memcpy(own_copy, function->record, function->record_length);
    }
    jitsym_status status = reserve_for(&stored);
    if (status) {
        jsym_free(own_copy);
        return settle(status);
    }
    free_range(stored.start, jsym_function_end(&stored));
    jsym_store_insert(&stored);
    if (member)
        jsym_groups_note_added(member, stored.start);
    count_in(&jsym_registry_added, &stored);
    if (jsym_has_scopes(&stored))
        jsym_types_add_record(jsym_read_scopes(&stored).types);
    jsym_notify_emitted(&stored);
    return settle(JITSYM_OK);
}

static jitsym_status add_piece(const jitsym_function *piece, struct jsym_backup **backups)
{
    return jsym_back_up_range(backups, piece->start, jsym_function_end(piece))
               ? jsym_registry_add(piece, NULL)
               : JITSYM_ERROR_NO_MEMORY;
}

jitsym_status jsym_registry_add_pieces(const jitsym_function *pieces, size_t count)
{
    struct piece_set *set = jsym_calloc(1, sizeof *set + count * sizeof *set->starts);
    jitsym_status status = set ? JITSYM_OK : JITSYM_ERROR_NO_MEMORY;
    struct jsym_backup *backups = NULL;

    /* A listener holds one reservation at a time, so this only finds out whether any refuses. */
    for (size_t i = 0; i < count && !status; i++)
        status = settle(reserve_for(&pieces[i]));
    /* The entry goes last: a debugger that sees it can then follow it everywhere. */
    while (count && !status && !(status = add_piece(&pieces[count - 1], &backups))) {
        uintptr_t start = set->starts[set->count++] = pieces[--count].start;
        if (!jsym_word_map_set(&piece_sets, start, (uintptr_t)set))
            status = JITSYM_ERROR_NO_MEMORY;
    }
    while (count)
        jsym_release_references(&pieces[--count]);
    if (status && set) {
        free_piece_set(set);
        settle(status);
    }
    jsym_end_backups(backups, status);
    return status;
}

jitsym_status jsym_registry_remove(uintptr_t start)
{
    jitsym_function function;

    if (!find_starting_at(start, &function))
        return jsym_remove_backup(start) ? JITSYM_OK : JITSYM_ERROR_UNKNOWN_ADDRESS;
    free_function(&function);
    return settle(JITSYM_OK);
}

void jsym_registry_remove_range(uintptr_t start, uintptr_t end)
{
    jsym_remove_backups_in(start, end);
    free_range(start, end);
    settle(JITSYM_OK);
}

static bool lands_on_a_sibling(const jitsym_function *moved, uintptr_t from)
{
    const struct piece_set *set = piece_set_at(from);
    jitsym_function sibling;

    for (size_t i = 0; i < set->count; i++)
        if (set->starts[i] != from && find_starting_at(set->starts[i], &sibling) &&
            jsym_ranges_overlap(jsym_function_range(&sibling), jsym_function_range(moved)))
            return true;
    return false;
}

static void move_in_piece_set(uintptr_t from, uintptr_t to)
{
    struct piece_set *set = piece_set_at(from);

    for (size_t i = 0; i < set->count; i++)
        if (set->starts[i] == from)
            set->starts[i] = to;
    jsym_word_map_set(&piece_sets, to, jsym_word_map_remove(&piece_sets, from));
}

jitsym_status jsym_registry_check_move(uintptr_t from, uintptr_t to, jitsym_function *moved)
{
    if (jsym_pending_backups)
        return JITSYM_ERROR_NO_MEMORY;
    if (!find_starting_at(from, moved))
        return JITSYM_ERROR_UNKNOWN_ADDRESS;
    if (moved->size > UINTPTR_MAX - to)
        return JITSYM_ERROR_RANGE_WRAPS;
    moved->start = to;
    return moved->flags & JSYM_IS_PIECE && lands_on_a_sibling(moved, from)
               ? JITSYM_ERROR_PIECES_OVERLAP
               : JITSYM_OK;
}

jitsym_status jsym_registry_move(uintptr_t from, jitsym_function function)
{
    uint8_t inline_copy[JSYM_MAX_INLINE_RECORD];
    uintptr_t to = function.start;

    if (!is_out_of_line(&function))
        function.record = memcpy(inline_copy, function.record, function.record_length);
    jitsym_status status = reserve_for(&function);
    if (status)
        return settle(status);
    jsym_store_remove(from);
    free_range(to, jsym_function_end(&function));
    jsym_store_insert(&function);
    if (jsym_group_count)
        jsym_groups_note_moved(from, to);
    if (function.flags & JSYM_IS_PIECE)
        move_in_piece_set(from, to);
    jsym_notify_moved(&function, (const void *)from);
    return settle(JITSYM_OK);
}
