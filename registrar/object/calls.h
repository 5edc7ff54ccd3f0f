/* From a unit's inlined subroutines to the builders' inlined calls. */
#ifndef JSYM_CALLS_H
#define JSYM_CALLS_H

#include "registrar/object/names.h"

/* Starts out zeroed. Calls are numbered from 1, and 0 is the function itself. */
struct jsym_calls {
    struct jsym_call *calls;
    struct jsym_call_range *ranges;
    size_t call_count, range_count;
    struct jsym_names names;
    bool is_out_of_memory;
};

/* Returns the number for the calls inside this one. That is `caller` if a builder would refuse it.
 * `fallback` stands in for a call's position if the compiler gave it line 0. */
size_t jsym_note_call(struct jsym_calls *calls, const struct jsym_unit *unit, Dwarf_Die die,
                      size_t caller, struct jsym_position fallback);

/* Hands the calls to the builders, and frees them. It needs the unit's files. */
jitsym_status jsym_finish_calls(struct jsym_calls *calls, const struct jsym_unit *unit);

#endif
