#include "registrar/object/names.h"

#include "format/mangling.h"
#include "registrar/object/array.h"

struct jsym_named_entry {
    Dwarf_Off offset;
    const char *name; /* NULL for a function, or for a type that has none */
    size_t scope;
};

static size_t note_entry(struct jsym_names *names, Dwarf_Die die, const char *name, size_t scope)
{
    struct jsym_named_entry *entries =
        jsym_with_room(names->entries, names->count, sizeof *entries, &names->is_out_of_memory);

    if (!entries)
        return 0;
    names->entries = entries;
    entries[names->count] = (struct jsym_named_entry){.name = name, .scope = scope};
    dw.dieoffset(die, &entries[names->count].offset, NULL);
    return ++names->count;
}

size_t jsym_note_scope(struct jsym_names *names, Dwarf_Die die, Dwarf_Half tag, size_t scope)
{
    if (!names->may_change)
        return 0;
    const char *name = jsym_entry_name(die);
    return note_entry(names, die, name || tag != DW_TAG_namespace ? name : "_GLOBAL__N_1", scope);
}

void jsym_note_member(struct jsym_names *names, Dwarf_Die die, size_t scope)
{
    if (scope)
        note_entry(names, die, NULL, scope);
}

static int compare_offset(const void *offset, const void *entry)
{
    Dwarf_Off a = *(const Dwarf_Off *)offset;
    Dwarf_Off b = ((const struct jsym_named_entry *)entry)->offset;

    return (a > b) - (a < b);
}

static size_t scope_of(const struct jsym_names *names, Dwarf_Off offset)
{
    const struct jsym_named_entry *entry =
        names->count ? bsearch(&offset, names->entries, names->count, sizeof *entry, compare_offset)
                     : NULL;

    return entry ? entry->scope : 0;
}

/* The compiler's name stays if the core can read it, or if it has scopes that the entries lack:
 * GCC's -g1 writes none, and a function is not counted as one. */
static bool needs_new_name(const char *mangled, size_t scope)
{
    if (!mangled)
        return scope;
    struct jsym_identifiers identifiers = jsym_read_identifiers(mangled);
    if (!identifiers.count)
        return strncmp(mangled, "_Z", 2) == 0 && mangled[2] != 'Z' && (scope || mangled[2] != 'N');
    while (identifiers.count)
        jsym_next_identifier(&identifiers);
    return *identifiers.at == 'I' || *identifiers.at == 'B'; /* template arguments, or an ABI tag */
}

/* A name is written from its end. These return its new start, or NULL if there is no room. */
static char *prepend(const char *limit, char *at, const char *text)
{
    size_t length = at && text ? strnlen(text, (size_t)(at - limit) + 1) : 0;

    return length && length <= (size_t)(at - limit) ? memcpy(at - length, text, length) : NULL;
}

static char *prepend_identifier(const char *limit, char *end, const char *identifier)
{
    char *at = prepend(limit, end, identifier);

    for (size_t length = at ? (size_t)(end - at) : 0; length; length /= 10)
        at = prepend(limit, at, (char[]){(char)('0' + length % 10), 0});
    return at;
}

const char *jsym_inlined_name(struct jsym_names *names, const struct jsym_declaration *function)
{
    size_t innermost = scope_of(names, function->offset);

    if (!names->may_change || !needs_new_name(function->linkage_name, innermost))
        return jsym_compilers_name(function);
    if (!names->text && !(names->text = malloc(JITSYM_MAX_NAME_LENGTH + 1))) {
        names->is_out_of_memory = true;
        return jsym_compilers_name(function);
    }
    char *at = names->text + JITSYM_MAX_NAME_LENGTH;
    *at = 0;
    at = innermost ? prepend(names->text, at, "E") : at;
    at = prepend_identifier(names->text, at, function->name);
    for (size_t scope = innermost; scope && at; scope = names->entries[scope - 1].scope)
        at = prepend_identifier(names->text, at, names->entries[scope - 1].name);
    at = prepend(names->text, at, innermost ? "_ZN" : "_Z");
    return at ? at : jsym_compilers_name(function);
}

bool jsym_finish_names(struct jsym_names *names)
{
    free(names->entries);
    free(names->text);
    return !names->is_out_of_memory;
}
