/* The compilation unit that is being read, and the attributes of its entries. */
#ifndef JSYM_UNIT_H
#define JSYM_UNIT_H

#include "registrar/object/libdwarf_glue.h"

struct jsym_unit {
    struct jsym_dwarf *dwarf;
    const struct jsym_elf_functions *functions;
    Dwarf_Die root;
    Dwarf_Half version, offset_size;
    char **files;
    Dwarf_Signed file_count;
    unsigned first_file; /* the number of files[0] */
};

struct jsym_position {
    const char *file;
    uint32_t line; /* 0: there is no position, or none that a builder takes */
};

struct jsym_position jsym_unit_position(const struct jsym_unit *unit, uint64_t file, uint64_t line);

/* A constant, an index or a section offset. Returns false if the entry has no such attribute. */
bool jsym_get_attribute(Dwarf_Die die, Dwarf_Half name, Dwarf_Unsigned *value, Dwarf_Half *form);

/* NULL if the entry has no name of its own. */
const char *jsym_entry_name(Dwarf_Die die);

/* What an entry says of a function, itself or through the entries that it refers to. */
struct jsym_declaration {
    const char *name; /* these two may be NULL */
    const char *linkage_name;
    struct jsym_position position;
    Dwarf_Off offset; /* of the last of those entries, which lies in the function's scope */
};

struct jsym_declaration jsym_read_declaration(const struct jsym_unit *unit, Dwarf_Die die);

#endif
