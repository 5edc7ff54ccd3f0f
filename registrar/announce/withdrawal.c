#include "registrar/announce/withdrawal.h"

#include "registrar/announce/holds.h"
#include "registrar/announce/listing.h"
#include "registrar/announce/stops.h"

/* After a stop in mid-round, GDB may hold a duplicate like any other symfile. */
static void unlink_duplicate(struct jsym_round *round, struct jsym_symfile *symfile, bool may_stay)
{
    if (!symfile->listing.has_duplicate || (may_stay && jsym_may_be_held(symfile)))
        return;
    jsym_descriptor_unlink(&symfile->duplicate, false);
    if (!jsym_script_unregister(&symfile->duplicate, may_stay ? symfile->image.bytes : NULL)) {
        jsym_descriptor_link(&symfile->duplicate, NULL, false);
        return;
    }
    symfile->listing.has_duplicate = false;
    jsym_duplicate_count--;
    round->needs_reset = true;
}

static void unlink_duplicates(struct jsym_round *round)
{
    for (struct jsym_symfile *each = jsym_last_listed; each && jsym_duplicate_count;
         each = each->listing.ahead)
        unlink_duplicate(round, each, true);
}

static void unlink_view(struct jsym_round *round, struct jsym_symfile *symfile,
                        struct jsym_entry *entry)
{
    if (symfile->listing.dropped_by_lldb)
        jsym_unlink_as(entry, &symfile->empty_file);
    else
        jsym_descriptor_unlink(entry, true);
    symfile->listing.dropped_by_lldb = false;
    round->needs_reset = true;
}

void jsym_unlink_old_entries(struct jsym_round *round, struct jsym_symfile *symfile)
{
    for (unsigned view = 0; view < symfile->image.format->view_count; view++) {
        if (view)
            unlink_duplicates(round);
        unlink_view(round, symfile, &symfile->entries[symfile->listing.entry_set ^ 1][view]);
    }
}

/* A stop can make the symfile known for as long as it is on the list, so it comes off first. */
static bool withdraw_unless_script_vetoes(struct jsym_round *round, struct jsym_symfile *symfile)
{
    struct jsym_entry *entry = symfile->entries[symfile->listing.entry_set];

    /* The script is about to touch its breakpoints, and under MI, GDB 13 to 18 then print them.
     * That crashes if one still points into a symfile that has gone. It does so only for DWARF. */
    if (round->needs_reset && symfile->image.format->view_count == 1 &&
        jsym_is_announced(symfile) && jsym_script_pins(symfile->span))
        jsym_force_breakpoint_reset();
    jsym_descriptor_unlink(entry, false);
    if (!jsym_is_announced(symfile))
        return true;
    if (jsym_script_unregister(entry, symfile->usage.count ? symfile->image.bytes : NULL)) {
        round->needs_reset = true;
        return true;
    }
    for (unsigned view = 1; view < symfile->image.format->view_count; view++)
        jsym_descriptor_unlink(&entry[view], false);
    jsym_list_again(symfile);
    return false;
}

static bool must_stay(const struct jsym_round *round, struct jsym_symfile *symfile)
{
    const struct jsym_listing *listing = &symfile->listing;

    if (!symfile->usage.count || !jsym_is_announced(symfile) || jsym_debugger() != JSYM_DEBUGGER)
        return false;
    if (jsym_script_is_in_charge())
        return (listing->kept && round->has_reset) || jsym_script_holds(symfile->image.bytes);
    /* A hold lasts until the next stop at least, and only a stop or a re-set plants a trap. */
    bool has_stopped = !listing->kept || listing->kept_after_stop != jsym_stops.count;
    return !listing->must_go && (!has_stopped || jsym_may_be_held(symfile)) &&
           !(jsym_freed_code_has_new_trap(symfile, NULL) && (has_stopped || round->has_reset));
}

/* Takes off the first view. The debugger is asked at the last moment too, since it can stop the
 * program at any time. */
static bool withdraw_unless_held(struct jsym_round *round, struct jsym_symfile *symfile)
{
    if (jsym_script_is_in_charge() && !symfile->listing.dropped_by_lldb)
        return withdraw_unless_script_vetoes(round, symfile);
    if (must_stay(round, symfile))
        return false;
    unlink_view(round, symfile, symfile->entries[symfile->listing.entry_set]);
    return true;
}

static void finish_withdrawing(struct jsym_round *round, struct jsym_symfile *symfile)
{
    struct jsym_entry *entries = symfile->entries[symfile->listing.entry_set];

    for (unsigned view = 1; view < symfile->image.format->view_count; view++) {
        jsym_descriptor_unlink(&entries[view], false);
        if (jsym_is_announced(symfile)) {
            jsym_descriptor_tell(&entries[view], false);
            round->needs_reset = true;
        }
    }
    jsym_unchain_symfile(&symfile->listing);
    jsym_symfile_release(&round->announcer->spares, symfile);
}

/* All lines go before any names, with no re-set in between: see jsym_list_symfile. */
void jsym_withdraw_retired(struct jsym_round *round)
{
    struct jsym_symfile *going = NULL;

    for (struct jsym_symfile **link = &round->announcer->retired, *symfile; (symfile = *link);) {
        struct jsym_listing *listing = &symfile->listing;
        if (!listing->kept && withdraw_unless_held(round, symfile)) {
            *link = listing->next;
            listing->next = going;
            going = symfile;
        } else {
            round->needs_reset |= listing->must_go; /* the script then mends the breakpoints */
            listing->kept = true;
            listing->must_go = false;
            listing->kept_after_stop = jsym_stops.count;
            round->announcer->last_retired = symfile;
            link = &listing->next;
        }
    }
    JSYM_FOR_EACH_SYMFILE (symfile, jsym_duplicate_count ? going : NULL)
        unlink_duplicate(round, symfile, false);
    unlink_duplicates(round);
    for (struct jsym_symfile *next; going; going = next) {
        next = going->listing.next;
        finish_withdrawing(round, going);
    }
}

/* They may have functions that GDB knows only from the symfile that is going. */
static void queue_overridden(struct jsym_announcer *announcer, struct jsym_range span)
{
    announcer->needs_overrides = true; /* for its blanks */
    for (struct jsym_symfile *each = jsym_first_listed; each; each = each->listing.behind)
        if (each->listing.overridden_by == announcer && !jsym_is_announced(each) &&
            jsym_ranges_overlap(each->span, span))
            jsym_announcer_queue(announcer, each);
}

void jsym_decide_what_stays(const struct jsym_round *round)
{
    JSYM_FOR_EACH_SYMFILE (old, round->announcer->retired) {
        bool was_kept = old->listing.kept;
        old->listing.kept = (was_kept || jsym_is_shared(old)) && must_stay(round, old);
        if (was_kept && !old->listing.kept)
            queue_overridden(round->announcer, old->span);
    }
}
