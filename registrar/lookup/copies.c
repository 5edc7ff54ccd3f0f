#include "registrar/lookup/copies.h"

#include "format/arch.h"
#include "registrar/core/listeners.h"
#include "registrar/core/lock.h"
#include "registrar/core/module.h"
#include "registrar/core/registry.h"
#include "registrar/lookup/checkpoints.h"
#include "registrar/lookup/index.h"
#include "registrar/support/memory.h"

#include <pthread.h>

static atomic_bool enabled;
static _Atomic uintptr_t lowest_start = UINTPTR_MAX, highest_end;
static unsigned lookup_holds;
static jitsym_listener_id lookup_listener;
static struct jsym_copy *reserved;

bool jsym_lookup_is_on(void)
{
    return enabled;
}

bool jsym_is_outside_all_copies(uintptr_t pc)
{
    return enabled && (pc < lowest_start || pc >= highest_end);
}

jitsym_status jsym_find_copy(uintptr_t pc, const struct jsym_copy **copy)
{
    if (!enabled)
        return JITSYM_ERROR_LOOKUP_IS_OFF;
    const struct jsym_copy *below = (const struct jsym_copy *)jsym_index_floor(pc);
    if (!below)
        return JITSYM_ERROR_NOT_GENERATED_CODE;
    __builtin_prefetch(below->files);
    __builtin_prefetch((const char *)below->files + JSYM_CACHE_LINE);
    *copy = below;
    return pc < jsym_function_end(&below->function) ? JITSYM_OK : JITSYM_ERROR_NOT_GENERATED_CODE;
}

static void dispose_of_copy(struct jsym_garbage *garbage)
{
    jsym_release_references(&((struct jsym_copy *)garbage)->function);
    jsym_free(garbage);
}

static jitsym_status lookup_reserve(void *context, const jitsym_function *function)
{
    struct jsym_cursor ids = jsym_function_record(function).file_ids;
    size_t pointers = function->file_count * sizeof(struct jsym_shared *);
    size_t checkpoints = jsym_checkpoint_bytes(function);
    struct jsym_copy *copy =
        jsym_malloc(sizeof *copy + pointers + function->record_length + checkpoints);

    (void)context;
    if (!copy || !jsym_index_reserve()) {
        jsym_free(copy);
        return JITSYM_ERROR_NO_MEMORY;
    }
    copy->garbage.dispose = dispose_of_copy;
    copy->function = *function;
    copy->function.record =
        memcpy(copy->files + function->file_count, function->record, function->record_length);
    jsym_take_references(function);
    copy->shape = function->shape_id ? jsym_shared_item(function->shape_id) : NULL;
    for (unsigned i = 0; i < function->file_count; i++)
        copy->files[i] = jsym_shared_item(jsym_get_uleb(&ids));
    if (checkpoints)
        jsym_set_checkpoints(copy);
    reserved = copy;
    return JITSYM_OK;
}

static void lookup_emitted(void *context, const jitsym_function *function)
{
    (void)context;
    if (function->start < lowest_start)
        atomic_store_explicit(&lowest_start, function->start, memory_order_release);
    if (jsym_function_end(function) > highest_end)
        atomic_store_explicit(&highest_end, jsym_function_end(function), memory_order_release);
    jsym_index_insert(function->start, &reserved->garbage);
    reserved = NULL;
    jsym_collect(); /* a replay settles only once */
}

static void lookup_moved(void *context, const jitsym_function *function, const void *from)
{
    jsym_index_remove((uintptr_t)from);
    lookup_emitted(context, function);
}

static void lookup_freed(void *context, const jitsym_function *function)
{
    (void)context;
    jsym_index_remove(function->start);
}

static void lookup_settled(void *context)
{
    (void)context;
    if (reserved)
        dispose_of_copy(&reserved->garbage);
    reserved = NULL;
    jsym_index_settle();
}

static void clear_copies(void)
{
    enabled = false;
    jsym_index_clear();
    jsym_index_settle();
}

jitsym_status jsym_lookup_hold(void)
{
    static const jitsym_listener listener = {.struct_size = sizeof listener,
                                             .reserve = lookup_reserve,
                                             .emitted = lookup_emitted,
                                             .moved = lookup_moved,
                                             .freed = lookup_freed,
                                             .settled = lookup_settled};
    const unsigned flags = JITSYM_REPLAY | JSYM_BUILT_IN | JSYM_NEVER_CANCELS;
    jitsym_status status =
        lookup_holds ? JITSYM_OK : jsym_listeners_add(&listener, flags, &lookup_listener);

    if (status) {
        clear_copies();
        return status;
    }
    lookup_holds++;
    enabled = true;
    return JITSYM_OK;
}

void jsym_lookup_release(void)
{
    if (--lookup_holds)
        return;
    jsym_listeners_remove(lookup_listener, JSYM_BUILT_IN);
    clear_copies();
}

__attribute__((constructor(101))) static void forget_readers_at_fork(void)
{
    pthread_atfork(NULL, NULL, jsym_forget_readers);
}

__attribute__((destructor(101))) static void clear_index_when_unloaded(void)
{
    if (!jsym_module_is_unloading() || !jsym_lock())
        return;
    clear_copies();
    jsym_unlock();
}
