/* An attribution turns the tables' counts by address into a profile by function. Whatever has been
 * counted in a range is credited just before the functions there change, so it goes to the code
 * that really ran. It leaves the tables as they are, so each output can keep one of its own.
 *
 * It remembers only functions that have a count. Needs the library's lock. */
#ifndef JSYM_ATTRIBUTION_H
#define JSYM_ATTRIBUTION_H

#include "registrar/sampling/profile.h"
#include "registrar/support/word_map.h"

#include <jitsym/listener.h>

/* What the attribution knows of one table. */
struct jsym_table_state {
    uint64_t reset_count;
    uint32_t all_filed_before;
    struct jsym_buffer notes;           /* one for each of the table's entries */
    struct jsym_word_map link_by_block; /* the entries with an end in each block of addresses */
    struct jsym_word_map count_by_places;
};

/* Starts out zeroed, but for `kind_count`. */
struct jsym_attribution {
    unsigned kind_count;         /* it keeps the kinds of tally below this one */
    struct jsym_profile profile; /* its tallies stay empty */
    struct jsym_table_state states[JSYM_TALLY_KINDS];
    struct jsym_word_map line_table_by_routine; /* of live functions; it owns them */
    /* These hold an index plus 1. */
    struct jsym_word_map routine_by_code; /* of live functions */
    struct jsym_word_map place_by_routine_and_offset;
    struct jsym_word_map place_by_native_address;
    bool failed; /* memory has run out */
};

/* Call each from the listener's callback of the same name. */
void jsym_attribution_reserve(struct jsym_attribution *attribution,
                              const jitsym_function *function);
void jsym_attribution_moved(struct jsym_attribution *attribution, const jitsym_function *function,
                            const void *from);
void jsym_attribution_freed(struct jsym_attribution *attribution, const jitsym_function *function);

/* Copies out all that has been counted so far. Call it outside any event. */
struct jsym_profile jsym_attribution_profile(struct jsym_attribution *attribution);

void jsym_attribution_free(struct jsym_attribution *attribution);

#endif
