/* libdwarf, loaded at run time, over an object in memory. What differs between its versions is in
 * libdwarf_glue.c. */
#ifndef JSYM_LIBDWARF_GLUE_H
#define JSYM_LIBDWARF_GLUE_H

#include "registrar/object/elf_file.h"

#include <dwarf.h>
#include <libdwarf.h>

/* clang-format off */
#define JSYM_LIBDWARF_CALLS(X) \
    X(CU_dieoffset_given_die) X(attr) X(child) X(dealloc) X(dealloc_attribute) X(dealloc_die) \
    X(debug_addr_index_to_addr) X(dieoffset) X(formsdata) X(formstring) X(formudata) X(get_cie_info_b) \
    X(get_cie_augmentation_data) X(get_fde_augmentation_data) \
    X(get_cie_of_fde) X(get_fde_instr_bytes) X(get_fde_list) X(get_fde_list_eh) X(get_fde_range) \
    X(global_formref) X(highpc_b) X(lowpc) X(next_cu_header_d) X(object_finish) X(object_init_b) \
    X(offdie_b) X(siblingof_b) X(srcfiles) X(tag) X(whatform)
/* clang-format on */

/* dw.child is dwarf_child, and so on. Pass NULL for the error: it goes to `failed` below. */
#define JSYM_DECLARE_CALL(name) \
    __typeof__(dwarf_##name) *_Atomic name; // NOLINT(*-macro-parentheses)
extern struct jsym_libdwarf {
    JSYM_LIBDWARF_CALLS(JSYM_DECLARE_CALL)
} jsym_libdwarf;
#define dw jsym_libdwarf

struct jsym_dwarf {
    Dwarf_Debug debug; /* NULL if the object has nothing for libdwarf */
    bool failed;
    bool has_units;
    bool has_unread_sections;                      /* compressed ones, or type units */
    struct jsym_cursor lines, ranges, range_lists; /* relocated sections that we read ourselves */
    size_t ranges_read;
    struct jsym_dwarf_source *source;
};

/* Needs jsym_dwarf_close whatever the status. */
jitsym_status jsym_dwarf_open(struct jsym_dwarf *dwarf, const struct jsym_elf *elf);
void jsym_dwarf_close(struct jsym_dwarf *dwarf);

/* dw.srcfiles, which two threads must not call at once. */
bool jsym_dwarf_files(Dwarf_Die unit, char ***files, Dwarf_Signed *count);

/* Of a CIE or an FDE in .eh_frame. */
struct jsym_augmentation_data {
    struct jsym_cursor bytes;
    uint64_t link_address;
};

/* An FDE with what it needs of its CIE. */
struct jsym_frame_entry {
    uint64_t start, size;
    struct jsym_cursor initial_instructions, instructions;
    uint64_t code_factor;
    int64_t data_factor;
    unsigned return_column;
    bool is_signal_frame;
    const char *augmentation; /* NULL unless it names a personality routine */
    struct jsym_augmentation_data cie_data, fde_data;
};

typedef void jsym_frame_visitor(void *context, const struct jsym_frame_entry *entry);

/* Visits those of .eh_frame, and then those of .debug_frame. */
void jsym_dwarf_frames(struct jsym_dwarf *dwarf, jsym_frame_visitor *visit, void *context);

#endif
