/* A libFuzzer target for the parsers in registrar/object/. libdwarf is left out: it is not ours.
 * Each input is tried as an object, and as each kind of table that we read from one. */
#include "registrar/debugger/batch_file.h"
#include "registrar/object/frame_rules.h"
#include "registrar/object/personality.h"
#include "registrar/object/ranges.h"
#include "registrar/object/relocate.h"
#include "registrar/object/supplement.h"
#include "registrar/support/code_bytes.h"

#include <jitsym/extend.h>
#include <jitsym/stackmap.h>
#include <stdlib.h>

/* What the builder would refuse must never get as far as it. */
static void require(bool condition)
{
    if (!condition)
        abort();
}

void jitsym_cfa(jitsym_builder *b, uint32_t offset, unsigned reg, int32_t distance)
{
    (void)offset, (void)distance;
    require(!b || jsym_register_in(jsym_host_arch->general_registers, reg));
}

void jitsym_restored(jitsym_builder *b, uint32_t offset, unsigned reg)
{
    require(!b || (offset < UINT16_MAX && jsym_is_savable(jsym_host_arch, reg)));
}

void jitsym_saved(jitsym_builder *b, uint32_t offset, unsigned reg, int32_t from_cfa)
{
    (void)from_cfa;
    jitsym_restored(b, offset, reg);
}

void jitsym_held_in(jitsym_builder *b, uint32_t offset, unsigned reg, unsigned holder)
{
    jitsym_restored(b, offset, reg);
    jitsym_cfa(b, offset, holder, 0);
}

void jitsym_undefined(jitsym_builder *b, uint32_t offset, unsigned reg)
{
    jitsym_restored(b, offset, reg);
}

void jitsym_omit_from_unwind(jitsym_builder *b)
{
    (void)b;
}

int jitsym_is_recording(const jitsym_builder *b)
{
    return b != NULL;
}

void jitsym_personality(jitsym_builder *b, void (*routine)(void), const void *lsda)
{
    (void)lsda;
    require(!b || routine);
}

/* Half of all addresses are mapped, and hold themselves. */
size_t jsym_read_if_readable(void *to, const void *from, size_t size)
{
    memcpy(to, (const void *)&from, size);
    return (uintptr_t)from & 16 ? size : 0;
}

/* An entry, in place of libdwarf's. The root has the base of the lists, and any other a list. */
struct attribute {
    uint8_t value, form;
};

bool jsym_get_attribute(Dwarf_Die die, Dwarf_Half name, Dwarf_Unsigned *value, Dwarf_Half *form)
{
    (void)name;
    *value = ((struct attribute *)die)->value;
    if (form)
        *form = ((struct attribute *)die)->form;
    return true;
}

static int indexed_address(Dwarf_Die die, Dwarf_Unsigned index, Dwarf_Addr *address,
                           Dwarf_Error *error)
{
    (void)die, (void)error;
    *address = index * 16;
    return index < 100 ? DW_DLV_OK : DW_DLV_ERROR;
}

static int low_pc(Dwarf_Die die, Dwarf_Addr *address, Dwarf_Error *error)
{
    return indexed_address(die, 1, address, error);
}

struct jsym_libdwarf dw = {.debug_addr_index_to_addr = indexed_address, .lowpc = low_pc};

static void take_range(void *context, uint64_t start, uint64_t end)
{
    (void)context;
    require(start < end);
}

static void try_as_range_list(const uint8_t *bytes, size_t size)
{
    struct jsym_cursor at = jsym_cursor_over(bytes, size);
    struct attribute root = {jsym_get_u8(&at), 0}, entry = {jsym_get_u8(&at), 0};
    unsigned choices = jsym_get_u8(&at);
    struct jsym_dwarf dwarf = {.ranges = at, .range_lists = at};
    struct jsym_unit unit = {.dwarf = &dwarf,
                             .root = (Dwarf_Die)&root,
                             .version = choices & 1 ? 5 : 4,
                             .offset_size = choices & 2 ? 8 : 4};

    entry.form = choices & 4 ? DW_FORM_rnglistx : DW_FORM_sec_offset;
    jsym_entry_ranges(&unit, (Dwarf_Die)&entry, take_range, NULL);
}

static void try_as_augmentation(const struct jsym_elf *elf, const uint8_t *bytes, size_t size)
{
    static const char *const strings[] = {"zPLR", "zP", "zLPR", "zPS", "P"};
    struct jsym_personalities state = {.elf = elf};

    for (size_t i = 0; i < sizeof strings / sizeof *strings; i++) {
        struct jsym_frame_entry entry = {
            .augmentation = strings[i],
            .cie_data = {jsym_cursor_over(bytes, size / 2), elf->link_addresses[1] + i},
            .fde_data = {jsym_cursor_over(bytes + size / 2, size / 2), elf->link_addresses[1]}};
        jsym_pass_personality(&state, &entry, (jitsym_builder *)&entry);
    }
}

/* The search would hardly find the number of this type of section by itself. */
static void try_in_small_object(const uint8_t *bytes, size_t size)
{
    enum { SECTION_CREL = 0x40000014, MOST_BYTES = 256 };
    struct image {
        Elf64_Ehdr header;
        Elf64_Shdr sections[4];
        char names[8];
        uint8_t table[MOST_BYTES];
    } image = {.header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB},
                          .e_type = ET_REL,
                          .e_machine = jsym_host_arch->elf_machine,
                          .e_shoff = offsetof(struct image, sections),
                          .e_shentsize = sizeof(Elf64_Shdr),
                          .e_shnum = 4,
                          .e_shstrndx = 2},
               .sections = {[1] = {0, SHT_PROGBITS, SHF_ALLOC, 0x20000, .sh_size = MOST_BYTES},
                            [2] = {0, SHT_STRTAB, .sh_offset = offsetof(struct image, names),
                                   .sh_size = 8}},
               .names = "\0.crel"};
    struct jsym_elf elf;

    size = size < MOST_BYTES ? size : MOST_BYTES;
    memcpy(image.table, bytes, size);
    require(!jsym_elf_open(&elf, jsym_host_arch, &image, sizeof image, NULL));
    try_as_augmentation(&elf, bytes, size);
    jsym_elf_close(&elf);

    image.sections[3] =
        (Elf64_Shdr){1, SECTION_CREL, .sh_offset = offsetof(struct image, table), .sh_size = size};
    if (!jsym_elf_open(&elf, jsym_host_arch, &image, sizeof image, NULL))
        require(elf.sections[3].sh_type == SHT_RELA);
    jsym_elf_close(&elf);
}

static void try_as_stack_map(const uint8_t *bytes, size_t size)
{
    static FILE *nowhere;
    const jitsym_stackmap_record *record;
    jitsym_stackmap *map;

    if (jitsym_stackmap_parse(bytes, size, &map))
        return;
    if (!nowhere)
        nowhere = fopen("/dev/null", "w");
    jitsym_stackmap_print(map, nowhere);
    for (size_t i = 0; (record = jitsym_stackmap_record_at(map, i)); i++)
        require(jitsym_stackmap_find_id(map, record->id, 0));
    jitsym_stackmap_free(map);
}

static void try_batching(const uint8_t *bytes, size_t size)
{
    struct jsym_batch_writer writer = {0};

    if (!jsym_can_be_batched(bytes, size))
        return;
    jsym_batch_append(&writer, bytes);
    struct jsym_batch_part part = jsym_batch_append(&writer, bytes);
    uint8_t *file = jsym_batch_finish(&writer, &size);
    if (file)
        jsym_batch_erase(file, &part);
    free(file);
}

static void try_supplement(const struct jsym_elf *elf, const struct jsym_elf_functions *functions)
{
    uint8_t *bytes;
    size_t size;

    jsym_write_supplement(elf, functions, &bytes, &size);
    try_batching(bytes, size);
    free(bytes);
}

static void try_as_object(const uint8_t *bytes, size_t size)
{
    static const char *const names[] = {".debug_info", ".debug_line", ".eh_frame",
                                        ".llvm_stackmaps"};
    struct jsym_elf_functions functions = {0};
    struct jsym_elf elf;

    if (!jsym_elf_open(&elf, jsym_host_arch, bytes, size, NULL)) {
        if (!jsym_elf_functions(&elf, &functions))
            try_supplement(&elf, &functions);
        for (size_t i = 0; i < functions.count; i++)
            require(strlen(functions.items[i].name) && functions.items[i].size);
        for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
            size_t index = jsym_elf_find_section(&elf, names[i]);
            uint8_t *copy = NULL;
            if (index && !jsym_relocated_copy(&elf, index, JSYM_LINK_ADDRESSES, &copy))
                try_as_stack_map(copy, elf.sections[index].sh_size);
            free(copy);
        }
    }
    free(functions.items);
    jsym_elf_close(&elf);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct jsym_frame_entry entry = {.size = UINT16_MAX,
                                     .initial_instructions = jsym_cursor_over(bytes, size / 4),
                                     .instructions = jsym_cursor_over(bytes + size / 4, size / 2),
                                     .code_factor = 1,
                                     .data_factor = -8,
                                     .return_column = jsym_host_arch->return_column};

    try_as_object(bytes, size);
    try_batching(bytes, size);
    try_in_small_object(bytes, size);
    try_as_range_list(bytes, size);
    try_as_stack_map(bytes, size);
    jsym_translate_frame(jsym_host_arch, &entry, (jitsym_builder *)&entry, entry.size);
    return 0;
}
