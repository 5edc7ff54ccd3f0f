/* The listeners, and the dispatch of events to them. Needs the library's lock. */
#ifndef JSYM_LISTENERS_H
#define JSYM_LISTENERS_H

#include <jitsym/listener.h>
#include <stdbool.h>

/* With the public flags: the callbacks reach no cancellation point, so none need be held off. */
#define JSYM_NEVER_CANCELS 0x80000000u

/* The listener is the library's own, so an id from the JIT must never remove it. */
#define JSYM_BUILT_IN 0x40000000u

jitsym_status jsym_listeners_add(const jitsym_listener *listener, unsigned flags,
                                 jitsym_listener_id *id);

/* Safe during a dispatch. `flags` is JSYM_BUILT_IN for such a listener, and otherwise 0. */
jitsym_status jsym_listeners_remove(jitsym_listener_id id, unsigned flags);

void jsym_listeners_remove_all(void);

bool jsym_listeners_exist(void);

/* Frees the removed listeners. Call it when no dispatch is under way. */
void jsym_listeners_sweep(void);

jitsym_status jsym_notify_reserve(const jitsym_function *function);
void jsym_notify_emitted(const jitsym_function *function);
void jsym_notify_moved(const jitsym_function *function, const void *from);
void jsym_notify_freed(const jitsym_function *function);
void jsym_notify_settled(void);

#endif
