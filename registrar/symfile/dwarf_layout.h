/* What the files that measure, write and erase a DWARF image agree on. */
#ifndef JSYM_DWARF_LAYOUT_H
#define JSYM_DWARF_LAYOUT_H

#include "registrar/symfile/dwarf_scopes.h"
#include "registrar/symfile/image.h"

enum {
    PART_ABBREV = JSYM_COMMON_PARTS,
    PART_LINE,
    PART_RANGES,
    PART_FRAME,
    PART_INFO,
    PART_PLACES, /* no section: a struct places for each function */
    /* Only in an image that holds a function with scopes or a mangled name: */
    PART_LOCATIONS
};

/* The type of a result that is not known. With none, GDB allows no cast of a call; with
 * DW_TAG_unspecified_type, no call without a cast. The name hides none of the program's types. */
#define WORD_TYPE_NAME "jitsym_word"

enum {
    UNIT_BYTES = 11 + 18 + 1,   /* the header, the unit's entry without its strings, its end */
    CALLS_UNIT_BYTES = 11 + 15, /* likewise; it has no end */
    WORD_TYPE_BYTES = 3 + sizeof WORD_TYPE_NAME,
    FUNCTION_ENTRY_BYTES = 19,
    DECLARATION_BOUND = 2 + JSYM_MAX_LEB,
    RANGE_BYTES = 16
};

/* Where a function's entries are, for erasing them. */
struct places {
    uint32_t entry;
    uint32_t range;
    uint32_t fde; /* 0: none */
    uint32_t sequences;
    uint32_t sequences_length;
};

enum {
    ABBREV_UNIT = 1,
    ABBREV_FUNCTION,
    ABBREV_DECLARED_FUNCTION,
    ABBREV_ERASED,
    ABBREV_WORD_TYPE,
    ABBREV_CALLS_UNIT,
    ABBREV_MANGLED_FUNCTION,
    ABBREV_DECLARED_MANGLED_FUNCTION
};

_Static_assert((int)ABBREV_ERASED == JSYM_ABBREV_ERASED, "dwarf_scopes.c uses it too");

static inline size_t unit_strings_size(const struct jsym_unit *unit)
{
    return strlen(unit->name) + 1 + strlen(unit->directory) + 1;
}

#endif
