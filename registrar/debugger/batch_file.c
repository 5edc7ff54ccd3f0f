#include "registrar/debugger/batch_file.h"

#include "format/arch.h"
#include "format/segment.h"
#include "registrar/support/memory.h"

enum { BATCH_SYMBOLS = 1, BATCH_NAMES, BATCH_DATA, BATCH_ABBREVIATIONS, BATCH_INFO };

static const char *const batch_section_names[JSYM_BATCH_SECTIONS] = {"",
                                                                     ".symtab",
                                                                     ".strtab",
                                                                     ".data",
                                                                     ".debug_abbrev",
                                                                     ".debug_info",
                                                                     ".debug_types",
                                                                     ".debug_str",
                                                                     ".debug_str_offsets",
                                                                     ".debug_line_str",
                                                                     ".debug_addr",
                                                                     ".debug_rnglists",
                                                                     ".debug_loclists"};

/* Reading a supplement ------------------------------------------------------------------------- */

struct batch_input {
    const uint8_t *bytes;
    const Elf64_Shdr *sections, *section_names;
    size_t section_count;
    const Elf64_Shdr *symbols; /* the first section if there are none */
};

static struct batch_input open_batch_input(const void *bytes)
{
    const Elf64_Ehdr *header = bytes;
    struct batch_input in = {.bytes = bytes, .section_count = header->e_shnum};

    in.sections = (const Elf64_Shdr *)(in.bytes + header->e_shoff);
    in.section_names = &in.sections[header->e_shstrndx];
    in.symbols = in.sections;
    for (size_t i = 1; i < in.section_count; i++)
        if (in.sections[i].sh_type == SHT_SYMTAB)
            in.symbols = &in.sections[i];
    return in;
}

static const char *input_string(const struct batch_input *in, const Elf64_Shdr *table, size_t at)
{
    return (const char *)in->bytes + table->sh_offset + at;
}

static const Elf64_Sym *input_symbol(const struct batch_input *in, size_t number)
{
    return (const Elf64_Sym *)(in->bytes + in->symbols->sh_offset) + number;
}

static size_t input_symbol_count(const struct batch_input *in)
{
    return in->symbols->sh_size / sizeof(Elf64_Sym);
}

/* The batch's section for one with DWARF, and else 0. */
static size_t dwarf_destination(const struct batch_input *in, const Elf64_Shdr *section)
{
    const char *name = input_string(in, in->section_names, section->sh_name);

    for (size_t i = BATCH_ABBREVIATIONS; i < JSYM_BATCH_SECTIONS; i++)
        if (section->sh_type == SHT_PROGBITS && strcmp(name, batch_section_names[i]) == 0)
            return i;
    return 0;
}

/* In bytes, or 0 unless the relocation stores a plain address or offset. */
static size_t absolute_width(const Elf64_Rela *relocation)
{
    uint64_t type = ELF64_R_TYPE(relocation->r_info);

    if (jsym_host_arch->elf_machine == EM_X86_64)
        return type == R_X86_64_64 ? 8 : type == R_X86_64_32 ? 4 : 0;
    if (jsym_host_arch->elf_machine == EM_AARCH64)
        return type == R_AARCH64_ABS64 ? 8 : type == R_AARCH64_ABS32 ? 4 : 0;
    return 0;
}

static bool is_defined_name(const Elf64_Sym *symbol)
{
    return symbol->st_name && symbol->st_shndx && symbol->st_shndx < SHN_LORESERVE;
}

/* Checking it ---------------------------------------------------------------------------------- */

static bool has_sound_header(const Elf64_Ehdr *header, size_t size)
{
    enum { LARGEST = 4 << 20 }; /* which bounds the time of one call, and DWARF's 32-bit offsets */

    return size >= sizeof *header && size <= LARGEST &&
           memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 &&
           header->e_ident[EI_CLASS] == ELFCLASS64 && header->e_type == ET_REL &&
           header->e_machine == jsym_host_arch->elf_machine && header->e_shoff <= size &&
           header->e_shoff % _Alignof(Elf64_Shdr) == 0 &&
           header->e_shnum <= (size - header->e_shoff) / sizeof(Elf64_Shdr) &&
           header->e_shstrndx < header->e_shnum;
}

static bool has_sound_sections(const struct batch_input *in, size_t size)
{
    size_t left = size; /* sections that overlap could ask for any amount of memory */

    for (size_t i = 0; i < in->section_count; i++) {
        const Elf64_Shdr *s = &in->sections[i];
        bool is_table = s->sh_type == SHT_SYMTAB || s->sh_type == SHT_RELA;
        if (s->sh_name >= in->section_names->sh_size)
            return false;
        if (s->sh_type == SHT_NOBITS)
            continue;
        if (s->sh_size > left || s->sh_offset > size - s->sh_size ||
            (is_table && s->sh_offset % _Alignof(Elf64_Sym)) ||
            (s->sh_type == SHT_STRTAB && (!s->sh_size || *input_string(in, s, s->sh_size - 1))))
            return false;
        left -= s->sh_size;
    }
    return in->section_names->sh_type == SHT_STRTAB && in->symbols->sh_type == SHT_SYMTAB &&
           in->symbols->sh_link < in->section_count &&
           in->sections[in->symbols->sh_link].sh_type == SHT_STRTAB;
}

/* An alias must go with its code, or GDB would keep a breakpoint there. */
static bool names_only_variables(const struct batch_input *in)
{
    for (size_t i = 0; i < input_symbol_count(in); i++) {
        const Elf64_Sym *symbol = input_symbol(in, i);
        if (symbol->st_name >= in->sections[in->symbols->sh_link].sh_size ||
            symbol->st_shndx == SHN_XINDEX ||
            (symbol->st_shndx >= in->section_count && symbol->st_shndx < SHN_LORESERVE))
            return false;
        if (is_defined_name(symbol) && (in->sections[symbol->st_shndx].sh_flags &
                                        (SHF_ALLOC | SHF_EXECINSTR | SHF_TLS)) != SHF_ALLOC)
            return false;
    }
    return true;
}

static bool has_plain_relocations(const struct batch_input *in, const Elf64_Shdr *table)
{
    const Elf64_Rela *relocations = (const Elf64_Rela *)(in->bytes + table->sh_offset);

    if (!table->sh_info || table->sh_info >= in->section_count ||
        !dwarf_destination(in, &in->sections[table->sh_info]))
        return false;
    size_t size = in->sections[table->sh_info].sh_size;
    for (size_t i = 0; i < table->sh_size / sizeof *relocations; i++) {
        size_t width = absolute_width(&relocations[i]);
        if (!width || width > size || relocations[i].r_offset > size - width ||
            ELF64_R_SYM(relocations[i].r_info) >= input_symbol_count(in))
            return false;
    }
    return true;
}

bool jsym_can_be_batched(const void *bytes, size_t size)
{
    if (!has_sound_header(bytes, size))
        return false;
    struct batch_input in = open_batch_input(bytes);
    bool has_dwarf = false;
    bool has_relocations = false;

    if (!has_sound_sections(&in, size) || !names_only_variables(&in))
        return false;
    for (size_t i = 1; i < in.section_count; i++) {
        const Elf64_Shdr *s = &in.sections[i];
        if (dwarf_destination(&in, s))
            has_dwarf = true;
        else if (s->sh_type == SHT_RELA && has_plain_relocations(&in, s))
            has_relocations = true;
        else if (s->sh_type != SHT_NOBITS && s->sh_type != SHT_STRTAB && s != in.symbols)
            return false;
    }
    /* Without them, offsets into the other sections could not be told from numbers. */
    return has_relocations || !has_dwarf;
}

/* Linking -------------------------------------------------------------------------------------- */

/* `places` has each section's address, or for DWARF its offset in the batch's section. */
static uint64_t linked_value(const Elf64_Sym *symbol, const uint64_t *places)
{
    return symbol->st_value + (symbol->st_shndx < SHN_LORESERVE ? places[symbol->st_shndx] : 0);
}

static void append_variables(struct jsym_batch_writer *writer, const struct batch_input *in,
                             const uint64_t *places)
{
    const Elf64_Shdr *names = &in->sections[in->symbols->sh_link];
    struct jsym_buffer *all_names = &writer->sections[BATCH_NAMES];

    for (size_t i = 1; i < input_symbol_count(in); i++) {
        Elf64_Sym symbol = *input_symbol(in, i);
        if (!is_defined_name(&symbol))
            continue;
        writer->address = symbol.st_value = linked_value(&symbol, places);
        symbol.st_name += (Elf64_Word)all_names->length;
        symbol.st_shndx = BATCH_DATA;
        jsym_buffer_put(&writer->sections[BATCH_SYMBOLS], &symbol, sizeof symbol);
    }
    jsym_buffer_put(all_names, in->bytes + names->sh_offset, names->sh_size);
}

static void apply_relocations(struct jsym_batch_writer *writer, const struct batch_input *in,
                              const Elf64_Shdr *table, const uint64_t *places)
{
    const Elf64_Rela *relocations = (const Elf64_Rela *)(in->bytes + table->sh_offset);
    struct jsym_buffer *out =
        &writer->sections[dwarf_destination(in, &in->sections[table->sh_info])];

    for (size_t i = 0; i < table->sh_size / sizeof *relocations && !out->failed; i++) {
        const Elf64_Rela *r = &relocations[i];
        uint64_t value =
            linked_value(input_symbol(in, ELF64_R_SYM(r->r_info)), places) + (uint64_t)r->r_addend;
        memcpy(out->bytes + places[table->sh_info] + r->r_offset, &value, absolute_width(r));
    }
}

static void append_dwarf(struct jsym_batch_writer *writer, const struct batch_input *in,
                         uint64_t *places)
{
    for (size_t i = 1; i < in->section_count; i++) {
        const Elf64_Shdr *section = &in->sections[i];
        size_t destination = dwarf_destination(in, section);
        places[i] = destination ? writer->sections[destination].length : section->sh_addr;
        if (destination)
            jsym_buffer_put(&writer->sections[destination], in->bytes + section->sh_offset,
                            section->sh_size);
    }
    for (size_t i = 1; i < in->section_count; i++)
        if (in->sections[i].sh_type == SHT_RELA)
            apply_relocations(writer, in, &in->sections[i], places);
}

struct jsym_batch_part jsym_batch_append(struct jsym_batch_writer *writer, const void *supplement)
{
    struct batch_input in = open_batch_input(supplement);
    struct jsym_buffer *symbols = &writer->sections[BATCH_SYMBOLS];
    const struct jsym_buffer *abbreviations = &writer->sections[BATCH_ABBREVIATIONS];
    uint64_t *places = jsym_calloc(in.section_count, sizeof *places);

    if (!symbols->length) {
        writer->header = *(const Elf64_Ehdr *)supplement;
        jsym_buffer_put_zeros(symbols, sizeof(Elf64_Sym));
        jsym_buffer_put_zeros(&writer->sections[BATCH_NAMES], 1);
    }
    struct jsym_batch_part part = {.symbols = symbols->length,
                                   .abbreviations = abbreviations->length};
    if (places) {
        append_dwarf(writer, &in, places);
        append_variables(writer, &in, places);
    }
    symbols->failed |= !places;
    jsym_free(places);
    part.symbols_end = symbols->length;
    part.abbreviations_end = abbreviations->length;
    return part;
}

/* The file ------------------------------------------------------------------------------------- */

struct batch_head {
    Elf64_Ehdr header;
    Elf64_Phdr segment;
    Elf64_Shdr sections[JSYM_BATCH_SECTIONS];
};

/* Returns the file's size. */
static size_t lay_out_batch(struct jsym_batch_writer *writer, struct batch_head *head)
{
    struct jsym_buffer *names = &writer->sections[BATCH_NAMES];
    Elf64_Shdr *sections = head->sections;
    size_t size = sizeof *head;

    *head = (struct batch_head){.header = writer->header, .segment = jsym_all_memory};
    head->header.e_type = ET_EXEC;
    jsym_point_to_segment(&head->header, offsetof(struct batch_head, segment));
    head->header.e_shoff = offsetof(struct batch_head, sections);
    head->header.e_shnum = JSYM_BATCH_SECTIONS;
    head->header.e_shstrndx = BATCH_NAMES;
    for (size_t i = 1; i < JSYM_BATCH_SECTIONS; i++) {
        sections[i].sh_name = (Elf64_Word)names->length;
        jsym_buffer_put(names, batch_section_names[i], strlen(batch_section_names[i]) + 1);
    }
    for (size_t i = 1; i < JSYM_BATCH_SECTIONS; i++) {
        sections[i].sh_type = writer->sections[i].length ? SHT_PROGBITS : SHT_NOBITS;
        sections[i].sh_offset = size;
        sections[i].sh_size = writer->sections[i].length;
        size += writer->sections[i].length;
    }
    sections[BATCH_SYMBOLS].sh_type = SHT_SYMTAB;
    sections[BATCH_SYMBOLS].sh_link = BATCH_NAMES;
    sections[BATCH_SYMBOLS].sh_info = 1;
    sections[BATCH_SYMBOLS].sh_entsize = sizeof(Elf64_Sym);
    sections[BATCH_NAMES].sh_type = SHT_STRTAB;
    /* GDB is slow to sort sections of different files that have the same address. */
    sections[BATCH_DATA].sh_addr = writer->address;
    sections[BATCH_DATA].sh_flags = SHF_ALLOC | SHF_WRITE;
    return size;
}

uint8_t *jsym_batch_finish(struct jsym_batch_writer *writer, size_t *size)
{
    struct batch_head head;
    bool failed = false;

    *size = lay_out_batch(writer, &head);
    for (size_t i = 1; i < JSYM_BATCH_SECTIONS; i++)
        failed |= writer->sections[i].failed;
    uint8_t *file = failed ? NULL : jsym_malloc(*size);
    if (file)
        memcpy(file, &head, sizeof head);
    for (size_t i = 1; i < JSYM_BATCH_SECTIONS; i++) {
        if (file && head.sections[i].sh_size)
            memcpy(file + head.sections[i].sh_offset, writer->sections[i].bytes,
                   head.sections[i].sh_size);
        jsym_buffer_free(&writer->sections[i]);
    }
    return file;
}

/* Erasing -------------------------------------------------------------------------------------- */

/* Debuggers read no further in a unit whose first entry has no children. Type units stay, because
 * another object may refer to them by signature. */
static void empty_compile_units(uint8_t *abbreviations, size_t size)
{
    enum { COMPILE_UNIT_TAG = 0x11, IMPLICIT_CONST_FORM = 0x21 };
    struct jsym_cursor table = jsym_cursor_over(abbreviations, size);

    while (jsym_left(&table) && !table.failed) {
        if (!jsym_get_uleb(&table)) /* the end of one unit's */
            continue;
        if (jsym_get_uleb(&table) == COMPILE_UNIT_TAG && jsym_left(&table))
            abbreviations[table.at - abbreviations] = false;
        jsym_get_u8(&table); /* whether it has children */
        for (uint32_t attribute = 1; attribute && !table.failed;) {
            attribute = jsym_get_uleb(&table);
            if (jsym_get_uleb(&table) == IMPLICIT_CONST_FORM)
                while (jsym_get_u8(&table) & 0x80)
                    continue;
        }
    }
}

void jsym_batch_erase(uint8_t *file, const struct jsym_batch_part *part)
{
    const Elf64_Shdr *sections = ((const struct batch_head *)file)->sections;

    /* Debuggers pass over a symbol with no name. */
    for (size_t at = part->symbols; at < part->symbols_end; at += sizeof(Elf64_Sym))
        ((Elf64_Sym *)(file + sections[BATCH_SYMBOLS].sh_offset + at))->st_name = 0;
    empty_compile_units(file + sections[BATCH_ABBREVIATIONS].sh_offset + part->abbreviations,
                        part->abbreviations_end - part->abbreviations);
}
