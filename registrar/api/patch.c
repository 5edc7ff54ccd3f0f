/* The calls of <jitsym/patch.h>. */
#include "registrar/debugger/patch.h"
#include "registrar/api/entry.h"
#include "registrar/core/lock.h"
#include "registrar/core/registry.h"
#include "registrar/core/store.h"
#include "registrar/core/undo.h"
#include "registrar/debugger/originals.h"
#include "registrar/debugger/range_move.h"
#include "registrar/support/memory.h"

#include <errno.h>
#include <jitsym/patch.h>
#include <pthread.h>

/* The thread whose bracket holds the lock, if any, and how many it has open. */
static _Atomic(pthread_t) patcher;
static unsigned open_brackets;

static bool is_patcher(void)
{
    pthread_t found = atomic_load_explicit(&patcher, memory_order_relaxed);
    return found && pthread_equal(found, pthread_self());
}

jitsym_status jitsym_begin_patch(const void *code, size_t size)
{
    jitsym_status status = code ? jsym_check_range(code, size) : JITSYM_ERROR_NULL_ADDRESS;

    if (is_patcher()) {
        open_brackets++;
        return JITSYM_ERROR_IN_CALLBACK;
    }
    if (status || !jsym_hook_has_trap())
        return status;
    if (!jsym_lock())
        return JITSYM_ERROR_IN_CALLBACK;
    patcher = pthread_self();
    open_brackets = 1;
    int callers_errno = errno;
    status = jsym_lift_breakpoints((struct jsym_range){(uintptr_t)code, (uintptr_t)code + size});
    errno = callers_errno;
    return status;
}

void jitsym_end_patch(void)
{
    if (!is_patcher() || --open_brackets)
        return;
    int callers_errno = errno;
    patcher = (pthread_t)0;
    jsym_restore_breakpoints();
    jsym_unlock();
    errno = callers_errno;
}

/* Moving a range ------------------------------------------------------------------------------- */

static void count_visit(void *count, const jitsym_function *function)
{
    (void)function;
    ++*(size_t *)count;
}

static jitsym_status find_functions(struct jsym_range_move *move)
{
    struct jsym_range from = move->from;

    jsym_store_for_each(from.start, from.end, count_visit, &move->count);
    move->functions = jsym_malloc((move->count + 1) * sizeof *move->functions);
    if (!move->functions || jsym_pending_backups)
        return JITSYM_ERROR_NO_MEMORY;
    jsym_store_read(from.start, from.end, move->functions, move->count);
    return move->count && (move->functions->start < from.start ||
                           jsym_function_end(&move->functions[move->count - 1]) > from.end)
               ? JITSYM_ERROR_INVALID_ARGUMENT
               : JITSYM_OK;
}

/* In memmove's order, so that none lands on one that has yet to move. */
static jitsym_status move_in_registry(const struct jsym_range_move *move)
{
    struct jsym_range from = move->from;
    struct jsym_range to = move->to;
    bool is_downward = to.start < from.start;
    jitsym_status result = JITSYM_OK;

    if (is_downward)
        jsym_registry_remove_range(to.start, to.end < from.start ? to.end : from.start);
    else
        jsym_registry_remove_range(to.start > from.end ? to.start : from.end, to.end);
    for (size_t i = 0; i < move->count; i++) {
        uintptr_t start = move->functions[is_downward ? i : move->count - 1 - i].start;
        jitsym_function moved;
        /* A piece has gone with any other piece of its function. */
        if (jsym_registry_check_move(start, start - from.start + to.start, &moved))
            continue;
        jitsym_status status = jsym_registry_move(start, moved);
        if (status) {
            jsym_registry_remove(start);
            result = status;
        }
    }
    return result;
}

static jitsym_status move_range(struct jsym_range_move *move)
{
    jitsym_status status = find_functions(move);

    if (status || move->from.start == move->to.start)
        return status;
    if (!jsym_originals_withdraw_in(move->from, false) ||
        !jsym_originals_withdraw_in(move->to, false) || !jsym_begin_range_move(move))
        return JITSYM_ERROR_NO_MEMORY;
    status = move_in_registry(move);
    struct jsym_range lost = jsym_add_moved_functions(move);
    if (lost.end) {
        jsym_registry_remove_range(lost.start, lost.end);
        status = JITSYM_ERROR_NO_MEMORY;
    }
    jsym_end_range_move(move);
    return status;
}

jitsym_status jitsym_move_range(const void *from, size_t size, const void *to)
{
    if (!from || !to)
        return JITSYM_ERROR_NULL_ADDRESS;
    if (!size)
        return JITSYM_OK;

    jitsym_status status = jsym_check_range(from, size);
    if (status || (status = jsym_check_range(to, size)) || jsym_is_dormant() ||
        (status = jsym_enter()))
        return status;
    struct jsym_range_move move = {.from = {(uintptr_t)from, (uintptr_t)from + size},
                                   .to = {(uintptr_t)to, (uintptr_t)to + size}};
    status = move_range(&move);
    jsym_free(move.functions);
    return jsym_leave(status);
}
