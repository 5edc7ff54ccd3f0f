/* A libFuzzer target for the parsers in registrar/object/. libdwarf is left out: it is not ours.
 * Each input is tried as an object, as a stack map and as call frame instructions. */
#include "registrar/object/frame_rules.h"
#include "registrar/object/relocate.h"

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

static void try_as_object(const uint8_t *bytes, size_t size)
{
    static const char *const names[] = {".debug_info", ".debug_line", ".eh_frame",
                                        ".llvm_stackmaps"};
    struct jsym_elf_functions functions = {0};
    struct jsym_elf elf;

    if (!jsym_elf_open(&elf, jsym_host_arch, bytes, size, NULL)) {
        jsym_elf_functions(&elf, &functions);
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
    try_as_stack_map(bytes, size);
    jsym_translate_frame(jsym_host_arch, &entry, (jitsym_builder *)&entry, entry.size);
    return 0;
}
