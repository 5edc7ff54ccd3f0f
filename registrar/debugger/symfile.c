/* Making a symfile, and above all choosing its text sections.
 *
 * Of two sections that overlap, GDB drops the higher, and the code there loses its name. So a
 * section stops at a gap that could hold someone else's code: one with a whole page in it. But GDB
 * also sorts all sections at each event, so in sparse code only the widest such gaps count, and
 * those where a loaded object or an original one may lie. */
#include "registrar/debugger/symfile.h"

#include "registrar/core/groups.h"
#include "registrar/core/store.h"
#include "registrar/debugger/script.h"
#include "registrar/debugger/sentinels.h"
#include "registrar/support/memory.h"

#include <dlfcn.h>
#include <stdlib.h>

enum { SMALLEST_PAGE = 4096, WIDEST_GAPS = 7, MAX_CUTS = 1024 };

/* A cut at `i` ends a section before function `i`. */
struct cuts {
    const jitsym_function *functions;
    size_t function_count;
    size_t count;
    uint32_t at[MAX_CUTS];
};

static struct jsym_range gap_before(const jitsym_function *functions, size_t i)
{
    return (struct jsym_range){jsym_function_end(&functions[i - 1]), functions[i].start};
}

static size_t gap_width(const struct cuts *cuts, size_t i)
{
    struct jsym_range gap = gap_before(cuts->functions, i);
    return gap.end - gap.start;
}

static bool holds_a_page(struct jsym_range gap)
{
    return gap.end / SMALLEST_PAGE > (gap.start - 1) / SMALLEST_PAGE + 1;
}

/* Returns false if some gap that holds a page was left uncut. */
static bool cut_at_widest_gaps(struct cuts *cuts)
{
    bool all_cut = true;

    for (size_t i = 1; i < cuts->function_count; i++) {
        if (!holds_a_page(gap_before(cuts->functions, i)))
            continue;
        size_t place = cuts->count;
        for (; place && gap_width(cuts, cuts->at[place - 1]) < gap_width(cuts, i); place--)
            cuts->at[place] = cuts->at[place - 1];
        cuts->at[place] = (uint32_t)i;
        if (cuts->count < WIDEST_GAPS)
            cuts->count++;
        else
            all_cut = false;
    }
    return all_cut;
}

/* dl_iterate_phdr would take the loader's lock, which a thread that waits for ours may hold. */
static bool may_hold_loaded_object(struct jsym_range gap)
{
#ifdef DLFO_EH_SEGMENT_TYPE
    enum { WIDEST_SEARCHED = 1 << 20 };
    struct dl_find_object found;

    if (gap.end - gap.start > WIDEST_SEARCHED)
        return true;
    for (uintptr_t page = gap.start + SMALLEST_PAGE; page < gap.end; page += SMALLEST_PAGE)
        if (_dl_find_object((void *)page, &found) == 0)
            return true;
    return false;
#else
    return holds_a_page(gap);
#endif
}

static void cut_around_objects(struct cuts *cuts)
{
    for (size_t i = 1; i < cuts->function_count && cuts->count < MAX_CUTS; i++)
        if (may_hold_loaded_object(gap_before(cuts->functions, i)))
            cuts->at[cuts->count++] = (uint32_t)i;
}

static void cut_around_originals(struct cuts *cuts)
{
    jitsym_function function;

    for (size_t i = 1; i < cuts->function_count && cuts->count < MAX_CUTS; i++) {
        struct jsym_range gap = gap_before(cuts->functions, i);
        if (gap.start < gap.end && jsym_store_first(gap.start, gap.end, &function) &&
            jsym_is_excluded(&function))
            cuts->at[cuts->count++] = (uint32_t)i;
    }
}

static int compare_cuts(const void *a, const void *b)
{
    return (*(const uint32_t *)a > *(const uint32_t *)b) -
           (*(const uint32_t *)a < *(const uint32_t *)b);
}

static bool create_image_of_group(struct jsym_image *image, const struct jsym_format *format,
                                  struct jsym_image_contents contents)
{
    struct cuts cuts;

    cuts.functions = contents.functions;
    cuts.function_count = contents.count;
    cuts.count = 0;
    if (!cut_at_widest_gaps(&cuts))
        cut_around_objects(&cuts);
    if (jsym_group_count)
        cut_around_originals(&cuts);
    qsort(cuts.at, cuts.count, sizeof *cuts.at, compare_cuts);

    struct jsym_range texts[cuts.count + 1];
    struct jsym_range *text = texts;
    text->start = contents.functions[0].start;
    for (size_t i = 0; i < cuts.count; i++) {
        if (i && cuts.at[i] == cuts.at[i - 1])
            continue;
        struct jsym_range gap = gap_before(contents.functions, cuts.at[i]);
        text++->end = gap.start;
        text->start = gap.end;
    }
    text->end = jsym_function_end(&contents.functions[contents.count - 1]);
    contents.texts = texts;
    contents.text_count = (size_t)(text - texts) + 1;
    return jsym_image_create(image, format, &contents);
}

struct jsym_symfile *jsym_symfile_create(const struct jsym_format *format,
                                         struct jsym_image_contents contents)
{
    struct jsym_symfile *symfile = jsym_malloc(sizeof *symfile);

    if (!symfile)
        return NULL;
    symfile->span = (struct jsym_range){contents.functions[0].start,
                                        jsym_function_end(&contents.functions[contents.count - 1])};
    symfile->usage = (struct jsym_usage){.count = contents.count};
    symfile->listing = (struct jsym_listing){0};
    unsigned flags = contents.expected ? contents.expected->flags : 0;
    for (size_t i = 0; i < contents.count; i++) {
        symfile->usage.weight += jsym_weight(&contents.functions[i]);
        flags |= contents.functions[i].flags;
    }

    contents.descriptor = jsym_descriptor_address();
    contents.control = jsym_script_control_address();
    contents.sentinel =
        flags & JSYM_HAS_SCOPES && format->extended ? jsym_choose_sentinel(contents.count > 1) : 0;
    contents.texts = &symfile->span;
    contents.text_count = 1;
    if (holds_a_page(symfile->span) || jsym_group_count
            ? create_image_of_group(&symfile->image, format, contents)
            : jsym_image_create(&symfile->image, format, &contents))
        return symfile;
    jsym_free(symfile);
    return NULL;
}

void jsym_symfile_destroy(struct jsym_symfile *symfile)
{
    jsym_image_destroy(&symfile->image);
    jsym_free(symfile);
}

struct jsym_symfile *jsym_symfile_for_one(struct jsym_spare_symfiles *spares,
                                          const struct jsym_format *format,
                                          const jitsym_function *function)
{
    if (spares->count) {
        struct jsym_symfile *symfile = spares->symfiles[--spares->count];
        if (jsym_image_reuse(&symfile->image, function)) {
            symfile->span = jsym_function_range(function);
            symfile->usage = (struct jsym_usage){.count = 1, .weight = jsym_weight(function)};
            symfile->listing = (struct jsym_listing){0};
            return symfile;
        }
        jsym_symfile_destroy(symfile);
    }
    return jsym_symfile_create(format,
                               (struct jsym_image_contents){.functions = function, .count = 1});
}

void jsym_symfile_release(struct jsym_spare_symfiles *spares, struct jsym_symfile *symfile)
{
    enum { LARGEST_SPARE = 4096 };
    const struct jsym_image *image = &symfile->image;

    if (!jsym_is_shared(symfile) && image->size <= LARGEST_SPARE &&
        spares->count < sizeof spares->symfiles / sizeof *spares->symfiles)
        spares->symfiles[spares->count++] = symfile;
    else
        jsym_symfile_destroy(symfile);
}

void jsym_spare_symfiles_clear(struct jsym_spare_symfiles *spares)
{
    while (spares->count)
        jsym_symfile_destroy(spares->symfiles[--spares->count]);
}
