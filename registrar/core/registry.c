#include "registrar/core/registry.h"

#include "registrar/core/listeners.h"
#include "registrar/core/shared.h"
#include "registrar/core/store.h"
#include "registrar/debugger/originals.h"
#include "registrar/scopes/section.h"

#include <stdlib.h>

struct jsym_amounts jsym_registry_added, jsym_registry_freed;

static void count_in(struct jsym_amounts *amounts, const jitsym_function *function)
{
    amounts->functions++;
    amounts->code_bytes += function->size;
    amounts->record_bytes += function->record_length;
}

static bool is_far(const jitsym_function *function)
{
    return function->record_length > JSYM_MAX_INLINE_RECORD;
}

static bool find_exactly(uintptr_t start, jitsym_function *function)
{
    return jsym_store_first(start, start + 1, function) && function->start == start;
}

/* An original object describes its functions all together, so it goes before any of them changes.
 */
static void withdraw_objects(uintptr_t start, uintptr_t end, bool is_dying)
{
    if (jsym_group_count)
        jsym_originals_withdraw_in((struct jsym_range){start, end}, is_dying);
}

static void free_function(const jitsym_function *function)
{
    struct jsym_record record = jsym_function_record(function);

    jsym_notify_freed(function);
    count_in(&jsym_registry_freed, function);
    jsym_shared_release(record.file_ids, record.shape_id);
    if (jsym_has_scopes(function))
        jitsym_types_release(jsym_read_scopes(function).types);
    jsym_store_remove(function->start);
    if (jsym_group_count)
        jsym_groups_note_freed(function->start);
    if (is_far(function))
        free((void *)function->record);
}

static void free_range(uintptr_t start, uintptr_t end)
{
    jitsym_function function;
    while (jsym_store_first(start, end, &function))
        free_function(&function);
}

static jitsym_status reserve_for(const jitsym_function *function)
{
    withdraw_objects(function->start, jsym_function_end(function), false);
    return jsym_store_reserve() ? jsym_notify_reserve(function) : JITSYM_ERROR_NO_MEMORY;
}

static jitsym_status settle(jitsym_status status)
{
    jsym_notify_settled();
    jsym_store_trim();
    return status;
}

jitsym_status jsym_registry_add(const jitsym_function *function)
{
    jitsym_function stored = *function;
    uint8_t *far_copy = NULL;

    if (is_far(function)) {
        far_copy = malloc(function->record_length);
        if (!far_copy)
            return JITSYM_ERROR_NO_MEMORY;
        stored.record = memcpy(far_copy, function->record, function->record_length);
    }
    jitsym_status status = reserve_for(&stored);
    if (status) {
        free(far_copy);
        return settle(status);
    }
    free_range(stored.start, jsym_function_end(&stored));
    jsym_store_insert(&stored);
    if (jsym_group_count)
        jsym_groups_note_added(stored.start);
    count_in(&jsym_registry_added, &stored);
    if (jsym_has_scopes(&stored))
        jsym_types_retain(jsym_read_scopes(&stored).types);
    jsym_notify_emitted(&stored);
    return settle(JITSYM_OK);
}

jitsym_status jsym_registry_remove(uintptr_t start)
{
    jitsym_function function;

    if (!find_exactly(start, &function))
        return JITSYM_ERROR_UNKNOWN_ADDRESS;
    withdraw_objects(start, start + 1, true);
    free_function(&function);
    return settle(JITSYM_OK);
}

void jsym_registry_remove_range(uintptr_t start, uintptr_t end)
{
    withdraw_objects(start, end, true);
    free_range(start, end);
    settle(JITSYM_OK);
}

jitsym_status jsym_registry_move(uintptr_t from, uintptr_t to)
{
    uint8_t inline_copy[JSYM_MAX_INLINE_RECORD];
    jitsym_function function;

    if (!find_exactly(from, &function))
        return JITSYM_ERROR_UNKNOWN_ADDRESS;
    if (function.size > UINTPTR_MAX - to)
        return JITSYM_ERROR_RANGE_WRAPS;
    if (from == to)
        return JITSYM_OK;

    withdraw_objects(from, from + 1, false);
    function.start = to;
    if (!is_far(&function))
        function.record = memcpy(inline_copy, function.record, function.record_length);
    jitsym_status status = reserve_for(&function);
    if (status)
        return settle(status);
    jsym_store_remove(from);
    free_range(to, jsym_function_end(&function));
    jsym_store_insert(&function);
    if (jsym_group_count)
        jsym_groups_note_moved(from, to);
    jsym_notify_moved(&function, (const void *)from);
    return settle(JITSYM_OK);
}
