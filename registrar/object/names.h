/* The names of inlined C++ functions in a lines-only object.
 *
 * GDB can find one only if our symfile spells out its scopes, and the core reads those only from a
 * mangled name of identifiers alone. So any other, such as Box<int>::operator[], is mangled anew as
 * if its parts were identifiers. It demangles to the same, but for the parameters. */
#ifndef JSYM_OBJECT_NAMES_H
#define JSYM_OBJECT_NAMES_H

#include "registrar/object/unit.h"

/* Starts out zeroed. Scopes are numbered from 1, and 0 is none. */
struct jsym_names {
    bool may_change;                  /* or else the compiler's all stay */
    struct jsym_named_entry *entries; /* scopes and their functions, by rising offset */
    size_t count;
    char *text;
    bool is_out_of_memory;
};

/* For a namespace or a type that lies in `scope`. Returns its number. */
size_t jsym_note_scope(struct jsym_names *names, Dwarf_Die die, Dwarf_Half tag, size_t scope);

/* For a function that lies in `scope`. */
void jsym_note_member(struct jsym_names *names, Dwarf_Die die, size_t scope);

/* May be NULL. */
static inline const char *jsym_compilers_name(const struct jsym_declaration *function)
{
    return function->linkage_name ? function->linkage_name : function->name;
}

/* Needs the whole unit to have been noted. The result lasts until the next call. */
const char *jsym_inlined_name(struct jsym_names *names, const struct jsym_declaration *function);

/* Frees them. Returns false if memory had run out. */
bool jsym_finish_names(struct jsym_names *names);

#endif
