/* libdwarf by today's names. Releases up to 20210528, as in Debian 12, have others. */
#ifndef UNIT_LIBDWARF_VERSIONS_H
#define UNIT_LIBDWARF_VERSIONS_H

#include <libdwarf/dwarf.h>
#include <libdwarf/libdwarf.h>

#ifdef DW_LIBDWARF_VERSION_MAJOR
#define RULE_OFFSET(rule) ((Dwarf_Signed)(rule)->dw_offset)
#define RULE_BLOCK(rule) ((rule)->dw_block)
#else
#define RULE_OFFSET(rule) ((Dwarf_Signed)(rule)->dw_offset_or_block_len)
#define RULE_BLOCK(rule) \
    ((Dwarf_Block){.bl_len = (rule)->dw_offset_or_block_len, .bl_data = (rule)->dw_block_ptr})

#define dwarf_init_b(file, ...) dwarf_init_b(file, DW_DLC_READ, __VA_ARGS__)
#define dwarf_finish(debug) dwarf_finish(debug, NULL)
#define dwarf_object_finish(debug) dwarf_object_finish(debug, NULL)
#define dwarf_dealloc_fde_cie_list dwarf_fde_cie_list_dealloc
#define dwarf_dealloc_ranges dwarf_ranges_dealloc

typedef Dwarf_Obj_Access_Interface Dwarf_Obj_Access_Interface_a;
typedef Dwarf_Obj_Access_Methods Dwarf_Obj_Access_Methods_a;
typedef Dwarf_Obj_Access_Section Dwarf_Obj_Access_Section_a;
#endif

#endif
