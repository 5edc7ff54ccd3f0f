#include "testsuite/unit/support/dwarf_object.h"

#include "testsuite/unit/support/jit_interface.h"
#include "testsuite/unit/support/require.h"

#ifdef DW_LIBDWARF_VERSION_MAJOR
typedef Dwarf_Unsigned section_number;
typedef Dwarf_Small byte_order;
#define METHOD(name) .om_##name
#define FIELD(name) .as_##name
#define DW_OBJECT_LSB DW_END_little
#define DW_OBJECT_MSB DW_END_big
#else
typedef Dwarf_Half section_number;
typedef Dwarf_Endianness byte_order;
#define METHOD(name) .name
#define FIELD(name) .name
#endif

static int get_section(void *symfile, section_number index, Dwarf_Obj_Access_Section_a *out,
                       int *error)
{
    struct elf elf = parse_elf(symfile);
    const Elf64_Shdr *section = &elf.sections[index];

    (void)error;
    *out = (Dwarf_Obj_Access_Section_a){
        FIELD(addr) = section->sh_addr,        FIELD(type) = section->sh_type,
        FIELD(size) = section->sh_size,        FIELD(name) = elf.section_names + section->sh_name,
        FIELD(link) = section->sh_link,        FIELD(info) = section->sh_info,
        FIELD(entrysize) = section->sh_entsize};
    return DW_DLV_OK;
}

static byte_order get_byte_order(void *symfile)
{
    return ((const uint8_t *)symfile)[EI_DATA] == ELFDATA2LSB ? DW_OBJECT_LSB : DW_OBJECT_MSB;
}

static Dwarf_Small get_length_size(void *symfile)
{
    (void)symfile;
    return 4;
}

static Dwarf_Small get_pointer_size(void *symfile)
{
    return ((const uint8_t *)symfile)[EI_CLASS] == ELFCLASS64 ? 8 : 4;
}

static Dwarf_Unsigned get_section_count(void *symfile)
{
    return parse_elf(symfile).section_count;
}

#ifdef DW_LIBDWARF_VERSION_MAJOR
/* libdwarf checks the sections against it, and sizes a hash table by it. */
static Dwarf_Unsigned get_file_size(void *symfile)
{
    struct elf elf = parse_elf(symfile);
    Dwarf_Unsigned size = sizeof(Elf64_Ehdr) + elf.section_count * sizeof(Elf64_Shdr);

    for (size_t i = 0; i < elf.section_count; i++)
        if (elf.sections[i].sh_type != SHT_NOBITS)
            size += elf.sections[i].sh_size;
    return size;
}
#endif

static int load_section(void *symfile, section_number index, Dwarf_Small **bytes, int *error)
{
    (void)error;
    *bytes = (Dwarf_Small *)symfile + parse_elf(symfile).sections[index].sh_offset;
    return DW_DLV_OK;
}

static void on_error(Dwarf_Error error, Dwarf_Ptr context)
{
    (void)context;
    REQUIRE(!error, "libdwarf: %s", dwarf_errmsg(error));
}

Dwarf_Debug open_dwarf(const uint8_t *symfile)
{
    static const Dwarf_Obj_Access_Methods_a methods = {
#ifdef DW_LIBDWARF_VERSION_MAJOR
        METHOD(get_filesize) = get_file_size,
#endif
        METHOD(get_section_info) = get_section,        METHOD(get_byte_order) = get_byte_order,
        METHOD(get_length_size) = get_length_size,     METHOD(get_pointer_size) = get_pointer_size,
        METHOD(get_section_count) = get_section_count, METHOD(load_section) = load_section};
    static Dwarf_Obj_Access_Interface_a object;
    Dwarf_Debug dwarf;

    object = (Dwarf_Obj_Access_Interface_a){(void *)symfile, &methods};
    REQUIRE(dwarf_object_init_b(&object, on_error, NULL, DW_GROUPNUMBER_ANY, &dwarf, NULL) ==
                DW_DLV_OK,
            "libdwarf does not open the symfile");
    return dwarf;
}

void close_dwarf(Dwarf_Debug dwarf)
{
    const char *complaints[2] = {NULL};
    unsigned count = 0;

    dwarf_get_harmless_error_list(dwarf, COUNT_OF(complaints), complaints, &count);
    REQUIRE(!count, "libdwarf: %s", complaints[0]);
    dwarf_object_finish(dwarf);
}
