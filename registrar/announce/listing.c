#include "registrar/announce/listing.h"

#include "registrar/announce/holds.h"
#include "registrar/announce/overrides.h"
#include "registrar/announce/stops.h"

struct jsym_symfile *jsym_first_listed;
struct jsym_symfile *jsym_last_listed;
size_t jsym_duplicate_count;

/* LLDB ----------------------------------------------------------------------------------------- */

static bool share_a_text_start(const struct jsym_image *a, const struct jsym_image *b)
{
    for (uint32_t i = 0; i < a->text_count; i++)
        for (uint32_t j = 0; j < b->text_count; j++)
            if (jsym_image_text(a, i).start == jsym_image_text(b, j).start)
                return true;
    return false;
}

void jsym_unlink_as(struct jsym_entry *entry, const void *bytes)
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
        old->listing.kept || !jsym_is_announced(old) ||
        !share_a_text_start(&old->image, &successor->image))
        return;
    jsym_descriptor_link_empty(entry, &old->empty_file);
    jsym_unlink_as(entry, old->image.bytes);
    old->listing.dropped_by_lldb = true;
}

static void drop_predecessors_in_lldb(const struct jsym_round *round, struct jsym_symfile *symfile)
{
    /* LLDB has no use for a symfile with a second view, which is a compact one. */
    if (symfile->image.format->view_count > 1 || jsym_script_is_in_charge() || jsym_stops.is_gdb)
        return;
    drop_early_in_lldb(symfile, symfile);
    JSYM_FOR_EACH_SYMFILE (old, round->announcer->retired)
        drop_early_in_lldb(old, symfile);
}

/* Registering ---------------------------------------------------------------------------------- */

static bool succeeds_an_announced_symfile(const struct jsym_round *round,
                                          const struct jsym_symfile *symfile)
{
    JSYM_FOR_EACH_SYMFILE (old, round->announcer->retired) {
        if (!old->listing.kept && jsym_ranges_overlap(old->span, symfile->span) &&
            jsym_is_announced(old))
            return true;
    }
    return false;
}

static bool must_announce(const struct jsym_round *round, const struct jsym_symfile *symfile)
{
    if (round->policy == JSYM_POLICY_TELL_ALL || jsym_script_pins(symfile->span))
        return true;
    if (round->latest_is_awaited &&
        jsym_ranges_overlap(symfile->span, jsym_function_range(&round->announcer->latest_added)))
        return true;
    return round->policy == JSYM_POLICY_KEEP_KNOWN &&
           (jsym_is_announced(symfile) || succeeds_an_announced_symfile(round, symfile));
}

void jsym_unchain_symfile(const struct jsym_listing *listing)
{
    *(listing->ahead ? &listing->ahead->listing.behind : &jsym_first_listed) = listing->behind;
    *(listing->behind ? &listing->behind->listing.ahead : &jsym_last_listed) = listing->ahead;
}

/* Returns the entry that the symfile's are to follow, or NULL for the head of the list. A symfile
 * goes behind any that it replaces, so that a debugger which walks the list meanwhile reads them in
 * the order of their events. Otherwise GDB 18 can mix the two in one breakpoint, and then fails an
 * assertion when the old one goes. */
static struct jsym_entry *take_place(struct jsym_symfile *symfile, bool at_head)
{
    struct jsym_listing *listing = &symfile->listing;
    struct jsym_symfile *last = at_head ? NULL : jsym_last_listed; /* may be this one */

    if (listing->listed)
        jsym_unchain_symfile(listing);
    listing->ahead = at_head ? NULL : jsym_last_listed;
    listing->behind = at_head ? jsym_first_listed : NULL;
    *(listing->ahead ? &listing->ahead->listing.behind : &jsym_first_listed) = symfile;
    *(listing->behind ? &listing->behind->listing.ahead : &jsym_last_listed) = symfile;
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

bool jsym_list_symfile(struct jsym_round *round, struct jsym_symfile *symfile)
{
    struct jsym_listing *listing = &symfile->listing;
    bool is_new_symfile = symfile == round->announcer->new_symfile;
    bool tell = must_announce(round, symfile);
    bool is_claimed = round->announcer->retired && jsym_script_is_in_charge() &&
                      jsym_outdate_overrides(round->announcer, symfile->span);

    listing->needs_overrides = is_claimed && (tell || listing->overridden_by);
    listing->overridden_by = listing->needs_overrides ? round->announcer : NULL;
    tell &= !listing->needs_overrides;
    listing->must_go = false;
    listing->predecessor = NULL;
    if (listing->listed && !jsym_is_announced(symfile) && !tell)
        return false;
    if (tell)
        drop_predecessors_in_lldb(round, symfile);
    struct jsym_entry *after = take_place(symfile, is_new_symfile);
    listing->has_old_entries = listing->listed;
    listing->entry_set ^= 1;
    listing->listed = true;
    listing->deferred_in_epoch = tell ? 0 : round->epoch;

    /* GDB 16 fails an assertion if a names view goes while a breakpoint on one of its names has
     * lines from any compact view, which may be the successor's. So that is registered twice: GDB
     * takes the first, and forgets the lines when it goes, between the old symfile's two views. */
    if (tell && !is_new_symfile && symfile->image.format->view_count > 1 &&
        !listing->has_duplicate) {
        listing->has_duplicate = true;
        jsym_duplicate_count++;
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

void jsym_list_again(struct jsym_symfile *symfile)
{
    link_views(symfile, take_place(symfile, true), false);
}
