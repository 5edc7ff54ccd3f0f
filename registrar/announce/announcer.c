/* The order of a round, and why:
 *
 * 1. Register what is new or changed. Other threads run between events and may hit a breakpoint,
 *    and GDB disables a breakpoint whose function it cannot find, so no function may be missing.
 * 2. Unregister what that replaces. A symfile that the debugger may hold is kept instead, and its
 *    successors wait in the queue.
 * 3. Register an ELF file. Only that makes GDB re-set its breakpoints, which takes them out of
 *    freed code and rids them of pointers into the symfiles of step 2. A newcomer serves, and
 *    failing that an empty file. */
#include "registrar/announce/announcer.h"

#include "registrar/announce/holds.h"
#include "registrar/announce/overrides.h"
#include "registrar/announce/script.h"
#include "registrar/announce/stops.h"
#include "registrar/announce/traps.h"

// NOLINTBEGIN(bugprone-macro-parentheses): `symfile` is the name being declared
#define FOR_EACH_SYMFILE(symfile, first) \
    for (struct jsym_symfile *symfile = (first); symfile; symfile = symfile->listing.next)
// NOLINTEND(bugprone-macro-parentheses)

struct round {
    struct jsym_announcer *announcer;
    uint64_t epoch; /* the script's, when the round began */
    enum jsym_policy policy;
    bool arrival_is_awaited;
    bool needs_reset;
    bool has_reset;
};

/* The ends of the chain of listed symfiles. */
static struct jsym_symfile *first_listed, *last_listed;
static size_t duplicate_count;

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
    if (announcer->newcomer == symfile)
        announcer->newcomer = NULL;
    if (symfile->listing.queued) {
        struct jsym_symfile **link = &announcer->queue;
        while (*link != symfile)
            link = &(*link)->listing.next;
        *link = symfile->listing.next;
    }
    if (symfile->listing.listed) {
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

void jsym_announcer_note_arrival(struct jsym_announcer *announcer, const jitsym_function *function)
{
    announcer->arrival = *function;
    announcer->arrival_count++;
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
    if (!jsym_image_erase(&symfile->image, function))
        return;
    symfile->usage.count--;
    if (symfile->listing.kept)
        note_changing_code(symfile, jsym_function_range(function));
    if (jsym_debugger() == JSYM_DEBUGGER && jsym_is_known(symfile) && !symfile->listing.must_go)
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
    FOR_EACH_SYMFILE (old, announcer->retired) {
        if (old->usage.count && jsym_ranges_overlap(old->span, jsym_function_range(function)))
            erase_from(old, function, code_is_intact);
    }
}

bool jsym_announcer_note_code(struct jsym_announcer *announcer, struct jsym_range range)
{
    bool is_claimed = false;

    FOR_EACH_SYMFILE (old, announcer->retired) {
        if (old->listing.kept && jsym_ranges_overlap(old->span, range)) {
            note_changing_code(old, range);
            is_claimed = true;
        }
    }
    return is_claimed;
}

/* LLDB ----------------------------------------------------------------------------------------- */

static bool share_a_text_start(const struct jsym_image *a, const struct jsym_image *b)
{
    for (uint32_t i = 0; i < a->text_count; i++)
        for (uint32_t j = 0; j < b->text_count; j++)
            if (jsym_image_text(a, i).start == jsym_image_text(b, j).start)
                return true;
    return false;
}

static void unlink_as(struct jsym_entry *entry, const void *bytes)
{
    jsym_descriptor_unlink(entry, false);
    entry->symfile = bytes;
    jsym_descriptor_tell(entry, false);
}

/* LLDB 14 files sections under their start address, and unloading one forgets whichever is filed
 * there. So unlike GDB it must drop a symfile before it reads a successor with the same start. It
 * knows a symfile by its bytes' address where GDB goes by the entry's, which lets each have its own
 * order: an empty file is registered, and then the two swap bytes as they are unregistered. */
static inline void drop_early_in_lldb(struct jsym_symfile *old,
                                      const struct jsym_symfile *successor)
{
    struct jsym_entry *entry = &old->entries[old->listing.entry_set][1];

    if (!jsym_ranges_overlap(old->span, successor->span) || old->listing.dropped_by_lldb ||
        old->listing.kept || !jsym_is_known(old) ||
        !share_a_text_start(&old->image, &successor->image))
        return;
    jsym_descriptor_link_empty(entry, &old->empty_file);
    unlink_as(entry, old->image.bytes);
    old->listing.dropped_by_lldb = true;
}

static void drop_predecessors_in_lldb(const struct round *round, struct jsym_symfile *symfile)
{
    /* LLDB has no use for a symfile with a second view, which is a compact one. */
    if (symfile->image.format->view_count > 1 || jsym_script_is_in_charge() || jsym_stops.is_gdb)
        return;
    drop_early_in_lldb(symfile, symfile);
    FOR_EACH_SYMFILE (old, round->announcer->retired)
        drop_early_in_lldb(old, symfile);
}

/* Registering ---------------------------------------------------------------------------------- */

static bool succeeds_a_known_symfile(const struct round *round, const struct jsym_symfile *symfile)
{
    FOR_EACH_SYMFILE (old, round->announcer->retired) {
        if (jsym_ranges_overlap(old->span, symfile->span) && jsym_is_known(old))
            return true;
    }
    return false;
}

static bool must_be_known(const struct round *round, const struct jsym_symfile *symfile)
{
    if (round->policy == JSYM_POLICY_TELL_ALL || jsym_script_pins(symfile->span))
        return true;
    if (round->arrival_is_awaited &&
        jsym_ranges_overlap(symfile->span, jsym_function_range(&round->announcer->arrival)))
        return true;
    return round->policy == JSYM_POLICY_KEEP_KNOWN &&
           (jsym_is_known(symfile) || succeeds_a_known_symfile(round, symfile));
}

static void leave_order(const struct jsym_listing *listing)
{
    *(listing->ahead ? &listing->ahead->listing.behind : &first_listed) = listing->behind;
    *(listing->behind ? &listing->behind->listing.ahead : &last_listed) = listing->ahead;
}

/* Returns the entry that the symfile's are to follow, or NULL for the head of the list. A symfile
 * goes behind any that it replaces, so that a debugger which walks the list meanwhile reads them in
 * the order of their events. Otherwise GDB 18 can mix the two in one breakpoint, and then fails an
 * assertion when the old one goes. */
static struct jsym_entry *take_place(struct jsym_symfile *symfile, bool at_head)
{
    struct jsym_listing *listing = &symfile->listing;
    struct jsym_symfile *last = at_head ? NULL : last_listed; /* may be this one */

    if (listing->listed)
        leave_order(listing);
    listing->ahead = at_head ? NULL : last_listed;
    listing->behind = at_head ? first_listed : NULL;
    *(listing->ahead ? &listing->ahead->listing.behind : &first_listed) = symfile;
    *(listing->behind ? &listing->behind->listing.ahead : &last_listed) = symfile;
    return last ? &last->entries[last->listing.entry_set][last->image.format->view_count - 1]
                : NULL;
}

static void link_views(struct jsym_symfile *symfile, struct jsym_entry *after, bool tell)
{
    const struct jsym_image *image = &symfile->image;
    struct jsym_entry *entries = symfile->entries[symfile->listing.entry_set];

    /* In order on the list too: a debugger that walks it needs the names view last, as step 3. */
    for (unsigned view = 0; view < image->format->view_count; view++) {
        entries[view].symfile = image->bytes + view * image->view_size;
        entries[view].size = image->size - view * image->view_size;
        jsym_descriptor_link(&entries[view], view ? &entries[view - 1] : after, tell);
    }
}

/* Returns whether the debugger was told. */
static bool list_current_image(struct round *round, struct jsym_symfile *symfile)
{
    struct jsym_listing *listing = &symfile->listing;
    bool is_newcomer = symfile == round->announcer->newcomer;
    bool tell = must_be_known(round, symfile);

    listing->needs_overrides = round->announcer->retired && jsym_script_is_in_charge() &&
                               jsym_outdate_overrides(round->announcer, symfile->span) && tell;
    tell &= !listing->needs_overrides;
    listing->must_go = false;
    listing->predecessor = NULL;
    if (listing->listed && !jsym_is_known(symfile) && !tell)
        return false;
    if (tell)
        drop_predecessors_in_lldb(round, symfile);
    struct jsym_entry *after = take_place(symfile, is_newcomer);
    listing->has_old_entries = listing->listed;
    listing->entry_set ^= 1;
    listing->listed = true;
    listing->deferred_in_epoch = tell ? 0 : round->epoch;

    /* GDB 16 fails an assertion if a names view goes while a breakpoint on one of its names has
     * lines from any compact view, which may be the successor's. So that is registered twice: GDB
     * takes the first, and forgets the lines when it goes, between the old symfile's two views. */
    if (tell && !is_newcomer && symfile->image.format->view_count > 1 && !listing->has_duplicate) {
        listing->has_duplicate = true;
        duplicate_count++;
        symfile->duplicate.symfile = symfile->image.bytes;
        symfile->duplicate.size = symfile->image.size;
        jsym_descriptor_link(&symfile->duplicate, after, true);
        after = &symfile->duplicate;
    }
    link_views(symfile, after, tell);
    if (!tell)
        jsym_script_note_deferral();
    return tell;
}

/* Unregistering -------------------------------------------------------------------------------- */

/* After a stop in mid-round, GDB may hold a duplicate like any other symfile. */
static void unlink_duplicate(struct round *round, struct jsym_symfile *symfile, bool may_stay)
{
    if (!symfile->listing.has_duplicate || (may_stay && jsym_may_be_held(symfile)))
        return;
    jsym_descriptor_unlink(&symfile->duplicate, false);
    if (!jsym_script_unregister(&symfile->duplicate, may_stay ? symfile->image.bytes : NULL)) {
        jsym_descriptor_link(&symfile->duplicate, NULL, false);
        return;
    }
    symfile->listing.has_duplicate = false;
    duplicate_count--;
    round->needs_reset = true;
}

static void unlink_duplicates(struct round *round)
{
    for (struct jsym_symfile *each = last_listed; each && duplicate_count;
         each = each->listing.ahead)
        unlink_duplicate(round, each, true);
}

static void unlink_view(struct round *round, struct jsym_symfile *symfile, struct jsym_entry *entry)
{
    if (symfile->listing.dropped_by_lldb)
        unlink_as(entry, &symfile->empty_file);
    else
        jsym_descriptor_unlink(entry, true);
    symfile->listing.dropped_by_lldb = false;
    round->needs_reset = true;
}

static void unlink_old_entries(struct round *round, struct jsym_symfile *symfile)
{
    for (unsigned view = 0; view < symfile->image.format->view_count; view++) {
        if (view)
            unlink_duplicates(round);
        unlink_view(round, symfile, &symfile->entries[symfile->listing.entry_set ^ 1][view]);
    }
}

/* A stop can make the symfile known for as long as it is on the list, so it comes off first. */
static bool withdraw_unless_script_objects(struct round *round, struct jsym_symfile *symfile)
{
    struct jsym_entry *entry = symfile->entries[symfile->listing.entry_set];

    /* The script is about to touch its breakpoints, and under MI, GDB 13 to 18 then print them.
     * That crashes if one still points into a symfile that has gone. It does so only for DWARF. */
    if (round->needs_reset && symfile->image.format->view_count == 1 && jsym_is_known(symfile) &&
        jsym_script_pins(symfile->span))
        jsym_force_breakpoint_reset();
    jsym_descriptor_unlink(entry, false);
    if (!jsym_is_known(symfile))
        return true;
    if (jsym_script_unregister(entry, symfile->usage.count ? symfile->image.bytes : NULL)) {
        round->needs_reset = true;
        return true;
    }
    for (unsigned view = 1; view < symfile->image.format->view_count; view++)
        jsym_descriptor_unlink(&entry[view], false);
    link_views(symfile, take_place(symfile, true), false);
    return false;
}

static bool must_stay(const struct round *round, struct jsym_symfile *symfile)
{
    const struct jsym_listing *listing = &symfile->listing;

    if (!symfile->usage.count || !jsym_is_known(symfile) || jsym_debugger() != JSYM_DEBUGGER)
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
static bool withdraw_unless_held(struct round *round, struct jsym_symfile *symfile)
{
    if (jsym_script_is_in_charge() && !symfile->listing.dropped_by_lldb)
        return withdraw_unless_script_objects(round, symfile);
    if (must_stay(round, symfile))
        return false;
    unlink_view(round, symfile, symfile->entries[symfile->listing.entry_set]);
    return true;
}

static void finish_withdrawing(struct round *round, struct jsym_symfile *symfile)
{
    struct jsym_entry *entries = symfile->entries[symfile->listing.entry_set];

    for (unsigned view = 1; view < symfile->image.format->view_count; view++) {
        jsym_descriptor_unlink(&entries[view], false);
        if (jsym_is_known(symfile)) {
            jsym_descriptor_tell(&entries[view], false);
            round->needs_reset = true;
        }
    }
    leave_order(&symfile->listing);
    jsym_symfile_release(&round->announcer->spares, symfile);
}

/* All lines go before any names, with no re-set in between: see list_current_image. */
static void withdraw_retired(struct round *round)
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
    FOR_EACH_SYMFILE (symfile, duplicate_count ? going : NULL)
        unlink_duplicate(round, symfile, false);
    unlink_duplicates(round);
    for (struct jsym_symfile *next; going; going = next) {
        next = going->listing.next;
        finish_withdrawing(round, going);
    }
}

/* The round ------------------------------------------------------------------------------------ */

static struct round begin_round(struct jsym_announcer *announcer)
{
    struct round round = {.announcer = announcer, .policy = jsym_script_begin_round()};

    round.epoch = jsym_script_epoch();
    return round;
}

/* The script may ask for all that is deferred, and cancels the events for what GDB has already. */
static void end_round(const struct round *round)
{
    while (jsym_script_end_round()) {
        jsym_script_begin_round();
        for (struct jsym_symfile *each = first_listed; each; each = each->listing.behind) {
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
    struct round round = begin_round(NULL);

    if (is_arriving) {
        jsym_descriptor_link(entry, NULL, true);
    } else {
        jsym_descriptor_unlink(entry, true);
        jsym_force_breakpoint_reset();
    }
    end_round(&round);
}

static void decide_what_stays(const struct round *round)
{
    FOR_EACH_SYMFILE (old, round->announcer->retired) {
        bool was_kept = old->listing.kept;
        old->listing.kept = (was_kept || jsym_is_shared(old)) && must_stay(round, old);
        round->announcer->needs_overrides |= was_kept && !old->listing.kept; /* for its blanks */
    }
}

/* Steps 1 and 2. */
static void replace_symfiles(struct round *round)
{
    struct jsym_announcer *announcer = round->announcer;
    struct jsym_symfile *registered = NULL;

    decide_what_stays(round);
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
        if (symfile != announcer->newcomer)
            list_current_image(round, symfile);
    }
    FOR_EACH_SYMFILE (symfile, registered) {
        if (symfile->listing.has_old_entries)
            unlink_old_entries(round, symfile);
        symfile->listing.has_old_entries = false;
    }
    withdraw_retired(round);
}

void jsym_announcer_run_round(struct jsym_announcer *announcer)
{
    if (!announcer->queue && !announcer->retired)
        return;
    struct round round = begin_round(announcer);
    struct jsym_symfile *newcomer = announcer->newcomer;

    if (announcer->arrival_count > 1)
        round.policy = JSYM_POLICY_TELL_ALL;
    if (announcer->arrival_count && round.policy != JSYM_POLICY_TELL_ALL)
        round.arrival_is_awaited = jsym_script_awaits(&announcer->arrival);

    replace_symfiles(&round);
    bool told_of_newcomer = newcomer && list_current_image(&round, newcomer);
    if (told_of_newcomer)
        round.needs_reset = false;
    /* A re-set may plant a breakpoint in the freed code of a kept symfile, which then has to go. */
    do {
        jsym_update_overrides(announcer, first_listed);
        if (round.needs_reset)
            jsym_force_breakpoint_reset();
        round.needs_reset = false;
        round.has_reset = true;
        if (announcer->retired || announcer->queue)
            replace_symfiles(&round);
    } while (round.needs_reset);
    jsym_update_overrides(announcer, first_listed);
    if (told_of_newcomer && jsym_debugger() == JSYM_DEBUGGER)
        newcomer->usage.has_breakpoint = jsym_has_breakpoint(&announcer->arrival);

    announcer->newcomer = NULL;
    announcer->arrival_count = 0;
    end_round(&round);
}
