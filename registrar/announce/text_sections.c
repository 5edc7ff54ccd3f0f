#include "registrar/announce/text_sections.h"

#include "registrar/announce/data_starts.h"
#include "registrar/core/groups.h"
#include "registrar/core/store.h"

#include <dlfcn.h>
#include <stdlib.h>

enum { SMALLEST_PAGE = 4096, MAX_CUTS = 1024 };

static bool holds_a_page(struct jsym_range gap)
{
    return gap.end / SMALLEST_PAGE > (gap.start - 1) / SMALLEST_PAGE + 1;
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

static bool holds_an_original(struct jsym_range gap)
{
    jitsym_function function;

    return jsym_group_count && gap.start < gap.end &&
           ((jsym_store_first(gap.start, gap.end, &function) && jsym_is_excluded(&function)) ||
            jsym_may_hold_data(gap));
}

bool jsym_is_narrow_gap(struct jsym_range gap)
{
    return !holds_a_page(gap) && !holds_an_original(gap);
}

static bool can_cut(const struct jsym_text_plan *plan)
{
    return JSYM_ITEM_COUNT(plan->cuts, struct jsym_range) + JSYM_WIDEST_GAPS < MAX_CUTS;
}

static void note_gap(struct jsym_text_plan *plan, struct jsym_range gap)
{
    if (!can_cut(plan) || !holds_an_original(gap)) {
        struct jsym_range *place = plan->widest + plan->widest_count;
        for (; place > plan->widest && place[-1].end - place[-1].start < gap.end - gap.start;
             place--)
            *place = place[-1];
        *place = gap;
        if (plan->widest_count < JSYM_WIDEST_GAPS) {
            plan->widest_count++;
            return;
        }
        gap = plan->widest[JSYM_WIDEST_GAPS];
        if (!can_cut(plan) || !may_hold_loaded_object(gap))
            return;
    }
    jsym_buffer_put(&plan->cuts, &gap, sizeof gap);
}

void jsym_plan_text(struct jsym_text_plan *plan, const jitsym_function *functions, size_t count)
{
    /* No narrower gap can need a cut. Most are a few bytes, so this saves the real test. */
    size_t narrowest = jsym_group_count ? 1 : SMALLEST_PAGE;
    uintptr_t end = plan->span.end;

    if (!end && count)
        end = plan->span.start = functions->start;
    for (const jitsym_function *next = functions; next < functions + count; next++) {
        struct jsym_range gap = {end, next->start};
        if (gap.end - gap.start >= narrowest && !jsym_is_narrow_gap(gap))
            note_gap(plan, gap);
        end = jsym_function_end(next);
    }
    plan->span.end = end;
}

static int compare_ranges(const void *a, const void *b)
{
    const struct jsym_range *x = a;
    const struct jsym_range *y = b;
    return (x->start > y->start) - (x->start < y->start);
}

bool jsym_choose_text(struct jsym_text_plan *plan, struct jsym_image_contents *contents)
{
    contents->texts = &plan->span;
    contents->text_count = 1;
    if (!plan->widest_count && !plan->cuts.length)
        return !plan->cuts.failed;

    /* With one more gap at the end, each becomes the section before it. */
    plan->widest[plan->widest_count] = (struct jsym_range){plan->span.end, 0};
    jsym_buffer_put(&plan->cuts, plan->widest, (plan->widest_count + 1) * sizeof *plan->widest);
    if (plan->cuts.failed)
        return false;
    struct jsym_range *ranges = (struct jsym_range *)plan->cuts.bytes;
    uintptr_t start = plan->span.start;
    contents->texts = ranges;
    contents->text_count = JSYM_ITEM_COUNT(plan->cuts, *ranges);
    qsort(ranges, contents->text_count, sizeof *ranges, compare_ranges);
    for (size_t i = 0; i < contents->text_count; i++) {
        struct jsym_range gap = ranges[i];
        ranges[i] = (struct jsym_range){start, gap.start};
        start = gap.end;
    }
    return true;
}
