/* Choosing a symfile's text sections.
 *
 * Of two sections that overlap, GDB drops the higher, and the code there loses its name. So a
 * section stops at a gap that could hold someone else's code: one with a whole page in it. But GDB
 * also sorts all sections at each event, so in sparse code only the widest such gaps count, and
 * those where a loaded object or an original one may lie. */
#ifndef JSYM_TEXT_SECTIONS_H
#define JSYM_TEXT_SECTIONS_H

#include "registrar/symfile/image.h"

enum { JSYM_WIDEST_GAPS = 7 };

/* Starts out zeroed. */
struct jsym_text_plan {
    struct jsym_range span;
    size_t widest_count;
    struct jsym_range widest[JSYM_WIDEST_GAPS + 1];
    struct jsym_buffer cuts; /* ranges: the other gaps at which a section must end */
};

/* Takes the functions by rising address, in any number of calls. */
void jsym_plan_text(struct jsym_text_plan *plan, const jitsym_function *functions, size_t count);

/* Fills in the sections, which last until `cuts` is freed. Returns false if memory has run out. */
bool jsym_choose_text(struct jsym_text_plan *plan, struct jsym_image_contents *contents);

/* Whether a section may run across a gap, with no risk that it hides another's code. */
bool jsym_is_narrow_gap(struct jsym_range gap);

#endif
