#include "registrar/sampling/tables.h"

#include "registrar/core/lock.h"
#include "registrar/core/module.h"
#include "registrar/sampling/sampler.h"

#include <pthread.h>

struct jsym_counts jsym_arcs;
struct jsym_counts jsym_samples;
struct jsym_counts jsym_stacks;
_Atomic uint64_t jsym_nanoseconds_truncated;
_Atomic uint64_t jsym_calls_skipped;

void jsym_reset_arcs(void)
{
    jsym_counts_reset(&jsym_arcs);
    jsym_calls_skipped = 0;
}

void jsym_reset_samples(void)
{
    jsym_counts_reset(&jsym_samples);
    jsym_counts_reset(&jsym_stacks);
    jsym_nanoseconds_truncated = 0;
}

static void restart_in_child(void)
{
    if (jsym_arcs.bank || jsym_arcs.dropped)
        jsym_reset_arcs();
    if (jsym_samples.bank)
        jsym_reset_samples();
    jsym_sampler_after_fork();
}

__attribute__((constructor(101))) static void reset_tables_at_fork(void)
{
    pthread_atfork(NULL, NULL, restart_in_child);
}

__attribute__((destructor(101))) static void free_tables_when_unloaded(void)
{
    if (!jsym_module_is_unloading() || !jsym_lock())
        return;
    jsym_sampler_wait_for_handlers();
    jsym_counts_stop(&jsym_arcs, !JSYM_IS_ONLY_THREAD);
    jsym_counts_stop(&jsym_samples, !JSYM_IS_ONLY_THREAD);
    jsym_counts_stop(&jsym_stacks, !JSYM_IS_ONLY_THREAD);
    jsym_unlock();
}

static uint64_t sum_of(const struct jsym_counts *counts)
{
    uint64_t sum = 0;

    for (uint32_t i = 0; i < jsym_counts_length(counts); i++)
        sum += jsym_count_of(jsym_counts_entry(counts, i));
    return sum;
}

jitsym_profile_totals jsym_profile_totals(void)
{
    return (jitsym_profile_totals){.arcs = jsym_arcs.bank ? jsym_arcs.bank->published : 0,
                                   .calls = sum_of(&jsym_arcs),
                                   .calls_dropped = jsym_arcs.dropped,
                                   .calls_skipped = jsym_calls_skipped,
                                   .nanoseconds_sampled = sum_of(&jsym_samples),
                                   .nanoseconds_dropped = jsym_samples.dropped,
                                   .nanoseconds_truncated = jsym_nanoseconds_truncated,
                                   .nanoseconds_without_stack = jsym_stacks.dropped};
}
