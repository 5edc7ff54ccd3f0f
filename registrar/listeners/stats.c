/* stats: the figures of jitsym_get_stats, as messages at exit. */
#include "registrar/core/stats.h"
#include "registrar/listeners/outputs.h"
#include "registrar/sampling/tables.h"
#include "registrar/support/report.h"

#include <inttypes.h>

static bool is_on;

static void print_amounts(const char *label, uint64_t functions, uint64_t code, uint64_t metadata)
{
    jsym_say(JITSYM_LOG_INFO,
             "%s: %" PRIu64 " functions, %" PRIu64 " code bytes, %" PRIu64 " metadata bytes", label,
             functions, code, metadata);
}

static void print_stats(void)
{
    if (!is_on)
        return;
    jitsym_stats stats = jsym_current_stats();
    jitsym_profile_totals totals = jsym_profile_totals();

    print_amounts("live", stats.live_functions, stats.live_code_bytes, stats.live_metadata_bytes);
    print_amounts("total", stats.total_functions, stats.total_code_bytes,
                  stats.total_metadata_bytes);
    if (stats.total_object_bytes)
        jsym_say(JITSYM_LOG_INFO, "objects: %" PRIu64 " bytes live, %" PRIu64 " in total",
                 stats.live_object_bytes, stats.total_object_bytes);
    if (totals.calls || totals.calls_dropped)
        jsym_say(JITSYM_LOG_INFO,
                 "calls: %" PRIu64 " on %" PRIu64 " arcs, %" PRIu64 " dropped, %" PRIu64 " skipped",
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

const struct jsym_output jsym_stats_output = {
    .open = open_stats, .close = close_stats, .at_exit = print_stats, .never_cancels = true};
