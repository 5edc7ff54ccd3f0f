#include "registrar/debugger/outputs.h"

#include "registrar/debugger/gdb_command.h"
#include "registrar/debugger/originals.h"
#include "registrar/debugger/partition.h"
#include "registrar/debugger/stray_breakpoints.h"
#include "registrar/support/report.h"

#include <stdlib.h>

struct debugger_output {
    struct jsym_partition partition;
    bool freed_in_this_call;
};

static void run_round(struct jsym_partition *partition)
{
    jsym_announcer_run_round(&partition->announcer, partition->weight);
}

/* Has the debugger take its breakpoints out of the old code, repairs the new, and only then places
 * the function. GDB disables a breakpoint whose function is missing at a re-set, so meanwhile a
 * decoy stands for it, in memory where traps do no harm. Returns false if memory has run out. */
static bool place_after_repair(struct jsym_partition *partition, const jitsym_function *function,
                               const jitsym_function *departed, struct jsym_code_snapshot *snapshot)
{
    void *harmless = calloc(1, function->size);
    jitsym_function stand_in = *function;
    struct jsym_symfile *decoy = NULL;

    stand_in.start = (uintptr_t)harmless;
    if (harmless)
        decoy = jsym_symfile_for_one(&partition->announcer.spares, partition->format, &stand_in);
    if (decoy) {
        jsym_announcer_queue(&partition->announcer, decoy);
        jsym_announcer_note_arrival(&partition->announcer, &stand_in);
        partition->announcer.newcomer = decoy;
        if (departed)
            jsym_partition_erase(partition, departed);
        jsym_replant_traps(snapshot);
        run_round(partition);
        jsym_repair_code(snapshot);

        jsym_partition_place(partition, function);
        jsym_announcer_retire(&partition->announcer, decoy);
        run_round(partition);
    }
    free(harmless);
    return decoy != NULL;
}

/* `departed` is the function at its old address, or NULL if it is new. */
static bool place_if_breakpoints_may_stray(struct debugger_output *output,
                                           const jitsym_function *function,
                                           const jitsym_function *departed, bool overwrote_code)
{
    struct jsym_code_snapshot snapshot;

    if (!jsym_snapshot_code(&snapshot, function->start, (departed ? departed : function)->start,
                            function->size))
        return false;
    bool placed = (overwrote_code || jsym_snapshot_has_trap(&snapshot)) &&
                  place_after_repair(&output->partition, function, departed, &snapshot);
    jsym_snapshot_free(&snapshot);
    return placed;
}

static jitsym_status on_reserve(void *context, const jitsym_function *function)
{
    struct debugger_output *output = context;
    return jsym_partition_reserve(&output->partition, function) ? JITSYM_OK
                                                                : JITSYM_ERROR_NO_MEMORY;
}

static void on_emitted(void *context, const jitsym_function *function)
{
    struct debugger_output *output = context;

    if (jsym_is_hidden(function))
        jsym_partition_unreserve(&output->partition);
    else if (!output->freed_in_this_call ||
             !place_if_breakpoints_may_stray(output, function, NULL, true))
        jsym_partition_place(&output->partition, function);
}

static void on_moved(void *context, const jitsym_function *function, const void *from)
{
    struct debugger_output *output = context;
    struct jsym_partition *partition = &output->partition;
    jitsym_function departed = *function;

    if (jsym_is_hidden(function))
        return;
    departed.start = (uintptr_t)from;
    bool overlaps_itself =
        jsym_ranges_overlap(jsym_function_range(function), jsym_function_range(&departed));
    if (place_if_breakpoints_may_stray(output, function, &departed,
                                       overlaps_itself || output->freed_in_this_call))
        return;
    if (overlaps_itself) {
        jsym_partition_erase(partition, &departed);
        jsym_partition_place(partition, function);
        return;
    }
    /* The new place goes on the list before the old one leaves it. */
    bool joins_a_symfile = partition->host && partition->host->listing.listed;
    jsym_partition_place(partition, function);
    if (!joins_a_symfile)
        run_round(partition);
    jsym_partition_erase(partition, &departed);
}

static void on_freed(void *context, const jitsym_function *function)
{
    struct debugger_output *output = context;

    if (!jsym_is_hidden(function))
        jsym_partition_erase(&output->partition, function);
    output->freed_in_this_call = true;
}

static void on_settled(void *context)
{
    struct debugger_output *output = context;

    jsym_partition_settle(&output->partition);
    output->freed_in_this_call = false;
}

static jitsym_status open_with_format(jitsym_listener *listener, const struct jsym_format *format)
{
    struct debugger_output *output = malloc(sizeof *output);

    if (!output)
        return JITSYM_ERROR_NO_MEMORY;
    *output = (struct debugger_output){
        .partition = {
            .format = format, .clock = 1, .watches_gdb_commands = jsym_may_watch_gdb_commands()}};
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
    free(output);
}

const struct jsym_output jsym_gdb_output = {
    .word = "gdb", .open = open_gdb, .close = close_debugger_output, .never_cancels = true};
const struct jsym_output jsym_lldb_output = {
    .word = "lldb", .open = open_lldb, .close = close_debugger_output, .never_cancels = true};
const struct jsym_output jsym_gdb_reader_output = {.word = "gdb-reader",
                                                   .open = open_gdb_reader,
                                                   .close = close_debugger_output,
                                                   .never_cancels = true};
