/* Which functions share a compilation unit, and the numbers of their files in it. */
#ifndef JSYM_DWARF_UNIT_H
#define JSYM_DWARF_UNIT_H

#include "registrar/core/function.h"
#include "registrar/support/word_map.h"

struct jsym_unit {
    size_t function_count;
    bool is_cplusplus;
    bool failed; /* memory ran out */
    const char *name;
    const char *directory;

    uint32_t file_count;
    uint32_t first_file_id;
    struct jsym_word_map *other_files; /* their numbers, by id */
    uint32_t no_source;                /* the number of JSYM_NO_SOURCE_PATH; 0: it has none */
    size_t file_bytes;
    uint8_t *file_table; /* where its entries end; NULL when only measuring */
};

/* Makes a unit of the first few functions, and writes their files at `file_table` if that is given.
 * It empties `numbers` and uses that. A unit that has been made once needs no more memory again. */
void jsym_make_unit(struct jsym_unit *unit, const jitsym_function *functions, size_t available,
                    struct jsym_word_map *numbers, uint8_t *file_table);

static inline uint32_t jsym_file_number(const struct jsym_unit *unit, uint32_t id)
{
    return id == unit->first_file_id ? 1 : (uint32_t)jsym_word_map_get(unit->other_files, id);
}

#endif
