/* The ELF container that both formats share.
 *
 *     for each view:  ELF header, jitsym header, section headers
 *     the parts, each with its spare room
 *     the lookup table, if there is spare room
 *
 * Section numbers: 0, .symtab, .strtab, the format's own, then the text sections. .strtab holds the
 * sections' names too. */
#include "registrar/symfile/image.h"

#include "registrar/support/hash.h"
#include "registrar/support/memory.h"

#include <stdio.h>

enum {
    FIRST_OWN_SECTION = JSYM_SECTION_STRINGS + 1,
    TEXT_NAME_BOUND = sizeof ".text.4294967295",
    ALIGNMENT = 8,
    ROOM_FOR_REUSE = 64,
    LARGEST_IMAGE = INT32_MAX
};

struct view {
    Elf64_Ehdr elf;
    struct jsym_symfile_header jitsym;
    Elf64_Shdr sections[];
};

static struct view *view_of(const struct jsym_image *image, unsigned view)
{
    return (struct view *)(image->bytes + view * image->view_size);
}

static unsigned first_text_section(const struct jsym_format *format)
{
    return FIRST_OWN_SECTION + format->section_count;
}

static Elf64_Sym *symbols_of(const struct jsym_image *image)
{
    return (Elf64_Sym *)image->parts[JSYM_PART_SYMBOLS].start;
}

static uint32_t symbol_count(const struct jsym_image *image)
{
    return jsym_part_used(image, JSYM_PART_SYMBOLS) / sizeof(Elf64_Sym);
}

void jsym_put_elf_header(Elf64_Ehdr *header)
{
    *header = (Elf64_Ehdr){
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_EXEC,
        .e_machine = jsym_host_arch->elf_machine,
        .e_version = EV_CURRENT,
        .e_flags = jsym_host_arch->elf_flags,
        .e_ehsize = sizeof(Elf64_Ehdr),
        .e_shentsize = sizeof(Elf64_Shdr)};
}

/* Text sections and symbols -------------------------------------------------------------------- */

struct jsym_range jsym_image_text(const struct jsym_image *image, uint32_t index)
{
    const Elf64_Shdr *text =
        &view_of(image, 0)->sections[first_text_section(image->format) + index];
    return (struct jsym_range){text->sh_addr, text->sh_addr + text->sh_size};
}

void jsym_image_expect_code(struct jsym_image *image)
{
    Elf64_Shdr *text = &view_of(image, 0)->sections[first_text_section(image->format)];

    text->sh_type = SHT_PROGBITS;
    text->sh_offset = image->size;
}

uint32_t jsym_image_text_below(const struct jsym_image *image, uintptr_t address)
{
    uint32_t low = 0;

    for (uint32_t count = image->text_count; count > 1; count -= count / 2)
        low += jsym_image_text(image, low + count / 2).start <= address ? count / 2 : 0;
    return low;
}

void jsym_image_end_text_at(struct jsym_image *image, uint32_t index, uintptr_t end)
{
    struct view *view = view_of(image, 0);
    Elf64_Shdr *text = &view->sections[first_text_section(image->format) + index];

    if (end > view->jitsym.end)
        jsym_store_at_once(&view->jitsym.end, end);
    jsym_store_at_once(&text->sh_size, end - text->sh_addr);
}

bool jsym_image_covers(const struct jsym_image *image, const jitsym_function *function)
{
    /* An append is likely to follow. In a large program these are all cache misses, so start them
     * together. */
    for (unsigned part = 0; part < image->format->part_count; part++)
        __builtin_prefetch(image->parts[part].at, 1);
    if (image->lookup)
        __builtin_prefetch(&image->lookup[jsym_hash_word(function->start) & image->lookup_mask], 1);
    struct jsym_range text = jsym_image_text(image, jsym_image_text_below(image, function->start));
    return text.start <= function->start && jsym_function_end(function) <= text.end;
}

void jsym_image_put_symbol(struct jsym_image *image, const jitsym_function *function, uint32_t name)
{
    if (function->start >= image->latest_text_end) {
        image->latest_text = jsym_image_text_below(image, function->start);
        image->latest_text_end = jsym_image_text(image, image->latest_text).end;
    }
    if (image->lookup) {
        uint32_t at = jsym_hash_word(function->start);
        while (image->lookup[at & image->lookup_mask])
            at++;
        image->lookup[at & image->lookup_mask] = (uint16_t)symbol_count(image);
    }
    Elf64_Sym *symbol = (Elf64_Sym *)image->parts[JSYM_PART_SYMBOLS].at;
    /* The visibility means nothing to a debugger, so it tells the script of exact lines. */
    *symbol = (Elf64_Sym){.st_name = name,
                          .st_other = function->flags & JSYM_HAS_EXACT_LINES ? STV_PROTECTED : 0,
                          .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
                          .st_shndx = first_text_section(image->format) + image->latest_text,
                          .st_value = function->start,
                          .st_size = function->size};
    image->parts[JSYM_PART_SYMBOLS].at += sizeof *symbol;
}

static bool is_symbol_of(const Elf64_Sym *symbol, uintptr_t start)
{
    return symbol->st_value == start && symbol->st_shndx != SHN_UNDEF;
}

/* 0: none. */
static uint32_t find_symbol(const struct jsym_image *image, uintptr_t start)
{
    const Elf64_Sym *symbols = symbols_of(image);
    uint32_t number = 1;

    if (image->lookup) {
        for (uint32_t at = jsym_hash_word(start);; at++) {
            number = image->lookup[at & image->lookup_mask];
            if (!number || is_symbol_of(&symbols[number], start))
                return number;
        }
    }
    for (uint32_t count = image->sorted_count; count > 1; count -= count / 2)
        number += symbols[number + count / 2].st_value <= start ? count / 2 : 0;
    return is_symbol_of(&symbols[number], start) ? number : 0;
}

bool jsym_image_holds(const struct jsym_image *image, const jitsym_function *function)
{
    return find_symbol(image, function->start);
}

/* The visibility of an undefined symbol means nothing to a debugger. */
enum { MAY_BE_KNOWN = STV_HIDDEN };

void jsym_image_note_known(struct jsym_image *image, uint32_t number)
{
    symbols_of(image)[number].st_other = MAY_BE_KNOWN;
}

bool jsym_image_next_erased(const struct jsym_image *image, uint32_t *position,
                            struct jsym_range *range)
{
    while (++*position < symbol_count(image)) {
        const Elf64_Sym *symbol = &symbols_of(image)[*position];
        *range = (struct jsym_range){symbol->st_value, symbol->st_value + symbol->st_size};
        if (symbol->st_shndx == SHN_UNDEF && symbol->st_other == MAY_BE_KNOWN)
            return true;
    }
    return false;
}

uint32_t jsym_image_erase(struct jsym_image *image, const jitsym_function *function)
{
    uint32_t number = find_symbol(image, function->start);
    Elf64_Sym *symbol = &symbols_of(image)[number];

    if (!number)
        return 0;
    if (image->format->erase)
        image->format->erase(image, number - 1);
    /* The name becomes empty, but stays in place to bound the record before it. */
    Elf64_Sym undefined = {.st_name = symbol->st_name + function->name_length,
                           .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_NOTYPE)};
    jsym_patch_at_once(symbol, &undefined, offsetof(Elf64_Sym, st_value));
    return number;
}

/* Appending ------------------------------------------------------------------------------------ */

/* A section grows only after those that it refers to. */
static void publish_sizes(const struct jsym_image *image)
{
    const struct jsym_section_spec *specs = image->format->sections;
    unsigned count = image->format->section_count;

    for (unsigned view = image->format->view_count; view--;) {
        Elf64_Shdr *sections = view_of(image, view)->sections;
        jsym_store_at_once(&sections[JSYM_SECTION_STRINGS].sh_size,
                           jsym_part_used(image, JSYM_PART_STRINGS));
        for (unsigned i = 0; i < count; i++)
            jsym_store_at_once(&sections[FIRST_OWN_SECTION + i].sh_size,
                               jsym_part_used(image, specs[i].part));
        jsym_store_at_once(&sections[JSYM_SECTION_SYMBOLS].sh_size,
                           jsym_part_used(image, JSYM_PART_SYMBOLS));
    }
}

void jsym_image_measure(struct jsym_image *image, const jitsym_function *functions, size_t count,
                        struct jsym_extent *extent)
{
    extent->bytes[JSYM_PART_SYMBOLS] += count * sizeof(Elf64_Sym);
    image->format->measure(image, functions, count, extent);
}

void jsym_image_write(struct jsym_image *image, const jitsym_function *functions, size_t count)
{
    image->format->write(image, functions, count);
}

static bool needs_extended(const struct jsym_format *format, const struct jsym_extent *extent)
{
    return format->extended && extent->bytes[format->part_count];
}

static bool fits(struct jsym_image *image, const jitsym_function *function)
{
    const struct jsym_format *format = image->format;
    struct jsym_extent needed = {0};

    jsym_types_start_measuring(&image->types);
    jsym_image_measure(image, function, 1, &needed);
    for (unsigned part = 0; part < format->part_count; part++)
        if (needed.bytes[part] > (size_t)(image->parts[part].limit - image->parts[part].at))
            return false;
    return !needed.failed && !needs_extended(format, &needed);
}

bool jsym_image_has_room(struct jsym_image *image, const jitsym_function *function)
{
    return image->lookup && fits(image, function);
}

void jsym_image_append(struct jsym_image *image, const jitsym_function *function)
{
    image->latest_text_end = 0;
    image->format->write(image, function, 1);
    publish_sizes(image);
}

bool jsym_image_reuse(struct jsym_image *image, const jitsym_function *function)
{
    const struct jsym_format *format = image->format;
    struct view *first = view_of(image, 0);

    for (unsigned part = 0; part < format->part_count; part++)
        image->parts[part].at = image->parts[part].content;
    if (!fits(image, function))
        return false;
    image->has_types = false;
    first->jitsym.start = function->start;
    image->latest_text_end = first->jitsym.end = jsym_function_end(function);
    first->sections[first_text_section(format)].sh_size = function->size;
    for (unsigned view = 0; view < format->view_count; view++)
        view_of(image, view)->sections[first_text_section(format)].sh_addr = function->start;
    format->write(image, function, 1);
    publish_sizes(image);
    return true;
}

/* Creating ------------------------------------------------------------------------------------- */

void jsym_image_init(struct jsym_image *image, const struct jsym_format *format, bool is_single)
{
    image->format = format;
    image->bytes = NULL;
    image->is_single = is_single;
    image->has_types = false;
    image->blank_count = 0;
    image->shared_items = (struct jsym_word_map){0};
    image->types = (struct jsym_type_table){0};
    jsym_types_start_measuring(&image->types);
}

/* Adds all that the functions' own measure leaves out, and chooses the format that has the parts.
 */
static void complete_extent(struct jsym_image *image, struct jsym_extent *extent,
                            const struct jsym_image_contents *contents)
{
    struct jsym_extent functions = *extent;

    if (contents->with_room && contents->expected)
        jsym_image_measure(image, contents->expected, 1, extent);
    if (needs_extended(image->format, extent))
        image->format = image->format->extended;

    const struct jsym_format *format = image->format;
    for (unsigned part = 0; contents->with_room && part < format->part_count; part++)
        extent->bytes[part] +=
            (contents->count / 4 + 1) *
            (functions.bytes[part] / contents->count + 1 + format->append_overhead.bytes[part]);
    for (unsigned part = 0; part < format->part_count; part++)
        extent->bytes[part] +=
            format->preamble.bytes[part] + (image->is_single ? ROOM_FOR_REUSE : 0);
    extent->bytes[JSYM_PART_SYMBOLS] += sizeof(Elf64_Sym);
    extent->bytes[JSYM_PART_STRINGS] +=
        format->section_names_size + (contents->text_count - 1) * TEXT_NAME_BOUND;
}

static size_t align(size_t size)
{
    return (size + ALIGNMENT - 1) & ~(size_t)(ALIGNMENT - 1);
}

static bool allocate(struct jsym_image *image, const struct jsym_extent *extent, bool with_room)
{
    const struct jsym_format *format = image->format;
    size_t headers = (size_t)format->view_count * image->view_size;
    size_t size = headers;
    size_t lookup_slots = with_room;

    for (unsigned part = 0; part < format->part_count; part++)
        size += align(extent->bytes[part]);
    while (with_room && lookup_slots < extent->bytes[JSYM_PART_SYMBOLS] / sizeof(Elf64_Sym) * 3 / 2)
        lookup_slots *= 2;
    image->bytes =
        size <= LARGEST_IMAGE ? jsym_malloc(size + lookup_slots * sizeof(uint16_t)) : NULL;
    if (!image->bytes)
        return false;

    image->size = (uint32_t)size;
    image->lookup_mask = (uint32_t)lookup_slots - 1;
    image->lookup =
        with_room ? memset(image->bytes + size, 0, lookup_slots * sizeof(uint16_t)) : NULL;
    uint8_t *at = image->bytes + headers;
    for (unsigned part = 0; part < format->part_count; part++) {
        image->parts[part].start = image->parts[part].at = at;
        image->parts[part].limit = at += align(extent->bytes[part]);
    }
    return true;
}

static Elf64_Shdr data_section(const struct jsym_image *image, struct jsym_section_spec spec)
{
    return (Elf64_Shdr){.sh_name = spec.name,
                        .sh_type = spec.type,
                        .sh_offset = (Elf64_Off)(image->parts[spec.part].start - image->bytes),
                        .sh_addralign = 1};
}

/* LLDB 14 resolves a breakpoint once for each text section of the same name, so number them. */
static uint32_t put_text_name(struct jsym_image *image, uint32_t index)
{
    uint32_t name = jsym_part_used(image, JSYM_PART_STRINGS);
    char text[TEXT_NAME_BOUND];

    if (!index)
        return JSYM_NAME_TEXT;
    jsym_part_put(image, JSYM_PART_STRINGS, text,
                  (size_t)snprintf(text, sizeof text, ".text.%u", index) + 1);
    return name;
}

static void write_first_view(struct jsym_image *image, const struct jsym_image_contents *contents)
{
    const struct jsym_format *format = image->format;
    struct view *view = view_of(image, 0);
    Elf64_Shdr *section = view->sections;

    jsym_put_elf_header(&view->elf);
    view->elf.e_shoff = offsetof(struct view, sections);
    view->elf.e_shnum = (Elf64_Half)(first_text_section(format) + image->text_count);
    view->elf.e_shstrndx = JSYM_SECTION_STRINGS;
    view->jitsym = (struct jsym_symfile_header){.version = JSYM_COMPACT_VERSION,
                                                .sorted_count = image->sorted_count,
                                                .start = contents->texts[0].start,
                                                .end = contents->texts[image->text_count - 1].end,
                                                .descriptor = (uintptr_t)contents->descriptor,
                                                .control = (uintptr_t)contents->control};
    memcpy(view->jitsym.magic, format->magic, sizeof view->jitsym.magic);

    *section++ = (Elf64_Shdr){0};
    *section = data_section(
        image, (struct jsym_section_spec){JSYM_NAME_SYMTAB, SHT_SYMTAB, JSYM_PART_SYMBOLS});
    section->sh_link = JSYM_SECTION_STRINGS;
    section->sh_info = 1; /* the first global symbol */
    section->sh_addralign = ALIGNMENT;
    section++->sh_entsize = sizeof(Elf64_Sym);
    *section++ = data_section(
        image, (struct jsym_section_spec){JSYM_NAME_STRTAB, SHT_STRTAB, JSYM_PART_STRINGS});
    for (unsigned i = 0; i < format->section_count; i++)
        *section++ = data_section(image, format->sections[i]);
    for (uint32_t i = 0; i < image->text_count; i++)
        *section++ = (Elf64_Shdr){.sh_name = put_text_name(image, i),
                                  .sh_type = SHT_NOBITS,
                                  .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
                                  .sh_addr = contents->texts[i].start,
                                  .sh_size = contents->texts[i].end - contents->texts[i].start,
                                  .sh_addralign = 1};
}

/* GDB 13 to 18 re-set breakpoints after an ELF symfile but not after one that a reader took, and
 * before 18 they find no name in the latter. This view, which the reader declines, cures both. Its
 * text sections are empty because GDB 18 would otherwise lose the reader's lines. */
static void write_names_view(const struct jsym_image *image)
{
    struct view *view = memcpy(view_of(image, 1), view_of(image, 0), image->view_size);
    unsigned first_text = first_text_section(image->format);

    memcpy(view->jitsym.magic, JSYM_MAGIC_NAMES_VIEW, sizeof view->jitsym.magic);
    view->jitsym.start = view->jitsym.end = 0;
    for (unsigned i = 1; i < first_text; i++)
        view->sections[i].sh_offset -= image->view_size;
    for (unsigned i = 0; i < image->text_count; i++)
        view->sections[first_text + i].sh_size = 0;
}

bool jsym_image_allocate(struct jsym_image *image, struct jsym_extent *extent,
                         const struct jsym_image_contents *contents)
{
    complete_extent(image, extent, contents);

    const struct jsym_format *format = image->format;
    image->text_count = (uint32_t)contents->text_count;
    image->latest_text_end = 0;
    image->sentinel = contents->sentinel;
    image->sorted_count = (uint32_t)contents->count;
    image->view_size =
        (uint32_t)(sizeof(struct view) +
                   sizeof(Elf64_Shdr) * (first_text_section(format) + image->text_count));
    if (extent->failed || !allocate(image, extent, contents->with_room))
        return false;

    jsym_part_put(image, JSYM_PART_SYMBOLS, &(Elf64_Sym){0}, sizeof(Elf64_Sym));
    jsym_part_put(image, JSYM_PART_STRINGS, format->section_names, format->section_names_size);
    write_first_view(image, contents);
    if (format->view_count > 1)
        write_names_view(image);
    if (format->begin)
        format->begin(image);
    for (unsigned part = 0; part < format->part_count; part++)
        image->parts[part].content = image->parts[part].at;
    return true;
}

void jsym_image_finish(struct jsym_image *image)
{
    const struct jsym_format *format = image->format;

    publish_sizes(image);
    if (!image->is_single)
        jsym_word_map_free(&image->shared_items);
    if (!image->is_single && !image->lookup)
        jsym_types_free_table(&image->types);

    /* Debuggers and cores get all the bytes, so none may be a leftover of the host's. */
    for (unsigned part = 0; part < format->part_count; part++)
        if (image->parts[part].at != image->parts[part].limit)
            memset(image->parts[part].at, 0,
                   (size_t)(image->parts[part].limit - image->parts[part].at));
}

bool jsym_image_create(struct jsym_image *image, const struct jsym_format *format,
                       const jitsym_function *functions, const struct jsym_image_contents *contents)
{
    struct jsym_extent extent = {0};

    jsym_image_init(image, format, contents->count == 1);
    image->blanks = contents->blanks;
    image->blank_count = contents->blank_count;
    jsym_image_measure(image, functions, contents->count, &extent);
    if (!jsym_image_allocate(image, &extent, contents)) {
        jsym_image_destroy(image);
        return false;
    }
    jsym_image_write(image, functions, contents->count);
    jsym_image_finish(image);
    return true;
}

void jsym_image_destroy(struct jsym_image *image)
{
    jsym_word_map_free(&image->shared_items);
    jsym_types_free_table(&image->types);
    jsym_free(image->bytes);
}
