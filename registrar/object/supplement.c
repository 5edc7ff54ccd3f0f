/* Sections, symbols and debug entries all keep their numbers and offsets, so that nothing which
 * refers to them needs to change. Those that are not wanted are emptied or made meaningless. */
#include "registrar/object/supplement.h"

#include "format/mangling.h"
#include "format/segment.h"
#include "registrar/object/numbers.h"

#include <dwarf.h>
#include <stdlib.h>

enum { ALIGNMENT = 8 };

struct supplement {
    const struct jsym_elf *elf;
    const struct jsym_elf_functions *functions;
    size_t abbreviations; /* the section's index, or 0 if no DWARF is kept */
    uint8_t *bytes;
    Elf64_Shdr *sections;
};

/* Symbols -------------------------------------------------------------------------------------- */

static const char *symbol_name(const struct jsym_elf *elf, size_t number)
{
    return (const char *)elf->symbol_names.at + elf->symbols[number].st_name;
}

/* The variants of a constructor or destructor, C1 and C2 or D1 and D2, demangle alike. */
static bool is_same_to_users(const char *a, const char *b)
{
    size_t same = 0;

    while (a[same] && a[same] == b[same])
        same++;
    if (!a[same] || !b[same])
        return a[same] == b[same];
    return jsym_is_mangled(a) && same && strchr("CD", a[same - 1]) &&
           strcmp(a + same + 1, b + same + 1) == 0;
}

static bool is_shown(const struct supplement *s, size_t number)
{
    const struct jsym_elf *elf = s->elf;
    size_t index = jsym_elf_section_of(elf, number);
    const Elf64_Shdr *section = &elf->sections[index];
    const char *name = symbol_name(elf, number);
    uint64_t address =
        elf->symbols[number].st_value + (elf->is_relocatable ? elf->link_addresses[index] : 0);
    const struct jsym_elf_function *f = jsym_function_from(s->functions, address);

    if (!index || !*name || !(section->sh_flags & SHF_ALLOC) || !section->sh_addr ||
        !jsym_is_for_users(&elf->symbols[number], name))
        return false;
    return f == s->functions->items + s->functions->count || f->link_address != address ||
           !is_same_to_users(f->name, name);
}

static bool shows_a_symbol(const struct supplement *s)
{
    for (size_t i = 1; i < s->elf->symbol_count; i++)
        if (is_shown(s, i))
            return true;
    return false;
}

/* Debuggers pass over a symbol with no name. */
static void hide_other_symbols(const struct supplement *s, uint8_t *table)
{
    for (size_t i = 1; i < s->elf->symbol_count; i++)
        if (!is_shown(s, i) && ELF64_ST_TYPE(s->elf->symbols[i].st_info) != STT_FILE)
            ((Elf64_Sym *)table)[i].st_name = 0;
}

/* DWARF ---------------------------------------------------------------------------------------- */

/* A unit's name counts, or GDB's `list` would find the file here too, and call it ambiguous. */
static bool locates_code(uint64_t tag, uint64_t attribute)
{
    if (attribute == DW_AT_name)
        return tag == DW_TAG_compile_unit;
    return attribute == DW_AT_low_pc || attribute == DW_AT_high_pc || attribute == DW_AT_ranges ||
           attribute == DW_AT_entry_pc || attribute == DW_AT_stmt_list;
}

/* Returns whether the abbreviations have one for a variable. In `copy`, unless that is NULL, each
 * attribute that locates code becomes one that means nothing outside an array type. */
static bool hide_code(const struct jsym_elf *elf, size_t index, uint8_t *copy)
{
    const uint8_t *start = elf->bytes + elf->sections[index].sh_offset;
    struct jsym_cursor table = jsym_cursor_over(start, elf->sections[index].sh_size);
    bool has_variable = false;

    while (jsym_left(&table) && !table.failed) {
        if (!jsym_get_uleb64(&table)) /* the end of one unit's */
            continue;
        uint64_t tag = jsym_get_uleb64(&table);
        has_variable |= tag == DW_TAG_variable;
        jsym_get_u8(&table); /* whether it has children */
        for (uint64_t attribute = 1; attribute && !table.failed;) {
            size_t at = (size_t)(table.at - start);
            attribute = jsym_get_uleb64(&table);
            if (copy && locates_code(tag, attribute))
                copy[at] = (copy[at] & 0x80) | DW_AT_ordering;
            if (jsym_get_uleb64(&table) == DW_FORM_implicit_const)
                jsym_get_sleb64(&table);
        }
    }
    return has_variable && !table.failed;
}

static size_t find_abbreviations(const struct jsym_elf *elf)
{
    size_t index = jsym_elf_find_section(elf, ".debug_abbrev");

    if (!index || elf->sections[index].sh_flags & SHF_COMPRESSED || !hide_code(elf, index, NULL))
        return 0;
    return index;
}

/* Sections ------------------------------------------------------------------------------------- */

/* GDB looks up an entry's index into a table of lists even if it has no use for the attribute. */
static bool is_kept_dwarf(const struct supplement *s, size_t index)
{
    static const char *const names[] = {".debug_info",        ".debug_types",    ".debug_str",
                                        ".debug_str_offsets", ".debug_line_str", ".debug_addr",
                                        ".debug_rnglists",    ".debug_loclists"};

    if (!s->abbreviations || index >= s->elf->section_count ||
        s->elf->sections[index].sh_type != SHT_PROGBITS)
        return false;
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (strcmp(jsym_elf_section_name(s->elf, &s->elf->sections[index]), names[i]) == 0)
            return true;
    return index == s->abbreviations;
}

static bool is_symbol_table(const struct jsym_elf *elf, const Elf64_Shdr *section)
{
    return (section->sh_type == SHT_SYMTAB || section->sh_type == SHT_DYNSYM) &&
           section->sh_offset == (size_t)((const uint8_t *)elf->symbols - elf->bytes) &&
           section->sh_size == elf->symbol_count * sizeof *elf->symbols;
}

static bool keeps_bytes(const struct supplement *s, size_t index)
{
    const Elf64_Shdr *section = &s->elf->sections[index];

    if (section->sh_type == SHT_RELA)
        return is_kept_dwarf(s, section->sh_info);
    return section->sh_type == SHT_STRTAB || section->sh_type == SHT_SYMTAB_SHNDX ||
           is_symbol_table(s->elf, section) || is_kept_dwarf(s, index);
}

static size_t padded(size_t size)
{
    return (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

/* Debuggers read a variable from the process. GDB drops one of two sections that overlap, so those
 * with code get no size, which leaves their symbols where they are. */
static Elf64_Shdr without_bytes(const Elf64_Shdr *section)
{
    bool is_data = (section->sh_flags & (SHF_ALLOC | SHF_EXECINSTR)) == SHF_ALLOC;

    return (Elf64_Shdr){.sh_name = section->sh_name,
                        .sh_type = SHT_NOBITS,
                        .sh_flags =
                            section->sh_flags & (SHF_ALLOC | SHF_WRITE | SHF_EXECINSTR | SHF_TLS),
                        .sh_addr = section->sh_addr,
                        .sh_size = is_data && section->sh_addr ? section->sh_size : 0};
}

static void write_sections(const struct supplement *s, size_t offset)
{
    const struct jsym_elf *elf = s->elf;

    s->sections[0] = elf->sections[0];
    for (size_t i = 1; i < elf->section_count; i++) {
        const Elf64_Shdr *section = &elf->sections[i];
        if (!keeps_bytes(s, i)) {
            s->sections[i] = without_bytes(section);
            continue;
        }
        uint8_t *copy =
            memcpy(s->bytes + offset, elf->bytes + section->sh_offset, section->sh_size);
        s->sections[i] = *section;
        s->sections[i].sh_offset = offset;
        s->sections[i].sh_flags &= ~(uint64_t)(SHF_GROUP | SHF_ALLOC);
        offset += padded(section->sh_size);
        if (is_symbol_table(elf, section))
            hide_other_symbols(s, copy);
        else if (i == s->abbreviations)
            hide_code(elf, i, copy);
    }
}

/* The file ------------------------------------------------------------------------------------- */

struct head {
    Elf64_Ehdr header;
    Elf64_Phdr segment;
};

jitsym_status jsym_copy_data_object(const struct jsym_elf *elf, uint8_t **bytes, size_t *size)
{
    *size = padded(elf->size) + sizeof jsym_all_memory;
    if (!(*bytes = calloc(1, *size)))
        return JITSYM_ERROR_NO_MEMORY;
    memcpy(*bytes, elf->bytes, elf->size);
    memcpy(*bytes + padded(elf->size), &jsym_all_memory, sizeof jsym_all_memory);
    jsym_point_to_segment((Elf64_Ehdr *)*bytes, padded(elf->size));
    return JITSYM_OK;
}

jitsym_status jsym_write_supplement(const struct jsym_elf *elf,
                                    const struct jsym_elf_functions *functions, uint8_t **bytes,
                                    size_t *size)
{
    struct supplement s = {elf, functions, .abbreviations = find_abbreviations(elf)};
    struct head head = {*(const Elf64_Ehdr *)elf->bytes, jsym_all_memory};
    size_t contents = sizeof head + elf->section_count * sizeof *elf->sections;
    size_t total = contents;

    *bytes = NULL;
    *size = 0;
    if (!shows_a_symbol(&s))
        return JITSYM_OK;
    for (size_t i = 1; i < elf->section_count; i++)
        total += keeps_bytes(&s, i) ? padded(elf->sections[i].sh_size) : 0;
    if (total > 2 * elf->size) /* its sections overlap */
        return JITSYM_ERROR_BAD_OBJECT;
    if (!(s.bytes = calloc(1, total)))
        return JITSYM_ERROR_NO_MEMORY;

    jsym_point_to_segment(&head.header, offsetof(struct head, segment));
    head.header.e_shoff = sizeof head;
    s.sections = (Elf64_Shdr *)jsym_put_bytes(s.bytes, &head, sizeof head);
    write_sections(&s, contents);
    *bytes = s.bytes;
    *size = total;
    return JITSYM_OK;
}
