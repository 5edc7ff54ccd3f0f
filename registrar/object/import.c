#include "registrar/object/import.h"

#include "registrar/object/entries.h"
#include "registrar/object/frame_rules.h"
#include "registrar/object/personality.h"
#include "registrar/object/relocate.h"
#include "registrar/object/supplement.h"

#include <jitsym/stackmap.h>
#include <pthread.h>
#include <stdlib.h>

struct import {
    struct jsym_elf elf;
    struct jsym_elf_functions functions;
    struct jsym_dwarf dwarf;
    struct jsym_personalities personalities;
    bool is_lines_only;
    bool has_more_than_records;
    uint8_t *supplement;
    size_t supplement_size;
};

static void take_frame(void *context, const struct jsym_frame_entry *entry)
{
    struct import *import = context;
    struct jsym_elf_function *f = jsym_function_from(&import->functions, entry->start);
    size_t number = (size_t)(f - import->functions.items);

    if (number == import->functions.count || !entry->size)
        return;
    if (f->link_address != entry->start) {
        import->has_more_than_records |=
            f->link_address < entry->start || f->link_address - entry->start < entry->size;
        return;
    }
    if (f->has_rules)
        return;
    f->has_rules = true;
    /* A symbol with no size takes in the padding after its code. */
    bool ends_early = entry->size < f->size;
    enum jsym_translation verdict = jsym_translate_frame(import->elf.arch, entry, f->builder,
                                                         ends_early ? entry->size : f->size);
    if (ends_early && verdict == JSYM_TRANSLATED)
        jitsym_outermost(f->builder, (uint32_t)entry->size);
    jsym_pass_personality(&import->personalities, entry, f->builder);
    bool covers_the_next =
        number + 1 < import->functions.count && f[1].link_address - entry->start < entry->size;
    import->has_more_than_records |= verdict == JSYM_INEXPRESSIBLE || ends_early || covers_the_next;
    import->dwarf.failed |= verdict == JSYM_DAMAGED;
}

static jitsym_status describe_functions(struct import *import)
{
    const struct jsym_elf_functions *functions = &import->functions;

    for (size_t i = 0; i < functions->count; i++)
        functions->items[i].builder = jitsym_begin(functions->items[i].name);

    jitsym_status status = jsym_dwarf_open(&import->dwarf, &import->elf);
    import->has_more_than_records = functions->lost_a_name || import->dwarf.has_unread_sections;
    if (status || !import->dwarf.debug)
        return status;
    if ((status = jsym_read_units(&import->dwarf, functions, import->is_lines_only,
                                  &import->has_more_than_records)))
        return status;
    jsym_dwarf_frames(&import->dwarf, take_frame, import);
    return import->dwarf.failed ? JITSYM_ERROR_BAD_DEBUG_DATA : JITSYM_OK;
}

static jitsym_status read_stack_map(const struct jsym_elf *elf, jitsym_stackmap **map)
{
    size_t index = jsym_elf_find_section(elf, ".llvm_stackmaps");
    uint8_t *bytes;

    if (!index)
        return JITSYM_ERROR_NO_STACK_MAP;
    jitsym_status status = jsym_relocated_copy(elf, index, JSYM_LOAD_ADDRESSES, &bytes);
    if (!status)
        status = jitsym_stackmap_parse(bytes, elf->sections[index].sh_size, map);
    free(bytes);
    return status;
}

static void free_stack_map(void *map)
{
    jitsym_stackmap_free(map);
}

static bool has_code(const struct jsym_elf *elf)
{
    for (size_t i = 1; i < elf->section_count; i++)
        if (elf->sections[i].sh_flags & SHF_EXECINSTR && elf->sections[i].sh_size)
            return true;
    return false;
}

static jitsym_status make_supplement(struct import *import)
{
    if (import->is_lines_only && import->functions.lost_a_name)
        return jsym_write_supplement(&import->elf, &import->functions, &import->supplement,
                                     &import->supplement_size);
    if (!import->is_lines_only && import->has_more_than_records && !has_code(&import->elf))
        return jsym_copy_data_object(&import->elf, &import->supplement, &import->supplement_size);
    return JITSYM_OK;
}

static int compare_members(const void *left, const void *right)
{
    uintptr_t a = (uintptr_t)((const jitsym_group_member *)left)->code;
    uintptr_t b = (uintptr_t)((const jitsym_group_member *)right)->code;

    return (a > b) - (a < b);
}

/* An .eh_frame that was not loaded is at 0, from where its 32-bit offsets do not reach the code.
 * Debuggers read it from the file, so an address near the code serves if it claims no memory. It
 * must be above the code: LLDB 14 does not relocate it, and takes each FDE to be for where it is.
 */
static void place_unloaded_frames(struct import *import)
{
    size_t index = jsym_elf_find_section(&import->elf, ".eh_frame");
    Elf64_Shdr *section = &import->elf.sections[index];

    if (!index || section->sh_addr || !import->elf.is_relocatable)
        return;
    for (size_t i = 0; i < import->functions.count; i++) {
        const struct jsym_elf_function *f = &import->functions.items[i];
        section->sh_flags &= ~(uint64_t)SHF_ALLOC;
        if (section->sh_addr < f->load_address + f->size)
            section->sh_addr = f->load_address + f->size;
    }
}

static jitsym_status commit(struct import *import, jitsym_stackmap *map, jitsym_group_id *id)
{
    bool show = import->has_more_than_records && !import->is_lines_only && !import->supplement;
    size_t count = import->functions.count;
    jitsym_group_member *members = malloc((count + 1) * sizeof *members);

    if (!members)
        return JITSYM_ERROR_NO_MEMORY;
    for (size_t i = 0; i < count; i++) {
        struct jsym_elf_function *f = &import->functions.items[i];
        members[i] = (jitsym_group_member){f->builder, (const void *)f->load_address, f->size};
        f->builder = NULL;
    }
    qsort(members, count, sizeof *members, compare_members);
    jitsym_group group = {.struct_size = sizeof group,
                          .members = members,
                          .member_count = count,
                          .object = import->elf.bytes,
                          .object_size = import->elf.size,
                          .flags = show ? JITSYM_SHOW_OBJECT : 0,
                          .ended = map ? free_stack_map : NULL,
                          .context = map};
    jitsym_status status =
        jitsym_commit_group_with(&group, import->supplement, import->supplement_size, id);
    free(members);
    return status == JITSYM_ERROR_MEMBERS_OVERLAP ? JITSYM_ERROR_BAD_OBJECT : status;
}

static jitsym_status import_open_object(struct import *import, jitsym_group_id *id)
{
    jitsym_stackmap *map = NULL;
    jitsym_status status;

    if ((status = jsym_elf_functions(&import->elf, &import->functions)) ||
        (status = describe_functions(import)))
        return status;
    /* The map is kept for GDB's sake, for as long as the functions are. */
    status = read_stack_map(&import->elf, &map);
    if (status && status != JITSYM_ERROR_NO_STACK_MAP)
        return status;
    status = make_supplement(import);
    place_unloaded_frames(import);
    if (!status)
        status = commit(import, map, id);
    if (status)
        jitsym_stackmap_free(map);
    return status;
}

jitsym_status jsym_import_object(const struct jsym_arch *arch, const void *image, size_t size,
                                 const jitsym_object_options *options, jitsym_group_id *id)
{
    struct import import = {.personalities.elf = &import.elf};
    int cancel_state;

    if (id)
        *id = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    jitsym_status status = jsym_elf_open(&import.elf, arch, image, size, options);
    if (!status) {
        import.is_lines_only = options && options->flags & JITSYM_OBJECT_LINES_ONLY;
        status = import_open_object(&import, id);
    }

    for (size_t i = 0; i < import.functions.count; i++)
        jitsym_discard(import.functions.items[i].builder);
    free(import.functions.items);
    free(import.supplement);
    jsym_dwarf_close(&import.dwarf);
    jsym_elf_close(&import.elf);
    pthread_setcancelstate(cancel_state, NULL);
    return status;
}

jitsym_status jitsym_add_object_with(const void *image, size_t size,
                                     const jitsym_object_options *options, jitsym_group_id *id)
{
    return jsym_import_object(jsym_host_arch, image, size, options, id);
}

jitsym_status jitsym_add_object(const void *image, size_t size)
{
    return jitsym_add_object_with(image, size, NULL, NULL);
}

jitsym_status jitsym_remove_object(jitsym_group_id id)
{
    return jitsym_remove_group(id);
}

jitsym_status jitsym_stackmap_from_object(const void *image, size_t size,
                                          const jitsym_object_options *options,
                                          jitsym_stackmap **map)
{
    struct jsym_elf elf;

    if (!map)
        return JITSYM_ERROR_INVALID_ARGUMENT;
    *map = NULL;
    jitsym_status status = jsym_elf_open(&elf, jsym_host_arch, image, size, options);
    if (!status)
        status = read_stack_map(&elf, map);
    jsym_elf_close(&elf);
    return status;
}
