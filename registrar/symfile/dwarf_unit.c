#include "registrar/symfile/dwarf_unit.h"

#include "format/mangling.h"
#include "registrar/core/shared.h"
#include "registrar/symfile/dwarf_line.h"
#include "registrar/symfile/dwarf_scopes.h"

enum {
    /* GDB reads a whole unit to answer for one function, but pays for each unit at each event. */
    MAX_UNIT_FUNCTIONS = 256,
    /* GDB searches a unit's files one by one. A single function may bring more. */
    MAX_UNIT_FILES = 64
};

static inline bool needs_cplusplus(const jitsym_function *function)
{
    return jsym_is_mangled((const char *)function->record) ||
           (jsym_has_scopes(function) && jsym_has_mangled_call(function));
}

static void add_unit_file(struct jsym_unit *unit, uint32_t id)
{
    struct jsym_source_file file = jsym_shared_file(id);

    if (++unit->file_count == 1) {
        unit->first_file_id = id;
        unit->name = file.path;
    } else {
        unit->failed |= !jsym_word_map_set(unit->other_files, id, unit->file_count);
    }
    if (!*unit->directory)
        unit->directory = file.directory;
    /* A unit has one directory, so a file that counts from another gets its whole path. */
    if (file.directory == unit->directory || strcmp(file.directory, unit->directory) == 0)
        file.directory = "";
    unit->file_bytes += jsym_shared_item(id)->key_length + JSYM_LINE_FILE_OVERHEAD +
                        (*file.directory ? strlen(file.directory) : 0);
    if (unit->file_table)
        unit->file_table = jsym_put_line_file(unit->file_table, file.directory, file.path);
}

static inline void add_file_once(struct jsym_unit *unit, uint32_t id)
{
    if (!jsym_file_number(unit, id))
        add_unit_file(unit, id);
}

static void add_no_source_file(struct jsym_unit *unit)
{
    unit->no_source = ++unit->file_count;
    unit->file_bytes += sizeof JSYM_NO_SOURCE_PATH + JSYM_LINE_FILE_OVERHEAD;
    if (unit->file_table)
        unit->file_table = jsym_put_line_file(unit->file_table, "", JSYM_NO_SOURCE_PATH);
}

static inline void add_files(struct jsym_unit *unit, const jitsym_function *function)
{
    if (function->file_count == 1) {
        add_file_once(unit, function->first_file_id);
    } else {
        const uint8_t *id = function->record + function->file_ids;
        for (unsigned i = 0; i < function->file_count; i++)
            add_file_once(unit, jsym_take_uleb(&id));
    }
    if (function->has_line_zero && function->file_count && !unit->no_source)
        add_no_source_file(unit);
}

void jsym_make_unit(struct jsym_unit *unit, const jitsym_function *functions, size_t available,
                    struct jsym_word_map *numbers, uint8_t *file_table)
{
    size_t count = 0;

    if (numbers->count)
        jsym_word_map_clear(numbers);
    *unit = (struct jsym_unit){.is_cplusplus = needs_cplusplus(functions),
                               .name = "<jit>",
                               .directory = "",
                               .other_files = numbers,
                               .file_table = file_table};
    do
        add_files(unit, &functions[count++]);
    while (count < available && count < MAX_UNIT_FUNCTIONS && unit->file_count < MAX_UNIT_FILES &&
           needs_cplusplus(&functions[count]) == unit->is_cplusplus);
    unit->function_count = count;
    if (!*unit->directory) /* GDB complains of an empty one */
        unit->directory = ".";
}
