#include "registrar/object/elf_file.h"

#include "registrar/object/expand.h"
#include "registrar/support/sized_result.h"

#include <stdlib.h>

enum { FIRST_LINK_ADDRESS = 0x10000, LINK_GAP = 16 };

static bool is_inside(const struct jsym_elf *elf, uint64_t offset, uint64_t size)
{
    return offset <= elf->size && size <= elf->size - offset;
}

static bool has_bytes(const Elf64_Shdr *section)
{
    return section->sh_type != SHT_NOBITS && section->sh_type != SHT_NULL;
}

static bool are_understood(const jitsym_object_options *options)
{
    return jsym_is_understood(options, sizeof *options) &&
           !(options->flags & ~JITSYM_OBJECT_LINES_ONLY) &&
           (options->section_addresses || !options->section_count);
}

static jitsym_status check_header(const struct jsym_arch *arch, const void *image, size_t size)
{
    Elf64_Ehdr header;

    if (size < SELFMAG || memcmp(image, ELFMAG, SELFMAG) != 0)
        return JITSYM_ERROR_NOT_AN_OBJECT;
    if (size < sizeof header)
        return JITSYM_ERROR_TRUNCATED_OBJECT;
    memcpy(&header, image, sizeof header);
    if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB ||
        header.e_machine != arch->elf_machine)
        return JITSYM_ERROR_FOREIGN_OBJECT;
    if (header.e_type != ET_REL && header.e_type != ET_EXEC && header.e_type != ET_DYN)
        return JITSYM_ERROR_NOT_AN_OBJECT;
    if (!header.e_shoff || header.e_shoff % _Alignof(Elf64_Shdr) ||
        header.e_shentsize != sizeof(Elf64_Shdr))
        return JITSYM_ERROR_BAD_OBJECT;
    return JITSYM_OK;
}

/* A table that ends in a NUL, so that any offset in it starts a whole string. */
static bool take_strings(const struct jsym_elf *elf, size_t index, struct jsym_cursor *strings)
{
    if (index >= elf->section_count || elf->sections[index].sh_type != SHT_STRTAB)
        return false;
    *strings =
        jsym_cursor_over(elf->bytes + elf->sections[index].sh_offset, elf->sections[index].sh_size);
    return jsym_left(strings) && !strings->end[-1];
}

static jitsym_status read_sections(struct jsym_elf *elf)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)elf->bytes;

    if (!is_inside(elf, header->e_shoff, sizeof(Elf64_Shdr)))
        return JITSYM_ERROR_TRUNCATED_OBJECT;
    if (header->e_shoff < sizeof *header)
        return JITSYM_ERROR_BAD_OBJECT;
    elf->is_relocatable = header->e_type == ET_REL;
    elf->sections = (Elf64_Shdr *)(elf->bytes + header->e_shoff);
    elf->section_count = header->e_shnum ? header->e_shnum : elf->sections->sh_size;
    if (elf->section_count > (elf->size - header->e_shoff) / sizeof(Elf64_Shdr))
        return JITSYM_ERROR_TRUNCATED_OBJECT;
    for (size_t i = 0; i < elf->section_count; i++)
        if (has_bytes(&elf->sections[i]) &&
            !is_inside(elf, elf->sections[i].sh_offset, elf->sections[i].sh_size))
            return JITSYM_ERROR_TRUNCATED_OBJECT;
    return elf->section_count ? JITSYM_OK : JITSYM_ERROR_BAD_OBJECT;
}

static jitsym_status place_sections(struct jsym_elf *elf, const jitsym_object_options *options)
{
    size_t given = options ? options->section_count : 0;
    uint64_t next = FIRST_LINK_ADDRESS;

    if (given > elf->section_count || (given && !elf->is_relocatable))
        return JITSYM_ERROR_INVALID_ARGUMENT;
    elf->link_addresses = calloc(elf->section_count, sizeof *elf->link_addresses);
    if (!elf->link_addresses)
        return JITSYM_ERROR_NO_MEMORY;
    for (size_t i = 1; i < elf->section_count; i++) {
        Elf64_Shdr *section = &elf->sections[i];
        /* Code that a linker has dropped has debug data too, which must not seem to be another's.
         */
        if (!(section->sh_flags & (SHF_ALLOC | SHF_EXECINSTR)))
            continue;
        if (i < given && options->section_addresses[i])
            section->sh_addr = (uintptr_t)options->section_addresses[i];
        if (section->sh_size > INT64_MAX || next > INT64_MAX - section->sh_size)
            return JITSYM_ERROR_BAD_OBJECT;
        if (section->sh_size > UINT64_MAX - section->sh_addr)
            return JITSYM_ERROR_RANGE_WRAPS;
        elf->link_addresses[i] = elf->is_relocatable ? next : section->sh_addr;
        /* Nothing that we read lies in zero-filled data, which may be huge. */
        if (has_bytes(section) || section->sh_flags & SHF_EXECINSTR)
            next = (next + section->sh_size) / LINK_GAP * LINK_GAP + LINK_GAP;
    }
    return JITSYM_OK;
}

static bool read_section_names(struct jsym_elf *elf)
{
    if (!take_strings(elf, jsym_elf_names_section(elf), &elf->section_names))
        return false;
    for (size_t i = 0; i < elf->section_count; i++)
        if (elf->sections[i].sh_name >= jsym_left(&elf->section_names))
            return false;
    return true;
}

static const Elf64_Shdr *section_of_type(const struct jsym_elf *elf, uint32_t type)
{
    for (size_t i = 1; i < elf->section_count; i++)
        if (elf->sections[i].sh_type == type)
            return &elf->sections[i];
    return NULL;
}

static bool read_symbols(struct jsym_elf *elf)
{
    const Elf64_Shdr *table = section_of_type(elf, SHT_SYMTAB);
    const Elf64_Shdr *indexes = section_of_type(elf, SHT_SYMTAB_SHNDX);

    if (!table && !(table = section_of_type(elf, SHT_DYNSYM)))
        return true;
    if (table->sh_offset % _Alignof(Elf64_Sym) || table->sh_size % sizeof(Elf64_Sym) ||
        table->sh_entsize != sizeof(Elf64_Sym))
        return false;
    elf->symbols = (const Elf64_Sym *)(elf->bytes + table->sh_offset);
    elf->symbol_count = table->sh_size / sizeof(Elf64_Sym);
    if (indexes && (indexes->sh_offset % sizeof(uint32_t) ||
                    indexes->sh_size / sizeof(uint32_t) < elf->symbol_count))
        return false;
    if (indexes)
        elf->large_indexes = (const uint32_t *)(elf->bytes + indexes->sh_offset);
    return take_strings(elf, table->sh_link, &elf->symbol_names);
}

static jitsym_status read_named_sections(struct jsym_elf *elf)
{
    jitsym_status status = read_sections(elf);

    return status || read_section_names(elf) ? status : JITSYM_ERROR_BAD_OBJECT;
}

static jitsym_status make_sections_plain(struct jsym_elf *elf)
{
    uint8_t *bytes;
    size_t size = 0;
    jitsym_status status = jsym_expand_sections(elf, &bytes, &size);

    if (!bytes)
        return status;
    free(elf->bytes);
    elf->bytes = bytes;
    elf->size = size;
    return status ? status : read_named_sections(elf);
}

jitsym_status jsym_elf_open(struct jsym_elf *elf, const struct jsym_arch *arch, const void *image,
                            size_t size, const jitsym_object_options *options)
{
    *elf = (struct jsym_elf){.arch = arch, .size = size};
    if (!image || (options && !are_understood(options)))
        return JITSYM_ERROR_INVALID_ARGUMENT;
    if (size > JITSYM_MAX_OBJECT_SIZE)
        return JITSYM_ERROR_OBJECT_TOO_LARGE;
    jitsym_status status = check_header(arch, image, size);
    if (status)
        return status;
    elf->bytes = malloc(size);
    if (!elf->bytes)
        return JITSYM_ERROR_NO_MEMORY;
    memcpy(elf->bytes, image, size);
    if ((status = read_named_sections(elf)) || (status = make_sections_plain(elf)) ||
        (status = place_sections(elf, options)))
        return status;
    return read_symbols(elf) ? JITSYM_OK : JITSYM_ERROR_BAD_OBJECT;
}

void jsym_elf_close(struct jsym_elf *elf)
{
    free(elf->bytes);
    free(elf->link_addresses);
}

size_t jsym_elf_find_section(const struct jsym_elf *elf, const char *name)
{
    for (size_t i = 1; i < elf->section_count; i++)
        if (has_bytes(&elf->sections[i]) && elf->sections[i].sh_size &&
            strcmp(jsym_elf_section_name(elf, &elf->sections[i]), name) == 0)
            return i;
    return 0;
}

size_t jsym_elf_section_of(const struct jsym_elf *elf, size_t symbol)
{
    size_t index = elf->symbols[symbol].st_shndx;

    if (index == SHN_XINDEX)
        return elf->large_indexes ? elf->large_indexes[symbol] : SIZE_MAX;
    return index < SHN_LORESERVE ? index : 0;
}

/* Functions ------------------------------------------------------------------------------------ */

static bool is_assemblers_label(const char *name)
{
    return strncmp(name, ".L", strlen(".L")) == 0;
}

bool jsym_is_for_users(const Elf64_Sym *symbol, const char *name)
{
    unsigned type = ELF64_ST_TYPE(symbol->st_info);

    if (is_assemblers_label(name) || strncmp(name, "DW.ref.", strlen("DW.ref.")) == 0)
        return false;
    return type == STT_OBJECT || type == STT_TLS || ELF64_ST_BIND(symbol->st_info) != STB_LOCAL;
}

/* Assembly with no .type has only these, and so have clang's basic block sections. AArch64's $x and
 * $d mark code and data. */
static bool is_code_label(const Elf64_Sym *symbol, const char *name, const Elf64_Shdr *section,
                          uint64_t offset)
{
    return ELF64_ST_TYPE(symbol->st_info) == STT_NOTYPE && section->sh_addr &&
           offset < section->sh_size && symbol->st_size <= section->sh_size - offset &&
           *name != '$' && !is_assemblers_label(name);
}

static jitsym_status take_symbol(const struct jsym_elf *elf, size_t number,
                                 struct jsym_elf_functions *functions)
{
    const Elf64_Sym *symbol = &elf->symbols[number];
    size_t index = jsym_elf_section_of(elf, number);
    unsigned type = ELF64_ST_TYPE(symbol->st_info);

    if (index >= elf->section_count || symbol->st_name >= jsym_left(&elf->symbol_names))
        return JITSYM_ERROR_BAD_OBJECT;
    const Elf64_Shdr *section = &elf->sections[index];
    const char *name = (const char *)elf->symbol_names.at + symbol->st_name;
    if (!index || !*name || !(section->sh_flags & SHF_ALLOC))
        return JITSYM_OK;
    uint64_t offset = symbol->st_value - (elf->is_relocatable ? 0 : section->sh_addr);
    bool is_label = is_code_label(symbol, name, section, offset);
    if ((type != STT_FUNC && type != STT_GNU_IFUNC && !is_label) ||
        !(section->sh_flags & SHF_EXECINSTR)) {
        functions->lost_a_name |= section->sh_addr && jsym_is_for_users(symbol, name);
        return JITSYM_OK;
    }

    if (offset > section->sh_size || symbol->st_size > section->sh_size - offset)
        return JITSYM_ERROR_BAD_OBJECT;
    if (offset == section->sh_size) /* no code at all */
        return JITSYM_OK;
    if (!section->sh_addr)
        return JITSYM_ERROR_NULL_ADDRESS;
    functions->items[functions->count++] =
        (struct jsym_elf_function){.name = name,
                                   .link_address = elf->link_addresses[index] + offset,
                                   .load_address = section->sh_addr + offset,
                                   .size = symbol->st_size,
                                   .section_end = elf->link_addresses[index] + section->sh_size,
                                   .symbol = number,
                                   .is_local = ELF64_ST_BIND(symbol->st_info) == STB_LOCAL,
                                   .is_label = is_label};
    return JITSYM_OK;
}

/* Of several names for one address, the best comes first. */
static int compare_functions(const void *left, const void *right)
{
    const struct jsym_elf_function *a = left;
    const struct jsym_elf_function *b = right;

    if (a->link_address != b->link_address)
        return a->link_address < b->link_address ? -1 : 1;
    if (a->is_label != b->is_label)
        return a->is_label ? 1 : -1;
    if (!a->size != !b->size)
        return a->size ? -1 : 1;
    if (a->is_local != b->is_local)
        return a->is_local ? 1 : -1;
    return (a->symbol > b->symbol) - (a->symbol < b->symbol);
}

/* Whether it names a place in `last`, which starts no later, and not code of its own. A label can
 * end only another label's code, and a local one only if it has a size. */
static bool lies_in(const struct jsym_elf_function *item, const struct jsym_elf_function *last)
{
    uint64_t distance = item->link_address - last->link_address;

    return !distance || (item->is_label && distance < last->size &&
                         (!last->is_label || (item->is_local && !item->size)));
}

static void make_disjoint(struct jsym_elf_functions *functions)
{
    struct jsym_elf_function *items = functions->items;
    size_t kept = 0;

    for (size_t i = 0; i < functions->count; i++) {
        struct jsym_elf_function *last = kept ? &items[kept - 1] : NULL;
        if (last && lies_in(&items[i], last)) {
            functions->lost_a_name |= !items[i].is_local;
            continue;
        }
        if (last && last->size > items[i].link_address - last->link_address)
            last->size = items[i].link_address - last->link_address;
        if (!items[i].size) /* as in assembly with no .size */
            items[i].size = items[i].section_end - items[i].link_address;
        items[kept++] = items[i];
    }
    functions->count = kept;
}

/* Symbols can share a name, so a small object could otherwise ask for any amount of memory. */
static jitsym_status check_function_limits(const struct jsym_elf_functions *functions)
{
    size_t total = 0;

    if (functions->count > JITSYM_MAX_GROUP_MEMBERS)
        return JITSYM_ERROR_OUT_OF_RANGE;
    for (size_t i = 0; i < functions->count && total <= JITSYM_MAX_TOTAL_NAMES; i++)
        total += strnlen(functions->items[i].name, JITSYM_MAX_NAME_LENGTH) + 1;
    return total > JITSYM_MAX_TOTAL_NAMES ? JITSYM_ERROR_TOO_MUCH_TEXT : JITSYM_OK;
}

jitsym_status jsym_elf_functions(const struct jsym_elf *elf, struct jsym_elf_functions *functions)
{
    jitsym_status status = JITSYM_OK;

    *functions = (struct jsym_elf_functions){
        .items = malloc((elf->symbol_count + 1) * sizeof *functions->items)};
    if (!functions->items)
        return JITSYM_ERROR_NO_MEMORY;
    for (size_t i = 1; i < elf->symbol_count && !status; i++)
        status = take_symbol(elf, i, functions);
    qsort(functions->items, functions->count, sizeof *functions->items, compare_functions);
    make_disjoint(functions);
    return status ? status : check_function_limits(functions);
}

struct jsym_elf_function *jsym_function_from(const struct jsym_elf_functions *functions,
                                             uint64_t address)
{
    size_t low = 0;

    for (size_t high = functions->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (functions->items[middle].link_address + functions->items[middle].size <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return functions->items + low;
}
