/* The order of a round, and why:
 *
 * 1. Register what is new or changed. Other threads run between events and may hit a breakpoint,
 *    and GDB disables a breakpoint whose function it cannot find, so no function may be missing.
 * 2. Unregister what that replaces.
 * 3. Register an ELF file. Only that makes GDB re-set its breakpoints, which takes them out of
 *    freed code and rids them of pointers into the symfiles of step 2. A newcomer serves, and
 *    failing that an empty file. */
#include "registrar/debugger/announcer.h"

#include "registrar/debugger/deferral.h"

// NOLINTBEGIN(bugprone-macro-parentheses): `symfile` is the name being declared
#define FOR_EACH_QUEUED(symfile, announcer)                          \
    for (struct jsym_symfile *symfile = (announcer)->queue; symfile; \
         symfile = symfile->listing.next_queued)
// NOLINTEND(bugprone-macro-parentheses)

struct round {
    struct jsym_announcer *announcer;
    enum jsym_policy policy;
    bool arrival_is_awaited;
    bool needs_reset;
    bool has_twins;
};

void jsym_announcer_queue(struct jsym_announcer *announcer, struct jsym_symfile *symfile)
{
    if (symfile->listing.queued)
        return;
    symfile->listing.queued = true;
    symfile->listing.next_queued = announcer->queue;
    announcer->queue = symfile;
}

void jsym_announcer_retire(struct jsym_announcer *announcer, struct jsym_symfile *symfile)
{
    if (announcer->newcomer == symfile)
        announcer->newcomer = NULL;
    if (symfile->listing.listed) {
        symfile->listing.retired = true;
        jsym_announcer_queue(announcer, symfile);
        return;
    }
    struct jsym_symfile **link = &announcer->queue;
    while (*link && *link != symfile)
        link = &(*link)->listing.next_queued;
    if (*link)
        *link = symfile->listing.next_queued;
    jsym_symfile_release(&announcer->spares, symfile);
}

void jsym_announcer_note_arrival(struct jsym_announcer *announcer, const jitsym_function *function)
{
    announcer->arrival = *function;
    announcer->arrival_count++;
}

/* What the debugger is to know ----------------------------------------------------------------- */

static bool is_known(const struct jsym_symfile *symfile)
{
    const struct jsym_listing *listing = &symfile->listing;
    return listing->listed &&
           !(listing->hidden_in_epoch && jsym_deferral_is_still_hidden(listing->hidden_in_epoch));
}

static bool succeeds_a_known_symfile(const struct round *round, const struct jsym_symfile *symfile)
{
    FOR_EACH_QUEUED (old, round->announcer) {
        if (old->listing.retired && jsym_ranges_overlap(old->span, symfile->span) && is_known(old))
            return true;
    }
    return false;
}

static bool must_be_known(const struct round *round, const struct jsym_symfile *symfile)
{
    if (round->policy == JSYM_POLICY_TELL_ALL || jsym_deferral_is_pinned(symfile->span))
        return true;
    if (round->arrival_is_awaited &&
        jsym_ranges_overlap(symfile->span, jsym_function_range(&round->announcer->arrival)))
        return true;
    return round->policy == JSYM_POLICY_KEEP_KNOWN &&
           (is_known(symfile) || succeeds_a_known_symfile(round, symfile));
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

static void link_empty_file(struct jsym_entry *entry, Elf64_Ehdr *file)
{
    jsym_put_elf_header(file);
    *entry = (struct jsym_entry){.symfile = file, .size = sizeof *file};
    jsym_descriptor_link(entry, NULL, true);
}

/* LLDB 14 files sections under their start address, and unloading one forgets whichever is filed
 * there. So unlike GDB it must drop a symfile before it reads a successor with the same start. It
 * knows a symfile by its bytes' address where GDB goes by the entry's, which lets each have its own
 * order: an empty stand-in is registered, and then the two swap bytes as they are unregistered. */
static void drop_early_in_lldb(struct jsym_symfile *symfile)
{
    struct jsym_entry *stand_in = &symfile->entries[symfile->listing.side][1];

    link_empty_file(stand_in, &symfile->stand_in);
    jsym_descriptor_unlink_as(stand_in, symfile->image.bytes);
    symfile->listing.dropped_by_lldb = true;
}

static void drop_predecessors_in_lldb(const struct round *round, const struct jsym_symfile *symfile)
{
    /* LLDB has no use for a symfile with a second view, which is a compact one. */
    if (symfile->image.format->view_count > 1)
        return;
    FOR_EACH_QUEUED (old, round->announcer) {
        if ((old == symfile ||
             (old->listing.retired && jsym_ranges_overlap(old->span, symfile->span) &&
              share_a_text_start(&old->image, &symfile->image))) &&
            !old->listing.dropped_by_lldb && is_known(old))
            drop_early_in_lldb(old);
    }
}

/* Watchpoints ---------------------------------------------------------------------------------- */

/* GDB finds no frame above this one, so it takes the thread's watchpoints on locals to be out of
 * scope, and deletes them with a message. */
__attribute__((noinline)) static void end_local_watchpoints(void)
{
#ifdef __GCC_HAVE_DWARF2_CFI_ASM
    __asm__ volatile(".cfi_remember_state\n.cfi_undefined " JSYM_HOST_RETURN_COLUMN : : : "memory");
    jsym_force_breakpoint_reset();
    __asm__ volatile(".cfi_restore_state" : : : "memory");
#endif
}

/* A symfile that GDB may hold is never merged, but it must go when its own code changes. A re-set
 * makes GDB read the variables that it watches in this thread, which shows whether there are any.
 * The script has a better cure. */
static void end_watchpoints_into(const struct jsym_symfile *symfile)
{
    if (!jsym_was_inspected(symfile) || jsym_script_is_in_charge())
        return;
    jsym_tripwire_reset(symfile->image.tripwire);
    jsym_force_breakpoint_reset();
    if (jsym_was_inspected(symfile))
        end_local_watchpoints();
}

/* The round ------------------------------------------------------------------------------------ */

static void leave_order(struct jsym_announcer *announcer, const struct jsym_listing *listing)
{
    *(listing->ahead ? &listing->ahead->listing.behind : &announcer->foremost) = listing->behind;
    *(listing->behind ? &listing->behind->listing.ahead : &announcer->rearmost) = listing->ahead;
}

/* Returns the entry that the symfile's are to follow, or NULL for the head of the list. A symfile
 * goes behind any that it replaces, so that a debugger which walks the list meanwhile reads them in
 * the order of their events. Otherwise GDB 18 can mix the two in one breakpoint, and then fails an
 * assertion when the old one goes. */
static struct jsym_entry *take_place(struct jsym_announcer *announcer, struct jsym_symfile *symfile)
{
    struct jsym_listing *listing = &symfile->listing;
    struct jsym_symfile *last = symfile == announcer->newcomer ? NULL : announcer->rearmost;

    if (listing->listed)
        leave_order(announcer, listing);
    listing->ahead = last ? announcer->rearmost : NULL;
    listing->behind = last ? NULL : announcer->foremost;
    *(listing->ahead ? &listing->ahead->listing.behind : &announcer->foremost) = symfile;
    *(listing->behind ? &listing->behind->listing.ahead : &announcer->rearmost) = symfile;
    return last ? &last->entries[last->listing.side][last->image.format->view_count - 1] : NULL;
}

/* GDB 16 fails an assertion if a names view goes while a breakpoint on one of its names has lines
 * from any compact view. During step 1 those lines may be the successor's. So that is registered
 * twice: GDB takes the first, and forgets the lines with it before the old names view goes. For the
 * same reason a compact view is unregistered before its names view. */
static struct jsym_entry *link_twin(struct jsym_symfile *symfile, struct jsym_entry *after)
{
    symfile->listing.has_twin = true;
    symfile->twin.symfile = symfile->image.bytes;
    symfile->twin.size = symfile->image.size;
    jsym_descriptor_link(&symfile->twin, after, true);
    return &symfile->twin;
}

static void unlink_twins(struct round *round)
{
    FOR_EACH_QUEUED (symfile, round->announcer) {
        if (symfile->listing.has_twin)
            jsym_descriptor_unlink(&symfile->twin, true);
        symfile->listing.has_twin = false;
    }
    round->needs_reset = true;
}

static void link_views(struct jsym_symfile *symfile, struct jsym_entry *after, bool tell)
{
    const struct jsym_image *image = &symfile->image;
    struct jsym_entry *entries = symfile->entries[symfile->listing.side];

    /* In order on the list too: a debugger that walks it needs the names view last, as step 3. */
    for (unsigned view = 0; view < image->format->view_count; view++) {
        entries[view].symfile = image->bytes + view * image->view_size;
        entries[view].size = image->size - view * image->view_size;
        jsym_descriptor_link(&entries[view], view ? &entries[view - 1] : after, tell);
    }
}

static void unlink_views(struct round *round, struct jsym_symfile *symfile, unsigned side,
                         bool tell)
{
    for (unsigned view = 0; view < symfile->image.format->view_count; view++) {
        if (symfile->listing.dropped_by_lldb)
            jsym_descriptor_unlink_as(&symfile->entries[side][view], &symfile->stand_in);
        else
            jsym_descriptor_unlink(&symfile->entries[side][view], tell);
    }
    symfile->listing.dropped_by_lldb = false;
    round->needs_reset |= tell;
}

/* Returns whether the debugger was told. */
static bool list_current_image(struct round *round, struct jsym_symfile *symfile)
{
    struct jsym_listing *listing = &symfile->listing;
    bool was_known = is_known(symfile);
    bool tell = must_be_known(round, symfile);

    if (listing->listed && !was_known && !tell)
        return false;
    if (tell)
        drop_predecessors_in_lldb(round, symfile);
    if (symfile->image.tripwire)
        jsym_tripwire_reset(symfile->image.tripwire);
    struct jsym_entry *after = take_place(round->announcer, symfile);
    listing->has_old_side = listing->listed;
    listing->old_side_is_known = was_known;
    listing->side ^= 1;
    listing->listed = true;
    listing->hidden_in_epoch = tell ? 0 : jsym_deferral_hide();
    if (tell && symfile != round->announcer->newcomer && symfile->image.format->view_count > 1) {
        after = link_twin(symfile, after);
        round->has_twins = true;
    }
    link_views(symfile, after, tell);
    return tell;
}

void jsym_force_breakpoint_reset(void)
{
    static struct jsym_entry entry;
    static Elf64_Ehdr file;

    link_empty_file(&entry, &file);
    jsym_descriptor_unlink(&entry, true);
}

void jsym_announcer_run_round(struct jsym_announcer *announcer, size_t live_functions)
{
    if (!announcer->queue)
        return;
    struct round round = {.announcer = announcer, .policy = jsym_deferral_begin(live_functions)};
    if (announcer->arrival_count > 1)
        round.policy = JSYM_POLICY_TELL_ALL;
    if (announcer->arrival_count && round.policy != JSYM_POLICY_TELL_ALL)
        round.arrival_is_awaited = jsym_deferral_is_awaited(&announcer->arrival);

    FOR_EACH_QUEUED (symfile, announcer) {
        end_watchpoints_into(symfile);
        if (!symfile->listing.retired && symfile != announcer->newcomer)
            list_current_image(&round, symfile);
    }
    if (round.has_twins)
        unlink_twins(&round);
    while (announcer->queue) {
        struct jsym_symfile *symfile = announcer->queue;
        struct jsym_listing *listing = &symfile->listing;
        announcer->queue = listing->next_queued;
        listing->queued = false;
        if (listing->retired) {
            unlink_views(&round, symfile, listing->side, is_known(symfile));
            leave_order(announcer, listing);
            jsym_symfile_release(&announcer->spares, symfile);
        } else if (listing->has_old_side) {
            unlink_views(&round, symfile, listing->side ^ 1, listing->old_side_is_known);
            listing->has_old_side = false;
        }
    }
    bool was_reset = announcer->newcomer && list_current_image(&round, announcer->newcomer);
    if (round.needs_reset && !was_reset)
        jsym_force_breakpoint_reset();

    announcer->newcomer = NULL;
    announcer->arrival_count = 0;
    jsym_deferral_end();
}
