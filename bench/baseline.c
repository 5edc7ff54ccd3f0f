#include "bench/baseline.h"

#include "registrar/announce/symfile.h"

/* The library's own writer makes the files, so the two differ only in how many there are. */
static jitsym_status register_own_file(void *context, const jitsym_function *function)
{
    struct jsym_symfile *symfile =
        jsym_symfile_create(&jsym_dwarf_format, function, 1, (struct jsym_room){0});

    (void)context;
    if (!symfile)
        return JITSYM_ERROR_NO_MEMORY;
    struct jsym_entry *entry = &symfile->entries[0][0];
    entry->symfile = symfile->image.bytes;
    entry->size = symfile->image.size;
    jsym_descriptor_link(entry, NULL, true);
    return JITSYM_OK;
}

jitsym_status baseline_start(void)
{
    jitsym_listener listener = {.struct_size = sizeof listener, .reserve = register_own_file};
    jitsym_status status = jitsym_configure("off");
    return status ? status : jitsym_add_listener(&listener, 0, NULL);
}
