#include "registrar/backtrace/objects.h"

#include "registrar/support/hash.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <sys/auxv.h>

/* getauxval sets errno for what is missing, as the vDSO is under valgrind and some emulators. */
static uintptr_t auxiliary_value(unsigned long type)
{
    int saved_errno = errno;
    uintptr_t value = getauxval(type);

    errno = saved_errno;
    return value;
}

/* The loader has no name for the program, and knows only its segments. */
static void describe_program(struct jsym_loaded_object *object)
{
    static _Atomic uintptr_t path, segments; /* getauxval searches a list */

    if (!segments) {
        path = auxiliary_value(AT_EXECFN);
        segments = auxiliary_value(AT_PHDR);
    }
    object->path = path ? (const char *)path : "";
    object->header = segments & -(uintptr_t)JSYM_PAGE_SIZE;
}

#ifdef DLFO_EH_SEGMENT_TYPE

bool jsym_find_loaded_object(uintptr_t address, struct jsym_pages *pages,
                             struct jsym_loaded_object *object)
{
    struct dl_find_object found;

    (void)pages;
    if (_dl_find_object((void *)address, &found) != 0)
        return false;
    *object = (struct jsym_loaded_object){.path = found.dlfo_link_map->l_name,
                                          .bias = found.dlfo_link_map->l_addr,
                                          .header = (uintptr_t)found.dlfo_map_start,
                                          .eh_frame_hdr = found.dlfo_eh_frame};
    if (!*object->path)
        describe_program(object);
    return true;
}

#else /* musl, and glibc before 2.35: dl_iterate_phdr locks, so read the list for debuggers. */

static bool search_segments(uintptr_t address, struct jsym_pages *pages,
                            struct jsym_loaded_object *object, const Elf64_Dyn **dynamic)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)object->header;
    bool holds_address = false;

    if (!jsym_is_readable(pages, object->header) || memcmp(header, ELFMAG, SELFMAG) != 0 ||
        header->e_phoff + header->e_phnum * sizeof(Elf64_Phdr) > JSYM_PAGE_SIZE)
        return false;
    const Elf64_Phdr *segments = (const Elf64_Phdr *)(object->header + header->e_phoff);
    object->eh_frame_hdr = NULL;
    for (unsigned i = 0; i < header->e_phnum; i++)
        if (segments[i].p_type == PT_LOAD && !segments[i].p_offset)
            object->bias = object->header - segments[i].p_vaddr;
    for (unsigned i = 0; i < header->e_phnum; i++) {
        uintptr_t start = object->bias + segments[i].p_vaddr;
        if (segments[i].p_type == PT_LOAD)
            holds_address |= address - start < segments[i].p_memsz;
        else if (segments[i].p_type == PT_GNU_EH_FRAME)
            object->eh_frame_hdr = (const uint8_t *)start;
        else if (segments[i].p_type == PT_DYNAMIC)
            *dynamic = (const Elf64_Dyn *)start;
    }
    return holds_address;
}

bool jsym_find_loaded_object(uintptr_t address, struct jsym_pages *pages,
                             struct jsym_loaded_object *object)
{
    enum { MOST_OBJECTS = 65536 };
    const Elf64_Dyn *dynamic = NULL;
    const struct link_map *link = NULL;

    *object = (struct jsym_loaded_object){0};
    describe_program(object);
    if (search_segments(address, pages, object, &dynamic))
        return true;
    for (; dynamic && dynamic->d_tag != DT_NULL; dynamic++)
        if (dynamic->d_tag == DT_DEBUG && dynamic->d_un.d_ptr)
            link = ((const struct r_debug *)dynamic->d_un.d_ptr)->r_map;

    /* A library begins at its bias, so the nearest one below is the only candidate. */
    *object =
        (struct jsym_loaded_object){.path = "[vdso]", .header = auxiliary_value(AT_SYSINFO_EHDR)};
    if (object->header > address)
        object->header = 0;
    for (unsigned count = 0; link && count < MOST_OBJECTS; count++, link = link->l_next) {
        if (!jsym_is_readable(pages, (uintptr_t)link) ||
            !jsym_is_readable(pages, (uintptr_t)&link->l_next))
            return false;
        if (object->header < link->l_addr && link->l_addr <= address)
            *object = (struct jsym_loaded_object){.path = link->l_name, .header = link->l_addr};
    }
    return search_segments(address, pages, object, &dynamic);
}

#endif

uint32_t jsym_object_fingerprint(const struct jsym_loaded_object *object, struct jsym_pages *pages)
{
    return jsym_is_readable(pages, object->header)
               ? jsym_hash_bytes((const void *)object->header, JSYM_FINGERPRINT_BYTES)
               : 0;
}
