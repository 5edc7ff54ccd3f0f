/* .debug_info for functions that have scopes, with their range lists and location lists. */
#ifndef JSYM_DWARF_SCOPES_H
#define JSYM_DWARF_SCOPES_H

#include "registrar/symfile/dwarf_types.h"
#include "registrar/symfile/dwarf_unit.h"

/* dwarf_layout.h has the codes below the first. An erased entry is a length byte and the bytes. */
enum {
    JSYM_ABBREV_ERASED = 4,
    JSYM_FIRST_SCOPES_ABBREV = 16,
    JSYM_SCOPES_ABBREVIATIONS_BOUND = 656
};

struct jsym_scopes_writer {
    const struct jsym_unit *unit;
    const struct jsym_type_table *types;
    size_t unit_offset; /* where it starts in `info` */
    size_t word;        /* and where its type is for a result that is not known */
    struct jsym_sink info;
    struct jsym_sink ranges;
    struct jsym_sink locations;
    uintptr_t sentinel; /* the image's */
};

/* With those of types, and the zero that ends the table. */
uint8_t *jsym_put_scopes_abbreviations(uint8_t *out);

/* Whether one of the function's inlined calls has a mangled name. */
bool jsym_has_mangled_call(const jitsym_function *function);

/* The function's own entries, after its types. `name` is an offset in .debug_str, where for a later
 * piece the name with its suffix comes next. */
void jsym_put_scopes(struct jsym_scopes_writer *writer, const jitsym_function *function,
                     uint32_t name);

/* Where jsym_put_calling_lines has written, in .debug_line. */
struct jsym_calling_lines {
    uint32_t offset, length;
};

/* Keeps that among what jsym_put_scopes wrote at `entries`, for erasing. */
void jsym_note_calling_lines(uint8_t *entries, struct jsym_calling_lines lines);

/* Erases what jsym_put_scopes wrote at `entries`, and the calling lines. `locations` and `lines`
 * are the starts of .debug_loc and .debug_line. */
void jsym_erase_scopes(uint8_t *entries, uint8_t *locations, uint8_t *lines);

#endif
