/* stats: jitsym_get_stats, and its figures on standard error at exit. */
#include "registrar/core/groups.h"
#include "registrar/core/lock.h"
#include "registrar/core/registry.h"
#include "registrar/entry.h"
#include "registrar/listeners/outputs.h"
#include "registrar/sampling/tables.h"
#include "registrar/support/report.h"
#include "registrar/support/sized_result.h"

#include <inttypes.h>
#include <jitsym/stats.h>

static bool is_on;

static jitsym_stats current_stats(void)
{
    struct jsym_amounts added = jsym_registry_added;
    struct jsym_amounts freed = jsym_registry_freed;

    return (jitsym_stats){.live_functions = added.functions - freed.functions,
                          .live_code_bytes = added.code_bytes - freed.code_bytes,
                          .live_metadata_bytes = added.record_bytes - freed.record_bytes,
                          .total_functions = added.functions,
                          .total_code_bytes = added.code_bytes,
                          .total_metadata_bytes = added.record_bytes,
                          .live_object_bytes = jsym_object_bytes_added - jsym_object_bytes_freed,
                          .total_object_bytes = jsym_object_bytes_added};
}

jitsym_status jitsym_get_stats(jitsym_stats *stats)
{
    bool outermost = jsym_lock();
    jitsym_stats result = current_stats();
    jitsym_status status = jsym_hand_over(stats, &result, sizeof result,
                                          JSYM_SIZE_THROUGH(jitsym_stats, total_metadata_bytes));

    return outermost ? jsym_leave(status) : status;
}

static void print_amounts(const char *label, uint64_t functions, uint64_t code, uint64_t metadata)
{
    jsym_say("%s: %" PRIu64 " functions, %" PRIu64 " code bytes, %" PRIu64 " metadata bytes", label,
             functions, code, metadata);
}

static void print_stats(void)
{
    if (!is_on)
        return;
    jitsym_stats stats = current_stats();
    jitsym_profile_totals totals = jsym_profile_totals();

    print_amounts("live", stats.live_functions, stats.live_code_bytes, stats.live_metadata_bytes);
    print_amounts("total", stats.total_functions, stats.total_code_bytes,
                  stats.total_metadata_bytes);
    if (stats.total_object_bytes)
        jsym_say("objects: %" PRIu64 " bytes live, %" PRIu64 " in total", stats.live_object_bytes,
                 stats.total_object_bytes);
    if (totals.calls || totals.calls_dropped)
        jsym_say("calls: %" PRIu64 " on %" PRIu64 " arcs, %" PRIu64 " dropped, %" PRIu64 " skipped",
                 totals.calls, totals.arcs, totals.calls_dropped, totals.calls_skipped);
}

/* The registry does the counting, so this listener has no callbacks. */
static jitsym_status open_stats(jitsym_listener *listener)
{
    (void)listener;
    is_on = true;
    return JITSYM_OK;
}

static void close_stats(void *context)
{
    (void)context;
    is_on = false;
}

const struct jsym_output jsym_stats_output = {.word = "stats",
                                              .open = open_stats,
                                              .close = close_stats,
                                              .at_exit = print_stats,
                                              .never_cancels = true};
