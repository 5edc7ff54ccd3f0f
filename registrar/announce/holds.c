#include "registrar/announce/holds.h"

#include "registrar/announce/script.h"
#include "registrar/announce/sentinels.h"
#include "registrar/announce/stops.h"
#include "registrar/announce/traps.h"
#include "registrar/core/lock.h"
#include "registrar/core/store.h"

static bool is_without_script(void)
{
    return jsym_debugger() == JSYM_DEBUGGER && !jsym_script_is_in_charge();
}

void jsym_observe_debugger(void)
{
    if (is_without_script()) {
        jsym_look_for_stops();
        jsym_update_sentinels();
    } else {
        jsym_end_looking_for_stops();
    }
}

bool jsym_is_announced(const struct jsym_symfile *symfile)
{
    return symfile->listing.listed && !jsym_is_deferred(symfile->listing.deferred_in_epoch);
}

static bool has_seen_a_stop(const struct jsym_symfile *symfile)
{
    return symfile->usage.made_after_stop != jsym_stops.count;
}

/* No script can list what GDB holds of a type: an IDE's objects, a loop's condition, a cast that is
 * being evaluated. A function's symbol is held like that only while nothing may be deferred. */
static bool is_pinned_under_script(const struct jsym_symfile *symfile)
{
    return jsym_script_pins(symfile->span) ||
           ((has_seen_a_stop(symfile) || jsym_script_has_just_stopped()) &&
            (symfile->image.has_types || jsym_script_policy() == JSYM_POLICY_TELL_ALL));
}

bool jsym_is_pinned(const struct jsym_symfile *symfile)
{
    enum jsym_debugger debugger = jsym_debugger();

    if (debugger != JSYM_DEBUGGER)
        return debugger == JSYM_OPAQUE_DEBUGGER;
    return symfile->usage.has_breakpoint ||
           (symfile->listing.predecessor && symfile->listing.predecessor->listing.kept) ||
           (jsym_script_is_in_charge() ? is_pinned_under_script(symfile)
                                       : has_seen_a_stop(symfile));
}

bool jsym_needs_own_symfile(const jitsym_function *function)
{
    return is_without_script() ? jsym_has_breakpoint(function)
                               : jsym_script_pins(jsym_function_range(function));
}

static void look_for_breakpoint(void *context, const jitsym_function *function)
{
    bool *found = context;
    *found = *found || jsym_has_breakpoint(function);
}

bool jsym_may_be_held(const struct jsym_symfile *symfile)
{
    bool has_breakpoint = false;

    jsym_observe_debugger();
    if (!is_without_script() || !jsym_stops.is_gdb)
        return false;
    if (jsym_stops.is_in_command && has_seen_a_stop(symfile))
        return true;
    if (!symfile->image.sentinel || !symfile->image.has_types)
        return false;
    /* Even if no stop has been seen, as none is with `breakpoint always-inserted`. */
    if (jsym_may_be_watched(symfile->image.sentinel))
        return true;
    /* A condition points to the old variables until the next re-set, and other threads run on. */
    if (!JSYM_IS_ONLY_THREAD)
        jsym_store_for_each(symfile->span.start, symfile->span.end, look_for_breakpoint,
                            &has_breakpoint);
    return has_breakpoint;
}

bool jsym_freed_code_has_new_trap(struct jsym_symfile *symfile, const struct jsym_range *changing)
{
    size_t before = symfile->listing.traps_in_freed_code;
    size_t count = 0;
    struct jsym_range range;

    symfile->listing.traps_in_freed_code = 0;
    if (!is_without_script() || (changing && !before))
        return false;
    for (uint32_t next = 0; jsym_image_next_erased(&symfile->image, &next, &range);)
        count += changing && jsym_ranges_overlap(range, *changing) ? 0 : jsym_count_traps(range);
    symfile->listing.traps_in_freed_code = changing ? 0 : count + 1;
    return before && count + 1 > before;
}
