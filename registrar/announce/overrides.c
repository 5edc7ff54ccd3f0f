#include "registrar/announce/overrides.h"

#include "registrar/announce/holds.h"
#include "registrar/announce/script.h"
#include "registrar/core/store.h"

struct override_parts {
    struct jsym_buffer symfiles; /* those that lie where a kept one does, and the kept ones */
    struct jsym_buffer functions, texts, blanks;
};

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

bool jsym_outdate_override(struct jsym_announcer *announcer, struct jsym_range range)
{
    if (!is_claimed(announcer, range))
        return false;
    for (struct jsym_symfile *old = announcer->retired; old; old = old->listing.next)
        if (old->listing.kept && jsym_ranges_overlap(old->span, range))
            empty_text_sections(&old->image);
    announcer->needs_override = true;
    return true;
}

bool jsym_is_overridden(const struct jsym_symfile *symfile)
{
    return symfile->listing.overridden_by && !jsym_is_known(symfile);
}

static bool is_overridden_or_known(const struct jsym_symfile *symfile)
{
    return symfile->listing.overridden_by || jsym_is_known(symfile);
}

static bool is_kept(const struct jsym_symfile *symfile)
{
    return symfile->listing.kept;
}

static bool any_holds(const struct override_parts *parts, const jitsym_function *function,
                      bool (*counts)(const struct jsym_symfile *))
{
    const struct jsym_symfile **symfiles = (const struct jsym_symfile **)parts->symfiles.bytes;

    for (size_t i = 0; i < JSYM_ITEM_COUNT(parts->symfiles, void *); i++)
        if (jsym_ranges_overlap(symfiles[i]->span, jsym_function_range(function)) &&
            counts(symfiles[i]) && jsym_image_holds(&symfiles[i]->image, function))
            return true;
    return false;
}

/* A second copy of a function would part a watchpoint from its frame. */
static void add_if_overridden(void *context, const jitsym_function *function)
{
    struct override_parts *parts = context;

    if (any_holds(parts, function, jsym_is_overridden) && !any_holds(parts, function, is_kept))
        jsym_buffer_put(&parts->functions, function, sizeof *function);
}

static void find_overridden(struct override_parts *parts, const struct jsym_announcer *announcer,
                            const struct jsym_symfile *first)
{
    struct jsym_range span = {UINTPTR_MAX, 0};

    for (const struct jsym_symfile *each = first; each; each = each->listing.behind) {
        if (!each->usage.count || !is_claimed(announcer, each->span) ||
            (each->listing.overridden_by && each->listing.overridden_by != announcer))
            continue;
        jsym_buffer_put(&parts->symfiles, &each, sizeof(void *));
        if (jsym_is_overridden(each) && each->span.start < span.start)
            span.start = each->span.start;
        if (jsym_is_overridden(each) && each->span.end > span.end)
            span.end = each->span.end;
    }
    if (span.end)
        jsym_store_for_each(span.start, span.end, add_if_overridden, parts);
}

static void add_range(struct jsym_buffer *ranges, uintptr_t start, uintptr_t end)
{
    jsym_buffer_put(ranges, &(struct jsym_range){start, end}, sizeof(struct jsym_range));
}

static void blank_out(struct override_parts *parts, struct jsym_range freed)
{
    jitsym_function function;

    for (uintptr_t at = freed.start; at < freed.end && jsym_store_first(at, freed.end, &function);
         at = jsym_function_end(&function)) {
        if (!any_holds(parts, &function, is_overridden_or_known))
            continue;
        if (freed.start < function.start)
            add_range(&parts->blanks, freed.start, function.start);
        freed.start = jsym_function_end(&function);
    }
    if (freed.start < freed.end)
        add_range(&parts->blanks, freed.start, freed.end);
}

/* If GDB 13 to 18 found a freed function at any address, they would cache its whole range, and go
 * by that for the prologue of new code. */
static void hide_freed_functions(struct override_parts *parts, const struct jsym_image *kept)
{
    struct jsym_range freed;

    for (uint32_t next = 0; jsym_image_next_erased(kept, &next, &freed);)
        blank_out(parts, freed);
    /* GDB drops a section that starts inside another, and with it the symbol table's names. Those
     * of a names view are empty already. */
    for (uint32_t i = 0; i < kept->text_count; i++) {
        uintptr_t start = jsym_image_text(kept, i).start;
        add_range(&parts->texts, start, start + (kept->format->view_count == 1));
    }
}

static bool create_image(struct override_parts *parts, const struct jsym_announcer *announcer,
                         struct jsym_image *image)
{
    for (const struct jsym_symfile *old = announcer->retired; old; old = old->listing.next)
        if (old->listing.kept)
            hide_freed_functions(parts, &old->image);
    /* GDB 13 to 18 put a unit before a reader's narrower table only if the unit has a hole. */
    add_range(&parts->blanks, 1, 2);

    struct jsym_image_contents contents = {
        .count = JSYM_ITEM_COUNT(parts->functions, jitsym_function),
        .texts = (const struct jsym_range *)parts->texts.bytes,
        .text_count = JSYM_ITEM_COUNT(parts->texts, struct jsym_range),
        .blanks = (const struct jsym_range *)parts->blanks.bytes,
        .blank_count = JSYM_ITEM_COUNT(parts->blanks, struct jsym_range)};
    return !parts->symfiles.failed && !parts->functions.failed && !parts->texts.failed &&
           !parts->blanks.failed &&
           jsym_image_create(image, &jsym_dwarf_format,
                             (const jitsym_function *)parts->functions.bytes, &contents);
}

void jsym_update_override(struct jsym_announcer *announcer, const struct jsym_symfile *first)
{
    struct override_parts parts = {0};
    uint64_t epoch = jsym_script_epoch();
    struct jsym_image image;

    if (!announcer->needs_override)
        return;
    find_overridden(&parts, announcer, first);
    announcer->needs_override = false;
    if (parts.functions.length && create_image(&parts, announcer, &image)) {
        jsym_script_override((struct jsym_override){announcer, image.bytes, image.size, epoch});
        announcer->has_override = true;
        jsym_image_destroy(&image);
    } else {
        jsym_withdraw_override(announcer);
        /* If memory has run out, the next round tries again. */
        announcer->needs_override =
            parts.functions.length || parts.functions.failed || parts.symfiles.failed;
    }
    jsym_buffer_free(&parts.symfiles);
    jsym_buffer_free(&parts.functions);
    jsym_buffer_free(&parts.texts);
    jsym_buffer_free(&parts.blanks);
}

void jsym_withdraw_override(struct jsym_announcer *announcer)
{
    if (announcer->has_override)
        jsym_script_override((struct jsym_override){.output = announcer});
    announcer->has_override = false;
}
