#include "testsuite/unit/support/dwarf_object.h"

#include "testsuite/unit/support/jit_interface.h"
#include "testsuite/unit/support/require.h"

static int get_section(void *symfile, Dwarf_Half index, Dwarf_Obj_Access_Section *out, int *error)
{
    struct elf elf = parse_elf(symfile);
    const Elf64_Shdr *section = &elf.sections[index];

    (void)error;
    *out = (Dwarf_Obj_Access_Section){.addr = section->sh_addr,
                                      .type = section->sh_type,
                                      .size = section->sh_size,
                                      .name = elf.section_names + section->sh_name,
                                      .link = section->sh_link,
                                      .info = section->sh_info,
                                      .entrysize = section->sh_entsize};
    return DW_DLV_OK;
}

static Dwarf_Endianness get_byte_order(void *symfile)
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

static int load_section(void *symfile, Dwarf_Half index, Dwarf_Small **bytes, int *error)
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
    static const Dwarf_Obj_Access_Methods methods = {.get_section_info = get_section,
                                                     .get_byte_order = get_byte_order,
                                                     .get_length_size = get_length_size,
                                                     .get_pointer_size = get_pointer_size,
                                                     .get_section_count = get_section_count,
                                                     .load_section = load_section};
    static Dwarf_Obj_Access_Interface object;
    Dwarf_Debug dwarf;

    object = (Dwarf_Obj_Access_Interface){(void *)symfile, &methods};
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
    dwarf_object_finish(dwarf, NULL);
}
