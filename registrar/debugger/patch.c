/* The script disables the user's breakpoints meanwhile. For GDB's own, it reads and writes through
 * GDB, which then updates the bytes that it has saved. Without it, only a change of symfiles moves
 * a breakpoint, and only one that was set by name or line. */
#include "registrar/debugger/patch.h"

#include "registrar/announce/script.h"
#include "registrar/announce/traps.h"
#include "registrar/core/groups.h"
#include "registrar/debugger/parking.h"
#include "registrar/debugger/partitions.h"
#include "registrar/debugger/stray_breakpoints.h"
#include "registrar/partition/slots.h"

static struct {
    bool has_suspended;
    bool has_snapshot;
    struct jsym_code_snapshot snapshot;
    jitsym_function function;
    size_t parked_count;
    struct jsym_parking parkings[JSYM_MAX_PARTITIONS];
} patch;

/* With the script ------------------------------------------------------------------------------ */

/* The snapshot's first part keeps the bytes with their traps, and its second gets those without. */
static jitsym_status lift_with_script(const struct jsym_code_snapshot *snapshot)
{
    uint8_t *clean = snapshot->bytes + snapshot->size;

    patch.has_suspended = true;
    jsym_script_suspend(snapshot->code, snapshot->size);
    if (jsym_snapshot_read(snapshot, snapshot->bytes) && !jsym_snapshot_may_have_trap(snapshot))
        return JITSYM_OK;
    patch.has_snapshot = jsym_script_copy((uintptr_t)clean, snapshot->code, snapshot->size);
    for (size_t i = 0; i < snapshot->size && patch.has_snapshot; i++)
        if (clean[i] != snapshot->bytes[i])
            jsym_snapshot_write(snapshot, snapshot->code + i, clean + i, 1);
    return patch.has_snapshot ? JITSYM_OK : JITSYM_ERROR_HAS_BREAKPOINT;
}

/* gdbserver 13 to 18 forget a breakpoint whose trap is gone, so the traps go back first. */
static void restore_with_script(const struct jsym_code_snapshot *snapshot)
{
    const uint8_t *clean = snapshot->bytes + snapshot->size;
    uint8_t *patched = snapshot->bytes + 2 * snapshot->size;

    if (memcmp(clean, snapshot->bytes, snapshot->size) == 0 || !jsym_script_is_in_charge() ||
        !jsym_snapshot_read(snapshot, patched))
        return;
    for (size_t i = 0; i < snapshot->size; i++)
        if (clean[i] != snapshot->bytes[i])
            jsym_snapshot_write(snapshot, snapshot->code + i, snapshot->bytes + i, 1);
    if (!jsym_script_copy(snapshot->code, (uintptr_t)patched, snapshot->size))
        jsym_snapshot_write(snapshot, snapshot->code, patched, snapshot->size);
}

/* Without it ----------------------------------------------------------------------------------- */

static bool may_be_held_anywhere(const jitsym_function *function)
{
    for (size_t i = 0; i < jsym_partition_count; i++) {
        const struct jsym_partition *partition = jsym_partitions[i];
        const struct jsym_symfile *symfile =
            jsym_symfile_at(partition, jsym_find_slot(partition, function->start));
        if (jsym_may_be_held(symfile) || symfile->listing.predecessor)
            return true;
    }
    return false;
}

static void unpark_function(void)
{
    while (patch.parked_count) {
        patch.parked_count--;
        jsym_unpark(&patch.parkings[patch.parked_count], jsym_partitions[patch.parked_count]);
    }
    jsym_partitions_settle();
}

static void park_function(jitsym_function *function)
{
    if (jsym_is_excluded(function) || may_be_held_anywhere(function))
        return;
    if (jsym_partitions_reserve(function))
        while (patch.parked_count < jsym_partition_count &&
               jsym_park(&patch.parkings[patch.parked_count], jsym_partitions[patch.parked_count],
                         function, 1))
            patch.parked_count++;
    if (patch.parked_count < jsym_partition_count) {
        unpark_function();
        return;
    }
    for (size_t i = 0; i < jsym_partition_count; i++)
        jsym_partition_erase(jsym_partitions[i], function, false);
    jsym_partitions_announce();
}

static jitsym_status lift_by_parking(struct jsym_range range)
{
    uintptr_t trap = jsym_find_breakpoint(range, (struct jsym_range){0, 0});

    if (!trap)
        return JITSYM_OK;
    if (jsym_store_first(trap, trap + 1, &patch.function))
        park_function(&patch.function);
    return patch.parked_count && !jsym_find_breakpoint(range, jsym_function_range(&patch.function))
               ? JITSYM_OK
               : JITSYM_ERROR_HAS_BREAKPOINT;
}

/* Both ----------------------------------------------------------------------------------------- */

jitsym_status jsym_lift_breakpoints(struct jsym_range range)
{
    jsym_observe_debugger();
    if (!jsym_snapshot_code(&patch.snapshot, range.start, range.start, range.end - range.start))
        return JITSYM_ERROR_HAS_BREAKPOINT;

    jitsym_status status = JITSYM_OK;
    if (jsym_snapshot_may_have_trap(&patch.snapshot))
        status =
            jsym_script_is_in_charge() ? lift_with_script(&patch.snapshot) : lift_by_parking(range);
    if (!patch.has_snapshot)
        jsym_snapshot_free(&patch.snapshot);
    return status;
}

void jsym_restore_breakpoints(void)
{
    if (patch.has_snapshot) {
        restore_with_script(&patch.snapshot);
        jsym_snapshot_free(&patch.snapshot);
        patch.has_snapshot = false;
    }
    if (patch.has_suspended)
        jsym_script_suspend(0, 1);
    patch.has_suspended = false;
    if (patch.parked_count) {
        jsym_partitions_place(&patch.function);
        unpark_function();
    }
}
