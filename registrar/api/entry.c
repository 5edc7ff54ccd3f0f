/* The public calls other than the builder's: argument checks and locking around the core. */
#include "registrar/api/entry.h"

#include "registrar/announce/descriptor.h"
#include "registrar/announce/stops.h"
#include "registrar/api/changes.h"
#include "registrar/api/config.h"
#include "registrar/core/listeners.h"
#include "registrar/core/lock.h"
#include "registrar/core/module.h"
#include "registrar/core/peers.h"
#include "registrar/core/stats.h"
#include "registrar/core/store.h"
#include "registrar/core/undo.h"
#include "registrar/debugger/originals.h"
#include "registrar/support/sized_result.h"

atomic_bool jsym_dormant;

/* Does what an earlier lack of memory has left undone. */
static inline void retry_pending_work(void)
{
    if (__builtin_expect(jsym_pending_backups || jsym_pending_groups, 0)) {
        jsym_restore_backups();
        jsym_originals_retry();
    }
}

static void update_dormancy(void)
{
    jsym_listeners_sweep();
    bool dormant = jsym_config_has_started() && !jsym_listeners_exist() && !jsym_store_count() &&
                   !jsym_pending_backups;
    /* Other threads read this on every call, so leave its cache line alone if possible. */
    if (dormant != jsym_is_dormant())
        atomic_store_explicit(&jsym_dormant, dormant, memory_order_relaxed);
}

jitsym_status jsym_enter(void)
{
    if (!jsym_lock())
        return JITSYM_ERROR_IN_CALLBACK;
    retry_pending_work();
    if (jsym_config_has_started())
        return JITSYM_OK;
    jitsym_status status = jsym_config_start();
    update_dormancy();
    return status ? jsym_leave(status) : JITSYM_OK;
}

jitsym_status jsym_leave(jitsym_status status)
{
    retry_pending_work();
    update_dormancy();
    jsym_unlock();
    return status;
}

/* For a plugin that holds the static library. It runs after the plugin's own destructors, which may
 * have destroyed what its listeners use, and after the exit handler that saves the profiles. */
__attribute__((destructor(102))) static void clear_when_unloaded(void)
{
    if (!jsym_module_can_be_unloaded() || !jsym_lock())
        return;
    jsym_hold_off_cancellation();
    if (jsym_module_is_unloading()) {
        jsym_config_stop();
        jsym_listeners_remove_all();
        jsym_remove_functions_in(0, UINTPTR_MAX);
    }
    jsym_end_looking_for_stops();
    jsym_descriptor_leave();
    if (jsym_module_is_unloading())
        jsym_leave_peers();
    jsym_leave(JITSYM_OK);
}

jitsym_status jitsym_configure(const char *outputs)
{
    return jsym_lock() ? jsym_leave(jsym_config_apply(outputs)) : JITSYM_ERROR_IN_CALLBACK;
}

jitsym_status jitsym_remove(const void *code)
{
    if (!code)
        return JITSYM_ERROR_NULL_ADDRESS;
    if (jsym_is_dormant())
        return JITSYM_OK;
    jitsym_status status = jsym_enter();
    if (status)
        return status;
    return jsym_leave(jsym_is_dormant() ? JITSYM_OK : jsym_remove_function((uintptr_t)code));
}

jitsym_status jitsym_remove_range(const void *start, size_t size)
{
    jitsym_status status = jsym_check_range(start, size);

    if (status || jsym_is_dormant())
        return status;
    if (!jsym_lock())
        return JITSYM_ERROR_IN_CALLBACK;
    jsym_remove_functions_in((uintptr_t)start, (uintptr_t)start + size);
    return jsym_leave(JITSYM_OK);
}

jitsym_status jitsym_move(const void *from, const void *to)
{
    if (!from || !to)
        return JITSYM_ERROR_NULL_ADDRESS;
    if (jsym_is_dormant())
        return JITSYM_OK;
    jitsym_status status = jsym_enter();
    if (status)
        return status;
    return jsym_leave(jsym_is_dormant() ? JITSYM_OK
                                        : jsym_move_function((uintptr_t)from, (uintptr_t)to));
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
        group->references++;
    jsym_remove_backups_of(group);
    jsym_remove_members(group);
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

jitsym_status jitsym_for_each(const void *start, size_t size, jitsym_function_visitor *visit,
                              void *context)
{
    jitsym_status status = visit ? jsym_check_range(start, size) : JITSYM_ERROR_INVALID_ARGUMENT;

    if (status)
        return status;
    bool outermost = jsym_lock();
    if (outermost) {
        jsym_hold_off_cancellation();
        retry_pending_work();
    }
    jsym_store_for_each((uintptr_t)start, (uintptr_t)start + size, visit, context);
    return outermost ? jsym_leave(JITSYM_OK) : JITSYM_OK;
}

jitsym_status jitsym_add_listener(const jitsym_listener *listener, unsigned flags,
                                  jitsym_listener_id *id)
{
    if (id)
        *id = 0;
    if (!jsym_is_understood(listener, sizeof *listener) || flags & ~JITSYM_REPLAY)
        return JITSYM_ERROR_INVALID_ARGUMENT;
    jitsym_status status = jsym_enter();
    if (status)
        return status;
    /* Already now, or calls from the replay would succeed as if there were nothing to record. */
    atomic_store_explicit(&jsym_dormant, false, memory_order_relaxed);
    return jsym_leave(jsym_listeners_add(listener, flags, id));
}

jitsym_status jitsym_remove_listener(jitsym_listener_id id)
{
    bool outermost = jsym_lock();
    jitsym_status status = jsym_listeners_remove(id, 0);
    return outermost ? jsym_leave(status) : status;
}

jitsym_status jitsym_get_stats(jitsym_stats *stats)
{
    bool outermost = jsym_lock();
    jitsym_stats result = jsym_current_stats();
    jitsym_status status = jsym_hand_over(stats, &result, sizeof result,
                                          JSYM_SIZE_THROUGH(jitsym_stats, total_metadata_bytes));

    return outermost ? jsym_leave(status) : status;
}
