/* .debug_info for functions that have scopes, with their types, range lists and location lists. */
#ifndef JSYM_DWARF_SCOPES_H
#define JSYM_DWARF_SCOPES_H

#include "registrar/scopes/section.h"

/* dwarf.c has the codes below the first. Its erased entry is a one-byte length and the bytes. */
enum {
    JSYM_ABBREV_ERASED = 4,
    JSYM_FIRST_SCOPES_ABBREV = 16,
    JSYM_SCOPES_ABBREVIATIONS_BOUND = 496
};

/* A place in a section. One piece of code both measures and writes. */
struct jsym_sink {
    uint8_t *section; /* NULL when only measuring */
    size_t at;
};

struct jsym_scopes_writer {
    uint64_t visit;        /* the unit's; a file's number is its shared item's `visit_number` */
    struct jsym_sink info; /* counts from the unit's start */
    struct jsym_sink ranges;
    struct jsym_sink locations;
    uintptr_t tripwire; /* the image's */
};

/* With the zero that ends the table. */
uint8_t *jsym_put_scopes_abbreviations(uint8_t *out);

/* The types that the function needs and the unit lacks. They outlive the function's erasure. */
void jsym_put_types(struct jsym_scopes_writer *writer, const jitsym_function *function);

/* The function's own entries, after its types. `name` is an offset in .debug_str, where for a later
 * piece the name with its suffix comes next. */
void jsym_put_scopes(struct jsym_scopes_writer *writer, const jitsym_function *function,
                     uint32_t name);

/* Erases what jsym_put_scopes wrote at `entries`. `locations` is the start of .debug_loc. */
void jsym_erase_scopes(uint8_t *entries, uint8_t *locations);

#endif
