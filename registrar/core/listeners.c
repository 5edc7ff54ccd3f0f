#include "registrar/core/listeners.h"

#include "registrar/core/lock.h"
#include "registrar/core/store.h"
#include "registrar/support/memory.h"

/* A removed listener has id 0 and no callbacks, and stays on the list until the next sweep. */
struct listener {
    struct listener *next;
    jitsym_listener_id id;
    bool may_cancel;
    bool is_built_in;
    jitsym_listener callbacks;
};

static struct listener *listeners;
static bool sweep_is_due;

static void *context_for_call(const struct listener *listener)
{
    if (listener->may_cancel)
        jsym_hold_off_cancellation();
    return listener->callbacks.context;
}

static jitsym_status ask_to_reserve(const struct listener *l, const jitsym_function *function)
{
    return l->callbacks.reserve ? l->callbacks.reserve(context_for_call(l), function) : JITSYM_OK;
}

static void tell_emitted(const struct listener *l, const jitsym_function *function)
{
    if (l->callbacks.emitted)
        l->callbacks.emitted(context_for_call(l), function);
}

static void tell_settled(const struct listener *l)
{
    if (l->callbacks.settled)
        l->callbacks.settled(context_for_call(l));
}

jitsym_status jsym_notify_reserve(const jitsym_function *function)
{
    jitsym_status status = JITSYM_OK;
    for (const struct listener *l = listeners; l && !status; l = l->next)
        status = ask_to_reserve(l, function);
    return status;
}

void jsym_notify_emitted(const jitsym_function *function)
{
    for (const struct listener *l = listeners; l; l = l->next)
        tell_emitted(l, function);
}

void jsym_notify_moved(const jitsym_function *function, const void *from)
{
    for (const struct listener *l = listeners; l; l = l->next)
        if (l->callbacks.moved)
            l->callbacks.moved(context_for_call(l), function, from);
}

void jsym_notify_freed(const jitsym_function *function)
{
    for (const struct listener *l = listeners; l; l = l->next)
        if (l->callbacks.freed)
            l->callbacks.freed(context_for_call(l), function);
}

void jsym_notify_settled(void)
{
    for (const struct listener *l = listeners; l; l = l->next)
        tell_settled(l);
}

struct replay {
    const struct listener *listener;
    jitsym_status status;
};

static void replay_function(void *context, const jitsym_function *function)
{
    struct replay *replay = context;

    if (!replay->status)
        replay->status = ask_to_reserve(replay->listener, function);
    if (!replay->status)
        tell_emitted(replay->listener, function);
}

static void silence(struct listener *listener)
{
    *listener = (struct listener){.next = listener->next};
    sweep_is_due = true;
}

jitsym_status jsym_listeners_add(const jitsym_listener *callbacks, unsigned flags,
                                 jitsym_listener_id *id)
{
    static jitsym_listener_id last_id;
    struct listener **end = &listeners;
    size_t count = 0;

    for (; *end; end = &(*end)->next)
        count += (*end)->id != 0;
    if (count == JITSYM_MAX_LISTENERS)
        return JITSYM_ERROR_OUT_OF_RANGE;
    struct listener *listener = jsym_malloc(sizeof *listener);
    if (!listener)
        return JITSYM_ERROR_NO_MEMORY;
    *listener = (struct listener){.id = ++last_id,
                                  .may_cancel = !(flags & JSYM_NEVER_CANCELS),
                                  .is_built_in = flags & JSYM_BUILT_IN,
                                  .callbacks = *callbacks};
    *end = listener;
    if (id)
        *id = listener->id;

    struct replay replay = {listener, JITSYM_OK};
    if (flags & JITSYM_REPLAY) {
        jsym_store_for_each(0, UINTPTR_MAX, replay_function, &replay);
        tell_settled(listener);
    }
    if (replay.status) {
        silence(listener);
        if (id)
            *id = 0;
    }
    return replay.status;
}

jitsym_status jsym_listeners_remove(jitsym_listener_id id, unsigned flags)
{
    for (struct listener *l = listeners; l && id; l = l->next) {
        if (l->id == id && l->is_built_in == (flags == JSYM_BUILT_IN)) {
            silence(l);
            return JITSYM_OK;
        }
    }
    return JITSYM_ERROR_UNKNOWN_LISTENER;
}

void jsym_listeners_remove_all(void)
{
    for (struct listener *l = listeners; l; l = l->next)
        silence(l);
}

bool jsym_listeners_exist(void)
{
    return listeners != NULL;
}

void jsym_listeners_sweep(void)
{
    if (!sweep_is_due)
        return;
    sweep_is_due = false;
    for (struct listener **link = &listeners; *link;) {
        struct listener *listener = *link;
        if (listener->id) {
            link = &listener->next;
        } else {
            *link = listener->next;
            jsym_free(listener);
        }
    }
}
