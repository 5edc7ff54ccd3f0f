/* .debug_info for types. A symfile has each once, in the first unit that needs it. */
#ifndef JSYM_DWARF_TYPES_H
#define JSYM_DWARF_TYPES_H

#include "registrar/core/scopes.h"
#include "registrar/support/word_map.h"
#include "registrar/symfile/sink.h"

enum { JSYM_FIRST_TYPE_ABBREV = 48, JSYM_TYPE_ABBREVIATIONS_BOUND = 144 };

#define JSYM_AT_NAME DW_AT_name, DW_FORM_string
#define JSYM_AT_TYPE DW_AT_type, DW_FORM_ref_addr

/* The types that one symfile has, or is about to get. Starts out zeroed. */
struct jsym_type_table {
    struct jsym_word_map entries;
    struct jsym_buffer queue;
    uint32_t measurement;
    /* In a symfile of one function: the types that can stay in place for the next. */
    struct jsym_cached_types {
        uint64_t set_serial;
        uint64_t revision;
        uint32_t length; /* 0: none */
    } cached;
};

/* With the zero that ends the table. */
uint8_t *jsym_put_type_abbreviations(uint8_t *out);

/* Forgets the types that were measured and never written. */
static inline void jsym_types_start_measuring(struct jsym_type_table *table)
{
    table->measurement = table->measurement % INT32_MAX + 1;
}

/* Adds to `size` the bytes of the types that the function needs and that have been neither written
 * nor measured. Returns false if memory has run out. */
bool jsym_measure_types(struct jsym_type_table *table, const jitsym_function *function,
                        size_t *size);

/* Writes what was measured for the function. Those types outlive its erasure. */
void jsym_put_types(struct jsym_type_table *table, const jitsym_function *function,
                    struct jsym_sink *info);

/* Writes nothing for NULL. */
void jsym_put_type_reference(const struct jsym_type_table *table, struct jsym_sink *info,
                             const jitsym_type *type);

void jsym_types_free_table(struct jsym_type_table *table);

#endif
