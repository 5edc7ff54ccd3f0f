#include "registrar/announce/round.h"

#include "registrar/announce/listing.h"
#include "registrar/announce/overrides.h"
#include "registrar/announce/stops.h"
#include "registrar/announce/traps.h"
#include "registrar/announce/withdrawal.h"

static struct jsym_round begin_round(struct jsym_announcer *announcer)
{
    struct jsym_round round = {.announcer = announcer, .policy = jsym_script_begin_round()};

    round.epoch = jsym_script_epoch();
    return round;
}

/* The script may ask for all that is deferred, and cancels the events for what GDB has already. */
static void end_round(const struct jsym_round *round)
{
    while (jsym_script_end_round()) {
        jsym_script_begin_round();
        for (struct jsym_symfile *each = jsym_first_listed; each; each = each->listing.behind) {
            if (each->listing.deferred_in_epoch < round->epoch)
                continue;
            each->listing.deferred_in_epoch = 0;
            for (unsigned view = 0; view < each->image.format->view_count; view++)
                jsym_descriptor_tell(&each->entries[each->listing.entry_set][view], true);
        }
        jsym_force_breakpoint_reset();
    }
}

void jsym_announce_entry(struct jsym_entry *entry, bool is_arriving)
{
    struct jsym_round round = begin_round(NULL);

    if (is_arriving) {
        jsym_descriptor_link(entry, NULL, true);
    } else {
        jsym_descriptor_unlink(entry, true);
        jsym_force_breakpoint_reset();
    }
    end_round(&round);
}

uint64_t jsym_defer_entry(struct jsym_entry *entry)
{
    struct jsym_round round = begin_round(NULL);
    bool defers = round.policy != JSYM_POLICY_TELL_ALL;

    if (defers) {
        jsym_script_note_deferral();
        jsym_descriptor_link(entry, NULL, false);
        if (!jsym_is_deferred(round.epoch)) /* a stop has come in between */
            jsym_descriptor_tell(entry, true);
    }
    end_round(&round);
    return defers ? round.epoch : 0;
}

bool jsym_withdraw_deferred_entry(struct jsym_entry *entry, uint64_t epoch)
{
    if (!jsym_is_deferred(epoch))
        return false;
    struct jsym_round round = begin_round(NULL);

    jsym_descriptor_unlink(entry, false);
    bool is_unread = jsym_is_deferred(epoch);
    if (!is_unread)
        jsym_descriptor_link(entry, NULL, true); /* the script cancels that if GDB has it */
    end_round(&round);
    return is_unread;
}

/* Steps 1 and 2. */
static void replace_symfiles(struct jsym_round *round)
{
    struct jsym_announcer *announcer = round->announcer;
    struct jsym_symfile *registered = NULL;

    jsym_decide_what_stays(round);
    for (struct jsym_symfile **link = &announcer->queue, *symfile; (symfile = *link);) {
        struct jsym_listing *listing = &symfile->listing;
        if (listing->predecessor && listing->predecessor->listing.kept) {
            link = &listing->next;
            continue;
        }
        *link = listing->next;
        listing->queued = false;
        listing->next = registered;
        registered = symfile;
        if (symfile != announcer->new_symfile)
            jsym_list_symfile(round, symfile);
    }
    JSYM_FOR_EACH_SYMFILE (symfile, registered) {
        if (symfile->listing.has_old_entries)
            jsym_unlink_old_entries(round, symfile);
        symfile->listing.has_old_entries = false;
    }
    jsym_withdraw_retired(round);
}

void jsym_announcer_run_round(struct jsym_announcer *announcer)
{
    if (!announcer->queue && !announcer->retired)
        return;
    struct jsym_round round = begin_round(announcer);
    struct jsym_symfile *new_symfile = announcer->new_symfile;

    if (announcer->added_count > 1)
        round.policy = JSYM_POLICY_TELL_ALL;
    if (announcer->added_count && round.policy != JSYM_POLICY_TELL_ALL)
        round.latest_is_awaited = jsym_script_awaits(&announcer->latest_added);

    replace_symfiles(&round);
    bool told_of_new_symfile = new_symfile && jsym_list_symfile(&round, new_symfile);
    if (told_of_new_symfile)
        round.needs_reset = false;
    /* A re-set may plant a breakpoint in the freed code of a kept symfile, which then has to go. */
    do {
        jsym_update_overrides(announcer, jsym_first_listed);
        if (round.needs_reset)
            jsym_force_breakpoint_reset();
        round.needs_reset = false;
        round.has_reset = true;
        if (announcer->retired || announcer->queue)
            replace_symfiles(&round);
    } while (round.needs_reset);
    jsym_update_overrides(announcer, jsym_first_listed);
    if (told_of_new_symfile && jsym_debugger() == JSYM_DEBUGGER)
        new_symfile->usage.has_breakpoint = jsym_has_breakpoint(&announcer->latest_added);

    announcer->new_symfile = NULL;
    announcer->added_count = 0;
    end_round(&round);
}
