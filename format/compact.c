#include "format/compact.h"

/* Searches read this many entries at a time, as each read may be a round trip to a remote stub. */
enum { SCAN_BATCH = 128 };

static bool read_at(const struct jsym_byte_source *source, uint64_t offset, void *buffer,
                    size_t length)
{
    return offset <= source->size && length <= source->size - offset &&
           source->read(source->context, source->address + offset, buffer, length);
}

bool jsym_compact_read(const struct jsym_compact *compact, struct jsym_compact_section section,
                       void *buffer)
{
    return read_at(&compact->source, section.offset, buffer, section.size);
}

static bool take_section(const struct jsym_compact *compact, const Elf64_Shdr *header,
                         struct jsym_compact_section *section)
{
    *section = (struct jsym_compact_section){header->sh_offset, (uint32_t)header->sh_size};
    return header->sh_size <= INT32_MAX && header->sh_offset <= compact->source.size &&
           header->sh_size <= compact->source.size - header->sh_offset;
}

enum jsym_compact_verdict jsym_compact_open(struct jsym_byte_source source,
                                            struct jsym_compact *compact)
{
    struct {
        Elf64_Ehdr elf;
        struct jsym_symfile_header jitsym;
    } head;
    Elf64_Shdr sections[JSYM_SECTION_SHARED + 1];

    if (!read_at(&source, 0, &head, sizeof head) ||
        memcmp(head.jitsym.magic, JSYM_MAGIC_COMPACT, sizeof head.jitsym.magic) != 0)
        return JSYM_COMPACT_FOREIGN;
    *compact = (struct jsym_compact){
        .source = source, .header = head.jitsym, .arch = jsym_arch_for_machine(head.elf.e_machine)};
    if (head.jitsym.version > JSYM_COMPACT_VERSION || !compact->arch)
        return JSYM_COMPACT_TOO_NEW;

    if (!head.jitsym.version || !read_at(&source, head.elf.e_shoff, sections, sizeof sections) ||
        !take_section(compact, &sections[JSYM_SECTION_SYMBOLS], &compact->symbols) ||
        !take_section(compact, &sections[JSYM_SECTION_STRINGS], &compact->strings) ||
        !take_section(compact, &sections[JSYM_SECTION_SHARED], &compact->shared) ||
        compact->symbols.size < sizeof(Elf64_Sym))
        return JSYM_COMPACT_DAMAGED;
    compact->function_count = compact->symbols.size / sizeof(Elf64_Sym) - 1;
    compact->shared_count = compact->shared.size / sizeof(struct jsym_shared_entry);
    return head.jitsym.sorted_count <= compact->function_count ? JSYM_COMPACT_OK
                                                               : JSYM_COMPACT_DAMAGED;
}

static bool read_symbols(const struct jsym_compact *compact, uint32_t index, uint32_t count,
                         Elf64_Sym *symbols)
{
    return read_at(&compact->source, compact->symbols.offset + (index + 1) * sizeof *symbols,
                   symbols, count * sizeof *symbols);
}

static bool string_range(const struct jsym_compact *compact, uint64_t start, uint64_t end,
                         struct jsym_compact_section *range)
{
    *range =
        (struct jsym_compact_section){compact->strings.offset + start, (uint32_t)(end - start)};
    return start <= end && end <= compact->strings.size;
}

bool jsym_compact_function_at(const struct jsym_compact *compact, uint32_t index,
                              struct jsym_compact_function *function)
{
    Elf64_Sym pair[2] = {[1].st_name = compact->strings.size};

    if (index >= compact->function_count ||
        !read_symbols(compact, index, index + 1 < compact->function_count ? 2 : 1, pair))
        return false;
    function->start = pair[0].st_value;
    function->size = (uint32_t)pair[0].st_size;
    function->text_section = pair[0].st_shndx;
    return pair[0].st_size && pair[0].st_size <= UINT32_MAX &&
           pair[0].st_size <= UINT64_MAX - pair[0].st_value &&
           string_range(compact, pair[0].st_name, pair[1].st_name, &function->record);
}

/* Finds the live function, among those at [first, end), that holds `address`. */
static bool scan_functions(const struct jsym_compact *compact, uint32_t first, uint32_t end,
                           uint64_t address, struct jsym_compact_function *function)
{
    Elf64_Sym batch[SCAN_BATCH];

    for (; first < end; first += SCAN_BATCH) {
        uint32_t count = end - first < SCAN_BATCH ? end - first : SCAN_BATCH;
        if (!read_symbols(compact, first, count, batch))
            return false;
        for (uint32_t i = 0; i < count; i++)
            if (batch[i].st_shndx != SHN_UNDEF && address - batch[i].st_value < batch[i].st_size)
                return jsym_compact_function_at(compact, first + i, function);
    }
    return false;
}

bool jsym_compact_find_function(const struct jsym_compact *compact, uint64_t address,
                                struct jsym_compact_function *function)
{
    uint32_t low = 0;
    uint32_t high = compact->header.sorted_count;

    if (address < compact->header.start || address >= compact->header.end)
        return false;
    while (high - low > SCAN_BATCH) {
        uint32_t middle = low + (high - low) / 2;
        Elf64_Sym symbol;
        if (!read_symbols(compact, middle, 1, &symbol))
            return false;
        if (symbol.st_value <= address)
            low = middle;
        else
            high = middle;
    }
    return scan_functions(compact, low, high, address, function) ||
           scan_functions(compact, compact->header.sorted_count, compact->function_count, address,
                          function);
}

static bool read_shared(const struct jsym_compact *compact, uint32_t index, uint32_t count,
                        struct jsym_shared_entry *entries)
{
    return read_at(&compact->source, compact->shared.offset + index * sizeof *entries, entries,
                   count * sizeof *entries);
}

bool jsym_compact_shared_at(const struct jsym_compact *compact, uint32_t index, uint32_t *id,
                            struct jsym_compact_section *item)
{
    struct jsym_shared_entry entry;

    if (index >= compact->shared_count || !read_shared(compact, index, 1, &entry))
        return false;
    *id = entry.id;
    return string_range(compact, entry.offset, (uint64_t)entry.offset + entry.length, item);
}

bool jsym_compact_find_shared(const struct jsym_compact *compact, uint32_t id,
                              struct jsym_compact_section *item)
{
    struct jsym_shared_entry batch[SCAN_BATCH];

    for (uint32_t end = compact->shared_count; end;) {
        uint32_t count = end < SCAN_BATCH ? end : SCAN_BATCH;
        end -= count;
        if (!read_shared(compact, end, count, batch))
            return false;
        while (count--)
            if (batch[count].id == id)
                return jsym_compact_shared_at(compact, end + count, &id, item);
    }
    return false;
}
