/* The calls of <jitsym/profile.h>. */
#include "registrar/api/config.h"
#include "registrar/api/entry.h"
#include "registrar/core/lock.h"
#include "registrar/sampling/sampler.h"
#include "registrar/sampling/tables.h"
#include "registrar/support/sized_result.h"

enum { DEFAULT_ARC_CAPACITY = 65536 };

static jitsym_status enter(void)
{
    jitsym_status status = jsym_enter();

    if (!status)
        jsym_hold_off_cancellation();
    return status;
}

static jitsym_status run_locked(void (*action)(void))
{
    jitsym_status status = enter();

    if (status)
        return status;
    action();
    return jsym_leave(JITSYM_OK);
}

/* Arcs ----------------------------------------------------------------------------------------- */

static jitsym_status start_arcs(uint32_t capacity)
{
    if (jsym_arcs.bank)
        return capacity <= jsym_arcs.bank->capacity ? JITSYM_OK : JITSYM_ERROR_TABLE_EXISTS;
    return jsym_counts_start(&jsym_arcs, capacity ? capacity : DEFAULT_ARC_CAPACITY)
               ? JITSYM_OK
               : JITSYM_ERROR_NO_MEMORY;
}

jitsym_status jitsym_start_arcs(size_t capacity)
{
    jitsym_status status = capacity > JITSYM_MAX_ARCS ? JITSYM_ERROR_OUT_OF_RANGE : enter();
    return status ? status : jsym_leave(start_arcs((uint32_t)capacity));
}

void jitsym_count_arc(const void *caller_pc, const void *callee_pc)
{
    jsym_counts_add(&jsym_arcs, (uintptr_t)caller_pc, (uintptr_t)callee_pc, 1);
}

jitsym_status jitsym_for_each_arc(jitsym_arc_visitor *visit, void *context)
{
    jitsym_status status = visit ? enter() : JITSYM_ERROR_INVALID_ARGUMENT;

    if (status)
        return status;
    for (uint32_t i = 0; i < jsym_counts_length(&jsym_arcs); i++) {
        const struct jsym_count *entry = jsym_counts_entry(&jsym_arcs, i);
        uint64_t count = jsym_count_of(entry);
        if (count)
            visit(context,
                  &(jitsym_arc){(const void *)entry->ends[0], (const void *)entry->ends[1], count});
    }
    return jsym_leave(JITSYM_OK);
}

jitsym_status jitsym_reset_arcs(void)
{
    return run_locked(jsym_reset_arcs);
}

/* Samples -------------------------------------------------------------------------------------- */

jitsym_status jitsym_start_sampling(unsigned rate)
{
    jitsym_status status = rate > JITSYM_MAX_SAMPLE_RATE ? JITSYM_ERROR_OUT_OF_RANGE : enter();
    return status ? status : jsym_leave(jsym_sampler_start(rate));
}

jitsym_status jitsym_stop_sampling(void)
{
    return run_locked(jsym_sampler_stop);
}

jitsym_status jitsym_reset_samples(void)
{
    return run_locked(jsym_reset_samples);
}

/* Results -------------------------------------------------------------------------------------- */

jitsym_status jitsym_write_profiles(void)
{
    jitsym_status status = enter();
    return status ? status : jsym_leave(jsym_config_save());
}

jitsym_status jitsym_get_profile_totals(jitsym_profile_totals *totals)
{
    jitsym_status status = enter();

    if (status)
        return status;
    jitsym_profile_totals result = jsym_profile_totals();
    return jsym_leave(
        jsym_hand_over(totals, &result, sizeof result,
                       JSYM_SIZE_THROUGH(jitsym_profile_totals, nanoseconds_dropped)));
}
