#include "registrar/announce/overrides.h"

#include "registrar/announce/holds.h"
#include "registrar/announce/script.h"
#include "registrar/core/store.h"

struct override_job {
    struct jsym_announcer *announcer;
    uint64_t epoch;
    struct jsym_buffer announced; /* symfiles that lie where a kept one does, and the kept ones */
    const struct jsym_symfile *overridden;
    struct jsym_buffer texts, blanks;
    bool failed;
};

/* GDB 13 to 18 put a unit before a reader's narrower table only if the unit has a hole. */
static const struct jsym_range far_byte = {1, 2};

static bool is_claimed(const struct jsym_announcer *announcer, struct jsym_range range)
{
    for (const struct jsym_symfile *old = announcer->retired; old; old = old->listing.next)
        if (old->listing.kept && jsym_ranges_overlap(old->span, range))
            return true;
    return false;
}

/* GDB will read the kept symfile again. If its section were then around the new code, GDB 16 to 18
 * would fail an assertion for a breakpoint at an address there. */
static void empty_text_sections(struct jsym_image *image)
{
    for (uint32_t i = 0; i < image->text_count && image->format->view_count == 1; i++)
        jsym_image_end_text_at(image, i, jsym_image_text(image, i).start);
}

bool jsym_outdate_overrides(struct jsym_announcer *announcer, struct jsym_range range)
{
    if (!is_claimed(announcer, range))
        return false;
    for (struct jsym_symfile *old = announcer->retired; old; old = old->listing.next)
        if (old->listing.kept && jsym_ranges_overlap(old->span, range))
            empty_text_sections(&old->image);
    announcer->needs_overrides = true;
    return true;
}

void jsym_retire_overrides(struct jsym_announcer *announcer, struct jsym_range range)
{
    if (!jsym_script_overrides(range))
        return;
    jsym_script_retire_overrides(announcer, range);
    announcer->needs_overrides = true;
}

static bool is_in_announced(const struct override_job *job, const jitsym_function *function,
                            bool only_kept)
{
    const struct jsym_symfile **symfiles = (const struct jsym_symfile **)job->announced.bytes;

    for (size_t i = 0; i < JSYM_ITEM_COUNT(job->announced, void *); i++)
        if (jsym_ranges_overlap(symfiles[i]->span, jsym_function_range(function)) &&
            (symfiles[i]->listing.kept || !only_kept) &&
            jsym_image_holds(&symfiles[i]->image, function))
            return true;
    return false;
}

/* Functions ------------------------------------------------------------------------------------ */

static void override_function(void *context, const jitsym_function *function)
{
    struct override_job *job = context;
    struct jsym_range text = {function->start, function->start};
    struct jsym_image_contents contents = {
        .count = 1, .texts = &text, .text_count = 1, .blanks = &far_byte, .blank_count = 1};
    struct jsym_image image;

    /* A second copy of a function would part a watchpoint from its frame. */
    if (!jsym_image_holds(&job->overridden->image, function) ||
        is_in_announced(job, function, true))
        return;
    if (!jsym_image_create(&image, &jsym_dwarf_format, function, &contents)) {
        job->failed = true;
        return;
    }
    jsym_script_add_override(job->announcer, function->start, &image, job->epoch);
    jsym_image_destroy(&image);
}

/* Blanks --------------------------------------------------------------------------------------- */

static void add_range(struct jsym_buffer *ranges, uintptr_t start, uintptr_t end)
{
    jsym_buffer_put(ranges, &(struct jsym_range){start, end}, sizeof(struct jsym_range));
}

static void blank_out(struct override_job *job, struct jsym_range freed)
{
    jitsym_function function;

    for (uintptr_t at = freed.start; at < freed.end && jsym_store_first(at, freed.end, &function);
         at = jsym_function_end(&function)) {
        if (!is_in_announced(job, &function, false))
            continue;
        if (freed.start < function.start)
            add_range(&job->blanks, freed.start, function.start);
        freed.start = jsym_function_end(&function);
    }
    if (freed.start < freed.end)
        add_range(&job->blanks, freed.start, freed.end);
}

/* If GDB 13 to 18 found a freed function at any address, they would cache its whole range, and go
 * by that for the prologue of new code. */
static void hide_freed_functions(struct override_job *job, const struct jsym_image *kept)
{
    struct jsym_range freed;

    for (uint32_t next = 0; jsym_image_next_erased(kept, &next, &freed);)
        blank_out(job, freed);
    /* GDB drops a section that starts inside another, and with it the symbol table's names. Those
     * of a names view are empty already. */
    for (uint32_t i = 0; i < kept->text_count; i++) {
        uintptr_t start = jsym_image_text(kept, i).start;
        add_range(&job->texts, start, start + (kept->format->view_count == 1));
    }
}

/* Returns false if none are needed, or memory has run out. */
static bool create_blanks(struct override_job *job, struct jsym_image *image)
{
    jitsym_function any; /* a unit needs a function, so it gets one that is then erased */

    for (const struct jsym_symfile *old = job->announcer->retired; old; old = old->listing.next)
        if (old->listing.kept)
            hide_freed_functions(job, &old->image);
    add_range(&job->blanks, far_byte.start, far_byte.end);
    job->failed |= job->texts.failed || job->blanks.failed;
    if (job->failed || !job->texts.length || !jsym_store_first(0, UINTPTR_MAX, &any))
        return false;

    struct jsym_image_contents contents = {
        .count = 1,
        .texts = (const struct jsym_range *)job->texts.bytes,
        .text_count = JSYM_ITEM_COUNT(job->texts, struct jsym_range),
        .blanks = (const struct jsym_range *)job->blanks.bytes,
        .blank_count = JSYM_ITEM_COUNT(job->blanks, struct jsym_range)};
    any.flags = 0; /* and so no types, which GDB could come to hold */
    job->failed = !jsym_image_create(image, &jsym_dwarf_format, &any, &contents);
    return !job->failed && jsym_image_erase(image, &any);
}

void jsym_update_overrides(struct jsym_announcer *announcer, struct jsym_symfile *first)
{
    if (!announcer->needs_overrides)
        return;
    struct override_job job = {.announcer = announcer, .epoch = jsym_script_epoch()};
    struct jsym_image blanks;

    for (const struct jsym_symfile *each = first; each; each = each->listing.behind)
        if (jsym_is_announced(each) && is_claimed(announcer, each->span))
            jsym_buffer_put(&job.announced, &each, sizeof(void *));
    job.failed = job.announced.failed;
    for (struct jsym_symfile *each = first; each && !job.failed; each = each->listing.behind) {
        job.overridden = each;
        if (each->listing.needs_overrides && !jsym_is_announced(each))
            jsym_store_for_each(each->span.start, each->span.end, override_function, &job);
        each->listing.needs_overrides &= job.failed;
    }
    if (jsym_script_overrides(JSYM_ALL_CODE)) {
        bool has_blanks = create_blanks(&job, &blanks);
        jsym_script_set_blanks(announcer, has_blanks ? &blanks : NULL, job.epoch);
        if (has_blanks)
            jsym_image_destroy(&blanks);
    }
    announcer->needs_overrides = job.failed; /* the next round tries again */
    jsym_buffer_free(&job.announced);
    jsym_buffer_free(&job.texts);
    jsym_buffer_free(&job.blanks);
}
