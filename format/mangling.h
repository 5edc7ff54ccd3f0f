/* Names that a C++ or Rust compiler has mangled. Records keep them as they are. */
#ifndef JSYM_MANGLING_H
#define JSYM_MANGLING_H

#include "format/bytes.h"

static inline bool jsym_is_mangled(const char *name)
{
    return name[0] == '_' && (name[1] == 'Z' || name[1] == 'R');
}

/* "f" of ns::f(int) or of f<int>(). It is the whole name if that is not mangled, or has more to it
 * than identifiers: an operator, a constructor, or a template inside a scope. */
struct jsym_cursor jsym_plain_name(const char *name);

#endif
