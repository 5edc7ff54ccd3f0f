/* Notes the changes that the next round is to announce. round.c runs that. */
#include "registrar/announce/announcer.h"

#include "registrar/announce/holds.h"
#include "registrar/announce/overrides.h"
#include "registrar/announce/round.h"
#include "registrar/announce/stops.h"
#include "registrar/announce/traps.h"

void jsym_announcer_queue(struct jsym_announcer *announcer, struct jsym_symfile *symfile)
{
    if (symfile->listing.queued)
        return;
    symfile->listing.queued = true;
    symfile->listing.next = announcer->queue;
    announcer->queue = symfile;
}

void jsym_announcer_retire(struct jsym_announcer *announcer, struct jsym_symfile *symfile)
{
    if (announcer->new_symfile == symfile)
        announcer->new_symfile = NULL;
    if (symfile->listing.queued) {
        struct jsym_symfile **link = &announcer->queue;
        while (*link != symfile)
            link = &(*link)->listing.next;
        *link = symfile->listing.next;
    }
    if (symfile->listing.listed) {
        symfile->listing.overridden_by = NULL;
        announcer->retired_have_functions =
            symfile->usage.count || (announcer->retired && announcer->retired_have_functions);
        symfile->listing.next = NULL;
        *(announcer->retired ? &announcer->last_retired->listing.next : &announcer->retired) =
            symfile;
        announcer->last_retired = symfile;
    } else {
        jsym_symfile_release(&announcer->spares, symfile);
    }
}

void jsym_announcer_note_added(struct jsym_announcer *announcer, const jitsym_function *function)
{
    announcer->latest_added = *function;
    announcer->added_count++;
}

/* The user may have set a breakpoint on a freed function since the last count of traps. */
static void note_changing_code(struct jsym_symfile *symfile, struct jsym_range range)
{
    if (jsym_freed_code_has_new_trap(symfile, &range) &&
        symfile->listing.kept_after_stop != jsym_stops.count)
        symfile->listing.must_go = true;
}

static void erase_from(struct jsym_symfile *symfile, const jitsym_function *function,
                       bool code_is_intact)
{
    uint32_t number = jsym_image_erase(&symfile->image, function);

    if (!number)
        return;
    symfile->usage.count--;
    if (jsym_debugger() != JSYM_DEBUGGER)
        return;
    jsym_image_note_known(&symfile->image, number);
    if (symfile->listing.kept)
        note_changing_code(symfile, jsym_function_range(function));
    if (jsym_is_announced(symfile) && !symfile->listing.must_go)
        symfile->listing.must_go = !code_is_intact || jsym_has_trap(function) ||
                                   jsym_script_pins(jsym_function_range(function));
}

void jsym_announcer_erase(struct jsym_announcer *announcer, struct jsym_symfile *symfile,
                          const jitsym_function *function, bool code_is_intact)
{
    jsym_retire_overrides(announcer, jsym_function_range(function));
    if (symfile)
        erase_from(symfile, function, code_is_intact);
    /* Where each function has its own symfile, a range retires as many as it has functions. */
    if (!announcer->retired_have_functions)
        return;
    JSYM_FOR_EACH_SYMFILE (old, announcer->retired) {
        if (old->usage.count && jsym_ranges_overlap(old->span, jsym_function_range(function)))
            erase_from(old, function, code_is_intact);
    }
}

bool jsym_announcer_note_code(struct jsym_announcer *announcer, struct jsym_range range)
{
    bool is_claimed = false;

    JSYM_FOR_EACH_SYMFILE (old, announcer->retired) {
        if (old->listing.kept && jsym_ranges_overlap(old->span, range)) {
            note_changing_code(old, range);
            is_claimed = true;
        }
    }
    return is_claimed;
}
