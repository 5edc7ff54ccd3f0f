/* The SIGPROF sampler, which adds to jsym_samples. Needs the library's lock. */
#ifndef JSYM_SAMPLER_H
#define JSYM_SAMPLER_H

#include <jitsym.h>

/* For the JIT: see <jitsym/profile.h>. */
jitsym_status jsym_sampler_start(unsigned rate);
void jsym_sampler_stop(void);

/* After a stop, other threads may still be in the signal handler. */
void jsym_sampler_wait_for_handlers(void);

/* For outputs: it runs until the last one lets go, or for longer if the JIT has started it too.
 * A hold counts, and needs its release, even if it fails. */
jitsym_status jsym_sampler_hold(void);
void jsym_sampler_release(void);

/* The signal handler calls the observer, if it is not NULL, with each sample's ucontext_t. */
typedef void jsym_sample_observer(const void *context, uint64_t nanoseconds);
void jsym_sampler_observe(jsym_sample_observer *observer);

/* The latest rate, or the default. */
unsigned jsym_sampler_rate(void);

/* A child inherits no timer. Async-signal-safe. */
void jsym_sampler_after_fork(void);

#endif
