/* Names that a C++ or Rust compiler has mangled. Records keep them as they are. */
#ifndef JSYM_MANGLING_H
#define JSYM_MANGLING_H

#include "format/bytes.h"

static inline bool jsym_is_mangled(const char *name)
{
    return name[0] == '_' && (name[1] == 'Z' || name[1] == 'R');
}

/* The identifiers of a mangled name, outermost first: "ns" and "f" of ns::f(int), or "f" of
 * f<int>(). There are none if it has more to it: an operator, a constructor, or a template inside a
 * scope. */
struct jsym_identifiers {
    const char *at;
    unsigned count;
};

struct jsym_identifiers jsym_read_identifiers(const char *name);

/* The count must not be 0. */
struct jsym_cursor jsym_next_identifier(struct jsym_identifiers *identifiers);

#endif
