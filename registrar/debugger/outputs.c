#include "registrar/debugger/outputs.h"

#include "registrar/announce/holds.h"
#include "registrar/debugger/batches.h"
#include "registrar/debugger/originals.h"
#include "registrar/debugger/parking.h"
#include "registrar/debugger/stray_breakpoints.h"
#include "registrar/partition/slots.h"
#include "registrar/support/memory.h"
#include "registrar/support/report.h"
#include "registrar/support/switches.h"

struct debugger_output {
    struct jsym_partition partition;
    /* In the current call: */
    bool has_begun;
    bool has_new_code;
    bool overwrote_code;
};

/* Has the debugger take its breakpoints out of the old code, repairs the new, and only then places
 * the function. Returns false if memory has run out. */
static bool place_after_repair(struct jsym_partition *partition, jitsym_function function,
                               const jitsym_function *departed, struct jsym_code_snapshot *snapshot)
{
    struct jsym_parking parking;

    if (!jsym_park(&parking, partition, &function, 1))
        return false;
    if (departed)
        jsym_partition_erase(partition, departed, !jsym_snapshot_overlaps_itself(snapshot));
    jsym_replant_traps(snapshot);
    jsym_partition_announce(partition);
    jsym_repair_code(snapshot, &function, 1);
    jsym_partition_place(partition, &function);
    jsym_unpark(&parking, partition);
    return true;
}

/* `departed` is the function at its old address, or NULL if it is new. */
static bool place_if_breakpoints_may_stray(struct debugger_output *output,
                                           const jitsym_function *function,
                                           const jitsym_function *departed)
{
    struct jsym_code_snapshot snapshot;

    bool may_have_left_trap =
        departed && (output->partition.has_debugger || output->partition.had_debugger);
    if (jsym_debugger() != JSYM_DEBUGGER && !may_have_left_trap)
        return false;
    bool overwrote_code =
        jsym_announcer_note_code(&output->partition.announcer, jsym_function_range(function)) ||
        output->overwrote_code;
    if ((!departed && !overwrote_code) ||
        !jsym_snapshot_code(&snapshot, function->start, (departed ? departed : function)->start,
                            function->size))
        return false;
    bool placed = (overwrote_code || jsym_snapshot_overlaps_itself(&snapshot) ||
                   jsym_snapshot_may_have_trap(&snapshot)) &&
                  place_after_repair(&output->partition, *function, departed, &snapshot);
    jsym_snapshot_free(&snapshot);
    return placed;
}

/* Then range_move.c adds the functions, all at once and afterwards. */
static bool is_moving_range(const struct debugger_output *output)
{
    return JITSYM_WITH_PATCH && output->partition.range_move_target.end;
}

static struct debugger_output *begin_call(struct debugger_output *output)
{
    if (!output->has_begun && !is_moving_range(output)) {
        jsym_observe_debugger();
        output->partition.had_debugger = output->partition.has_debugger;
        output->partition.has_debugger = jsym_debugger() == JSYM_DEBUGGER;
    }
    output->has_begun = true;
    return output;
}

static void erase_for_range_move(struct jsym_partition *partition, const jitsym_function *function)
{
    if (jsym_partition_holds(partition, function))
        jsym_partition_erase(
            partition, function,
            !jsym_ranges_overlap(jsym_function_range(function), partition->range_move_target));
}

static jitsym_status on_reserve(void *context, const jitsym_function *function)
{
    struct debugger_output *output = begin_call(context);

    if (is_moving_range(output))
        return JITSYM_OK;
    output->has_new_code = true;
    return jsym_partition_reserve(&output->partition, function) ? JITSYM_OK
                                                                : JITSYM_ERROR_NO_MEMORY;
}

static void on_emitted(void *context, const jitsym_function *function)
{
    struct debugger_output *output = context;

    if (jsym_is_excluded(function))
        jsym_partition_unreserve(&output->partition);
    else if (!place_if_breakpoints_may_stray(output, function, NULL))
        jsym_partition_place(&output->partition, function);
}

static void on_moved(void *context, const jitsym_function *function, const void *from)
{
    struct debugger_output *output = context;
    struct jsym_partition *partition = &output->partition;
    jitsym_function departed = *function;

    departed.start = (uintptr_t)from;
    jsym_invalidate_merge(partition, jsym_function_range(&departed));
    if (is_moving_range(output)) {
        erase_for_range_move(partition, &departed);
        return;
    }
    if (jsym_is_excluded(function) || place_if_breakpoints_may_stray(output, function, &departed))
        return;
    if (jsym_ranges_overlap(jsym_function_range(function), jsym_function_range(&departed))) {
        jsym_partition_erase(partition, &departed, false);
        jsym_partition_place(partition, function);
        return;
    }
    /* The new place goes on the list before the old one leaves it. */
    bool joins_a_symfile = partition->reserved.host && partition->reserved.host->listing.listed;
    jsym_partition_place(partition, function);
    if (!joins_a_symfile)
        jsym_announcer_run_round(&partition->announcer);
    jsym_partition_erase(partition, &departed, true);
}

static void on_freed(void *context, const jitsym_function *function)
{
    struct debugger_output *output = begin_call(context);

    jsym_invalidate_merge(&output->partition, jsym_function_range(function));
    if (is_moving_range(output))
        erase_for_range_move(&output->partition, function);
    else if (!jsym_is_excluded(function))
        jsym_partition_erase(&output->partition, function, !output->has_new_code);
    output->overwrote_code = output->has_new_code;
}

static void on_settled(void *context)
{
    struct debugger_output *output = context;

    if (!is_moving_range(output))
        jsym_partition_settle(&output->partition);
    if (output->has_new_code)
        jsym_batches_note_code(output->partition.announcer.latest_added.start);
    output->has_begun = output->has_new_code = output->overwrote_code = false;
}

static jitsym_status open_with_format(jitsym_listener *listener, const struct jsym_format *format)
{
    struct debugger_output *output = jsym_malloc(sizeof *output);

    if (!output)
        return JITSYM_ERROR_NO_MEMORY;
    *output = (struct debugger_output){.partition = {.format = format, .clock = 1}};
    jsym_originals_attach(&output->partition);
    listener->context = output;
    listener->reserve = on_reserve;
    listener->emitted = on_emitted;
    listener->moved = on_moved;
    listener->freed = on_freed;
    listener->settled = on_settled;
    return JITSYM_OK;
}

static jitsym_status open_gdb(jitsym_listener *listener)
{
    return open_with_format(listener, &jsym_dwarf_format);
}

static jitsym_status open_gdb_reader(jitsym_listener *listener)
{
    static struct jsym_reporter reporter = {.word = "gdb-reader"};

    if (jsym_host_arch->program_counter == JSYM_NO_REGISTER) {
        jsym_report_failure(&reporter, "GDB lets no reader unwind on this architecture",
                            "use the gdb output");
        return JITSYM_ERROR_OUTPUT_FAILED;
    }
    return open_with_format(listener, &jsym_compact_format);
}

/* LLDB 14 loses a `next` or `finish` whose function's symfile is replaced meanwhile, and may then
 * crash. So here, none ever is. */
static jitsym_status open_lldb(jitsym_listener *listener)
{
    jitsym_status status = open_gdb(listener);

    if (!status)
        ((struct debugger_output *)listener->context)->partition.never_merges = true;
    return status;
}

static void close_debugger_output(void *context)
{
    struct debugger_output *output = context;

    jsym_originals_detach(&output->partition);
    jsym_partition_clear(&output->partition);
    jsym_free(output);
}

const struct jsym_output jsym_gdb_output = {
    .open = open_gdb, .close = close_debugger_output, .never_cancels = true};
const struct jsym_output jsym_lldb_output = {
    .open = open_lldb, .close = close_debugger_output, .never_cancels = true};
const struct jsym_output jsym_gdb_reader_output = {
    .open = open_gdb_reader, .close = close_debugger_output, .never_cancels = true};
