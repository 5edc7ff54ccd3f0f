#include "registrar/debugger/batches.h"

#include "registrar/announce/announcer.h"
#include "registrar/announce/holds.h"
#include "registrar/announce/script.h"
#include "registrar/announce/stops.h"
#include "registrar/core/lock.h"
#include "registrar/core/store.h"
#include "registrar/debugger/batch_file.h"
#include "registrar/support/memory.h"
#include "registrar/support/report.h"

enum {
    FILES_BEFORE_BATCHING = 256,
    BATCH_SIZE = 64,
    PROMPT_SUPPLEMENTS = 16 /* so many are told at once after a stop or a new breakpoint */
};

_Static_assert(BATCH_SIZE <= 64, "see parts_with_own_file");

struct jsym_batch {
    struct jsym_entry entry;
    size_t user_count;
    uint64_t parts_with_own_file; /* one bit for each */
    struct jsym_batch_part parts[];
};

static size_t supplement_files;

/* For the next batch. */
static struct jsym_group *candidates[BATCH_SIZE];
static size_t candidate_count;

static bool has_erased_under_debugger;
static uint64_t stops_seen;

static void warn_once(bool *has_warned, const char *message)
{
    if (*has_warned)
        return;
    *has_warned = true;
    jsym_hold_off_cancellation();
    jsym_say(JITSYM_LOG_WARNING, "%s", message);
}

/* A file of its own ---------------------------------------------------------------------------- */

static bool is_unread(const struct jsym_group *group)
{
    return group->is_withheld || jsym_is_deferred(group->deferred_in_epoch) ||
           jsym_debugger() == JSYM_NO_DEBUGGER;
}

static void list_own_file(struct jsym_group *group)
{
    group->is_withheld = false;
    jsym_announce_entry(&group->entry, true);
}

static bool unlist_if_unread(struct jsym_group *group)
{
    if (group->is_withheld)
        return true;
    if (jsym_debugger() != JSYM_NO_DEBUGGER)
        return jsym_withdraw_deferred_entry(&group->entry, group->deferred_in_epoch);
    jsym_announce_entry(&group->entry, false);
    return true;
}

/* Batches -------------------------------------------------------------------------------------- */

static void leave_batch(struct jsym_batch *batch, size_t part)
{
    if (--batch->user_count) {
        jsym_batch_erase((uint8_t *)batch->entry.symfile, &batch->parts[part]);
        has_erased_under_debugger |= jsym_debugger() != JSYM_NO_DEBUGGER;
        return;
    }
    jsym_announce_entry(&batch->entry, false);
    supplement_files--;
    jsym_free((void *)batch->entry.symfile);
    jsym_free(batch);
}

static struct jsym_batch *link_candidates(void)
{
    struct jsym_batch *batch = jsym_malloc(sizeof *batch + candidate_count * sizeof *batch->parts);
    struct jsym_batch_writer writer = {0};
    size_t size;

    if (!batch)
        return NULL;
    for (size_t i = 0; i < candidate_count; i++)
        batch->parts[i] = jsym_batch_append(&writer, candidates[i]->object);
    const uint8_t *file = jsym_batch_finish(&writer, &size);
    if (!file) {
        jsym_free(batch);
        return NULL;
    }
    batch->entry = (struct jsym_entry){.symfile = file, .size = size};
    batch->user_count = candidate_count;
    batch->parts_with_own_file = 0;
    return batch;
}

/* A debugger can stop the program at any time, and so read a candidate meanwhile. That one then
 * keeps both files, since a watchpoint may point into either. */
static void batch_candidates(void)
{
    struct jsym_batch *batch = candidate_count ? link_candidates() : NULL;

    if (batch) {
        jsym_announce_entry(&batch->entry, true);
        supplement_files++;
    }
    for (size_t i = 0; i < candidate_count; i++) {
        struct jsym_group *group = candidates[i];
        group->batch = batch;
        group->part_of_batch = i;
        if (batch && unlist_if_unread(group))
            supplement_files--;
        else if (batch)
            batch->parts_with_own_file |= UINT64_C(1) << i;
        else if (group->is_withheld)
            list_own_file(group);
    }
    candidate_count = 0;
}

/* Drops `leaving`, which may be NULL, and those that a debugger has read. */
static void sift_candidates(const struct jsym_group *leaving)
{
    size_t kept = 0;

    for (size_t i = 0; i < candidate_count; i++)
        if (candidates[i] != leaving && is_unread(candidates[i]))
            candidates[kept++] = candidates[i];
    candidate_count = kept;
}

/* When the debugger hears of a supplement ------------------------------------------------------ */

static bool has_breakpoint_in(uintptr_t start)
{
    jitsym_function function;

    return jsym_store_first(start, start + 1, &function) && jsym_needs_own_symfile(&function);
}

static bool has_member_with_breakpoint(const struct jsym_group *group)
{
    for (size_t i = 0; i < group->member_count; i++)
        if (has_breakpoint_in(group->members[i].start))
            return true;
    return false;
}

/* Whether the user is likely to look at this object's variables, or at those just before. */
static bool is_wanted_at_once(const struct jsym_group *group)
{
    static unsigned prompt_left;

    if (jsym_debugger() != JSYM_DEBUGGER)
        return jsym_debugger() == JSYM_OPAQUE_DEBUGGER;
    if (!group->member_count) /* or its commit has looked */
        jsym_observe_debugger();
    if (stops_seen != jsym_stops.count || has_member_with_breakpoint(group))
        prompt_left = PROMPT_SUPPLEMENTS;
    stops_seen = jsym_stops.count;
    if (!prompt_left)
        return false;
    prompt_left--;
    return true;
}

/* Keeps the supplement from a debugger that is there now, but if possible not from a later one. */
static void add_candidate(struct jsym_group *group)
{
    static bool has_warned;

    if (jsym_debugger() != JSYM_NO_DEBUGGER)
        group->deferred_in_epoch = jsym_defer_entry(&group->entry);
    /* With the script, it takes a round to learn of a stop, and that may have been the first. */
    if (!group->deferred_in_epoch &&
        (jsym_debugger() == JSYM_NO_DEBUGGER || stops_seen != jsym_stops.count)) {
        list_own_file(group);
    } else if (!group->deferred_in_epoch) {
        group->is_withheld = true;
        warn_once(&has_warned, "GDB now gets the global variables of lines-only objects 64 objects "
                               "at a time, so it may lack the newest; jitsym.py avoids that");
    }
    candidates[candidate_count++] = group;
    sift_candidates(NULL);
    if (candidate_count == BATCH_SIZE ||
        (candidate_count && candidates[0]->is_withheld != group->is_withheld))
        batch_candidates();
}

void jsym_batches_add(struct jsym_group *group)
{
    static bool has_warned;
    bool is_wanted = is_wanted_at_once(group) || supplement_files < FILES_BEFORE_BATCHING;

    if (has_erased_under_debugger)
        warn_once(&has_warned, "the debugger may still show global variables of removed lines-only "
                               "objects, even in place of new ones with the same names");
    group->batch = NULL;
    group->deferred_in_epoch = 0;
    group->is_withheld = false;
    if (is_wanted) {
        sift_candidates(NULL);
        batch_candidates();
    }
    supplement_files++;
    if (is_wanted || !jsym_can_be_batched(group->object, group->supplement_size))
        list_own_file(group);
    else
        add_candidate(group);
}

void jsym_batches_note_code(uintptr_t start)
{
    if (candidate_count && candidates[0]->is_withheld &&
        (jsym_debugger() != JSYM_DEBUGGER || stops_seen != jsym_stops.count ||
         has_breakpoint_in(start)))
        batch_candidates();
}

void jsym_batches_remove(struct jsym_group *group)
{
    struct jsym_batch *batch = group->batch;
    bool has_own_file = !batch || batch->parts_with_own_file >> group->part_of_batch & 1;

    if (batch)
        leave_batch(batch, group->part_of_batch);
    if (!has_own_file)
        return;
    sift_candidates(group);
    if (!unlist_if_unread(group))
        jsym_announce_entry(&group->entry, false);
    supplement_files--;
}
