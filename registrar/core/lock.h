/* The one lock that guards all of the library's state. It is held across a threaded fork. */
#ifndef JSYM_LOCK_H
#define JSYM_LOCK_H

#include <stdbool.h>
#include <stdint.h>

#if __has_include(<sys/single_threaded.h>)
#include <sys/single_threaded.h>
#define JSYM_IS_ONLY_THREAD __libc_single_threaded
#else
#define JSYM_IS_ONLY_THREAD false
#endif

/* Returns false, and takes nothing, if this thread holds the lock: the call came from a callback.
 */
bool jsym_lock(void);
void jsym_unlock(void);

/* Call with the lock held, before running code that may reach a cancellation point. Cancellation
 * stays off until jsym_unlock, so that a dying thread never takes the lock with it. Such code
 * may also set errno, which jsym_unlock then puts back. */
void jsym_hold_off_cancellation(void);

/* Rises with each fork, in both parent and child. Needs the lock. */
extern uint64_t jsym_fork_count;

#endif
