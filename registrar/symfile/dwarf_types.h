/* .debug_info for types. A symfile has each once, in the first unit that needs it. */
#ifndef JSYM_DWARF_TYPES_H
#define JSYM_DWARF_TYPES_H

#include "registrar/core/scopes.h"
#include "registrar/symfile/sink.h"

enum { JSYM_FIRST_TYPE_ABBREV = 48, JSYM_TYPE_ABBREVIATIONS_BOUND = 144 };

#define JSYM_AT_NAME DW_AT_name, DW_FORM_string
#define JSYM_AT_TYPE DW_AT_type, DW_FORM_ref_addr

/* With the zero that ends the table. */
uint8_t *jsym_put_type_abbreviations(uint8_t *out);

/* Marks as written, under `visit`, those of the function's types that are in a list that
 * jsym_put_types has made. */
void jsym_recall_types(uint64_t visit, const jitsym_function *function, struct jsym_cursor list);

/* Writes the types that the function needs and that are not marked yet, marks them and adds them to
 * `list`. They outlive the function's erasure. */
void jsym_put_types(uint64_t visit, const jitsym_function *function, struct jsym_sink *info,
                    struct jsym_sink *list);

/* Writes nothing for NULL. */
static inline void jsym_put_type_reference(struct jsym_sink *info, const jitsym_type *type)
{
    if (type)
        jsym_sink_fixed(info, type->visit_offset, 4);
}

#endif
