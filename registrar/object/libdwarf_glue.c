#include "registrar/object/libdwarf_glue.h"

#include "registrar/object/expand.h"
#include "registrar/object/relocate.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

/* Releases up to 20210528 have dates for versions; later ones changed names and types. */
#ifdef DW_LIBDWARF_VERSION_MAJOR
typedef Dwarf_Obj_Access_Interface_a access_interface;
typedef Dwarf_Obj_Access_Methods_a access_methods;
typedef Dwarf_Obj_Access_Section_a access_section;
typedef Dwarf_Unsigned section_number;
typedef Dwarf_Small byte_order;
typedef Dwarf_Small *byte_pointer;
#define METHOD(name) .om_##name
#define FIELD(name) .as_##name
#define LITTLE DW_END_little
#define FINISH(debug) dw.object_finish(debug)
#define FREE_FRAMES dwarf_dealloc_fde_cie_list
#else
typedef Dwarf_Obj_Access_Interface access_interface;
typedef Dwarf_Obj_Access_Methods access_methods;
typedef Dwarf_Obj_Access_Section access_section;
typedef Dwarf_Half section_number;
typedef Dwarf_Endianness byte_order;
typedef Dwarf_Ptr byte_pointer;
#define METHOD(name) .name
#define FIELD(name) .name
#define LITTLE DW_OBJECT_LSB
#define FINISH(debug) dw.object_finish(debug, NULL)
#define FREE_FRAMES dwarf_fde_cie_list_dealloc
#endif

/* Loading -------------------------------------------------------------------------------------- */

struct jsym_libdwarf jsym_libdwarf;
static __typeof__(FREE_FRAMES) *_Atomic free_frames;

#define QUOTED(name) #name
#define NAME_OF(macro) QUOTED(macro)

/* elfutils' libdw has some thirty of the same names. Linking with libdwarf would mix the two up,
 * for us or for the program. So ours stays local, and where libdw is about it binds to itself
 * first. It does not always, since that would also pass over a replaced malloc. */
static void *open_libdwarf(void)
{
    int binding = dlsym(RTLD_DEFAULT, "dwarf_begin_elf") ? RTLD_DEEPBIND : 0;
    return dlopen(JSYM_LIBDWARF_NAME, RTLD_NOW | RTLD_LOCAL | binding);
}

/* Threads may do this at once, and store the same. None can wait for another, since dlsym takes the
 * loader's lock, which one that imports from a constructor holds. */
static bool find_calls(void *library)
{
    void *call = dlsym(library, NAME_OF(FREE_FRAMES));
    bool has_all = call != NULL;

    free_frames = (__typeof__(FREE_FRAMES) *)call;
#define LOAD_CALL(name)                                         \
    has_all &= (call = dlsym(library, "dwarf_" #name)) != NULL; \
    dw.name = (__typeof__(dwarf_##name) *)call;
    JSYM_LIBDWARF_CALLS(LOAD_CALL)
    return has_all;
}

/* dlopen may have failed only for lack of memory or descriptors, so each call tries again. */
static bool load_libdwarf(void)
{
    static _Atomic bool is_loaded;
    void *library = is_loaded ? NULL : open_libdwarf();

    if (library && find_calls(library))
        is_loaded = true;
    return is_loaded;
}

/* Threads -------------------------------------------------------------------------------------- */

/* libdwarf 20210528 builds the paths of all objects in the same static buffers. */
static pthread_mutex_t paths_mutex = PTHREAD_MUTEX_INITIALIZER;

static void reset_paths_mutex(void)
{
    pthread_mutex_init(&paths_mutex, NULL);
}

__attribute__((constructor)) static void reset_paths_mutex_after_forks(void)
{
    pthread_atfork(NULL, NULL, reset_paths_mutex);
}

bool jsym_dwarf_files(Dwarf_Die unit, char ***files, Dwarf_Signed *count)
{
    pthread_mutex_lock(&paths_mutex);
    int result = dw.srcfiles(unit, files, count, NULL);
    pthread_mutex_unlock(&paths_mutex);
    return result == DW_DLV_OK;
}

/* The object, as libdwarf sees it -------------------------------------------------------------- */

/* libdwarf is not shown the last two: see ranges.c. */
static const char *const wanted_sections[] = {
    ".eh_frame",     ".debug_frame",  ".debug_info",     ".debug_line",
    ".debug_abbrev", ".debug_str",    ".debug_line_str", ".debug_str_offsets",
    ".debug_addr",   ".debug_ranges", ".debug_rnglists"};
enum {
    WANTED_COUNT = sizeof wanted_sections / sizeof *wanted_sections,
    FIRST_UNIT_SECTION = 2, /* .debug_info */
    LINES = 3,
    RANGES = WANTED_COUNT - 2,
    RANGE_LISTS
};

struct jsym_dwarf_source {
    access_interface interface;
    size_t total_size;
    size_t count;
    access_section sections[1 + WANTED_COUNT];
    uint8_t *bytes[1 + WANTED_COUNT];
    uint8_t *copies[WANTED_COUNT]; /* the same and more, in the order of `wanted_sections` */
};

static int get_section_info(void *source, section_number number, access_section *out, int *error)
{
    (void)error;
    *out = ((struct jsym_dwarf_source *)source)->sections[number];
    return DW_DLV_OK;
}

static int load_section(void *source, section_number number, Dwarf_Small **bytes, int *error)
{
    (void)error;
    *bytes = ((struct jsym_dwarf_source *)source)->bytes[number];
    return DW_DLV_OK;
}

static Dwarf_Unsigned get_section_count(void *source)
{
    return ((struct jsym_dwarf_source *)source)->count;
}

static byte_order get_byte_order(void *source)
{
    (void)source;
    return LITTLE;
}

static Dwarf_Small get_length_size(void *source)
{
    (void)source;
    return sizeof(uint32_t);
}

static Dwarf_Small get_pointer_size(void *source)
{
    (void)source;
    return sizeof(uint64_t);
}

#ifdef DW_LIBDWARF_VERSION_MAJOR
static Dwarf_Unsigned get_filesize(void *source)
{
    return ((struct jsym_dwarf_source *)source)->total_size;
}
#endif

static const access_methods methods = {
#ifdef DW_LIBDWARF_VERSION_MAJOR
    METHOD(get_filesize) = get_filesize,
#endif
    METHOD(get_section_info) = get_section_info,   METHOD(load_section) = load_section,
    METHOD(get_section_count) = get_section_count, METHOD(get_byte_order) = get_byte_order,
    METHOD(get_length_size) = get_length_size,     METHOD(get_pointer_size) = get_pointer_size};

static void on_error(Dwarf_Error error, Dwarf_Ptr dwarf)
{
    (void)error; /* freed with the rest */
    ((struct jsym_dwarf *)dwarf)->failed = true;
}

/* Finds the sections that we read. Those in a COMDAT group hold type units, which we do not. */
static void choose_sections(struct jsym_dwarf *dwarf, const struct jsym_elf *elf, size_t *indexes)
{
    bool is_compressed = false;

    for (size_t i = 1; i < elf->section_count; i++) {
        const Elf64_Shdr *section = &elf->sections[i];
        const char *name = jsym_elf_section_name(elf, section);
        if (section->sh_type == SHT_NOBITS || section->sh_type == SHT_NULL || !section->sh_size)
            continue;
        is_compressed |= jsym_is_compressed(elf, section);
        dwarf->has_unread_sections |= is_compressed || strcmp(name, ".debug_types") == 0;
        for (size_t wanted = 0; wanted < WANTED_COUNT; wanted++) {
            if (strcmp(name, wanted_sections[wanted]) != 0)
                continue;
            if (indexes[wanted] || section->sh_flags & SHF_GROUP)
                dwarf->has_unread_sections = true;
            else
                indexes[wanted] = i;
        }
    }
    for (size_t wanted = 1; is_compressed && wanted < WANTED_COUNT; wanted++)
        indexes[wanted] = 0;
    dwarf->has_units = indexes[FIRST_UNIT_SECTION];
}

static jitsym_status take_section(struct jsym_dwarf *dwarf, const struct jsym_elf *elf,
                                  size_t wanted, size_t index)
{
    struct jsym_dwarf_source *source = dwarf->source;
    struct jsym_cursor *const views[WANTED_COUNT] = {
        [LINES] = &dwarf->lines, [RANGES] = &dwarf->ranges, [RANGE_LISTS] = &dwarf->range_lists};
    uint64_t size = elf->sections[index].sh_size;
    jitsym_status status =
        jsym_relocated_copy(elf, index, JSYM_LINK_ADDRESSES, &source->copies[wanted]);

    if (!status && views[wanted])
        *views[wanted] = jsym_cursor_over(source->copies[wanted], size);
    if (wanted < RANGES) {
        source->bytes[source->count] = source->copies[wanted];
        source->sections[source->count++] =
            (access_section){FIELD(name) = wanted_sections[wanted], FIELD(type) = SHT_PROGBITS,
                             FIELD(addr) = elf->link_addresses[index], FIELD(size) = size};
    }
    return status;
}

jitsym_status jsym_dwarf_open(struct jsym_dwarf *dwarf, const struct jsym_elf *elf)
{
    struct jsym_dwarf_source *source = malloc(sizeof *source);
    size_t indexes[WANTED_COUNT] = {0};
    jitsym_status status = JITSYM_OK;

    *dwarf = (struct jsym_dwarf){.source = source};
    if (!source)
        return JITSYM_ERROR_NO_MEMORY;
    *source = (struct jsym_dwarf_source){.interface = {source, &methods},
                                         .total_size = elf->size,
                                         .count = 1,
                                         .sections = {{FIELD(name) = ""}}};
    choose_sections(dwarf, elf, indexes);
    for (size_t i = 0; i < WANTED_COUNT && !status; i++)
        if (indexes[i] && (i < FIRST_UNIT_SECTION || dwarf->has_units))
            status = take_section(dwarf, elf, i, indexes[i]);
    if (status || source->count == 1)
        return status;

    if (!load_libdwarf())
        return JITSYM_ERROR_NO_LIBDWARF;
    int result = dw.object_init_b(&source->interface, on_error, dwarf, DW_GROUPNUMBER_ANY,
                                  &dwarf->debug, NULL);
    if (result != DW_DLV_OK)
        dwarf->debug = NULL;
    return result == DW_DLV_ERROR ? JITSYM_ERROR_BAD_DEBUG_DATA : JITSYM_OK;
}

void jsym_dwarf_close(struct jsym_dwarf *dwarf)
{
    if (dwarf->debug)
        FINISH(dwarf->debug);
    for (size_t i = 0; dwarf->source && i < WANTED_COUNT; i++)
        free(dwarf->source->copies[i]);
    free(dwarf->source);
}

/* Frames --------------------------------------------------------------------------------------- */

/* libdwarf 20210528 takes the lengths in damaged entries on trust. */
static bool take_span(const struct jsym_dwarf_source *source, const void *start, uint64_t size,
                      struct jsym_cursor *span, uint64_t *link_address)
{
    for (size_t i = 1; i < source->count; i++) {
        uint64_t offset = (uintptr_t)start - (uintptr_t)source->bytes[i];
        uint64_t limit = source->sections[i] FIELD(size);
        if (offset <= limit && size <= limit - offset) {
            *span = jsym_cursor_over(start, size);
            if (link_address)
                *link_address = source->sections[i] FIELD(addr) + offset;
            return true;
        }
    }
    return false;
}

/* What cannot be found stays empty. */
static void read_augmentation(const struct jsym_dwarf_source *source, Dwarf_Cie cie, Dwarf_Fde fde,
                              struct jsym_frame_entry *entry)
{
    Dwarf_Small *bytes;
    Dwarf_Unsigned size;

    if (!dw.get_cie_augmentation_data(cie, &bytes, &size, NULL))
        take_span(source, bytes, size, &entry->cie_data.bytes, &entry->cie_data.link_address);
    if (!dw.get_fde_augmentation_data(fde, &bytes, &size, NULL))
        take_span(source, bytes, size, &entry->fde_data.bytes, &entry->fde_data.link_address);
}

static bool read_frame_entry(const struct jsym_dwarf_source *source, Dwarf_Fde fde,
                             struct jsym_frame_entry *entry)
{
    Dwarf_Addr start;
    Dwarf_Unsigned size, length, initial_length, code_factor, unused;
    Dwarf_Signed data_factor;
    Dwarf_Half return_column, offset_size;
    Dwarf_Small version;
    Dwarf_Cie cie;
    byte_pointer instructions, initial;
    char *augmentation;

    if (dw.get_fde_range(fde, &start, &size, NULL, NULL, NULL, NULL, NULL, NULL) ||
        dw.get_fde_instr_bytes(fde, &instructions, &length, NULL) ||
        dw.get_cie_of_fde(fde, &cie, NULL) ||
        dw.get_cie_info_b(cie, &unused, &version, &augmentation, &code_factor, &data_factor,
                          &return_column, &initial, &initial_length, &offset_size, NULL))
        return false;
    *entry =
        (struct jsym_frame_entry){.start = start,
                                  .size = size,
                                  .code_factor = code_factor,
                                  .data_factor = data_factor,
                                  .return_column = return_column,
                                  .is_signal_frame = augmentation && strchr(augmentation, 'S')};
    if (augmentation && strchr(augmentation, 'P')) {
        entry->augmentation = augmentation;
        read_augmentation(source, cie, fde, entry);
    }
    return take_span(source, initial, initial_length, &entry->initial_instructions, NULL) &&
           take_span(source, instructions, length, &entry->instructions, NULL);
}

void jsym_dwarf_frames(struct jsym_dwarf *dwarf, jsym_frame_visitor *visit, void *context)
{
    for (int table = 0; table < 2 && !dwarf->failed; table++) {
        Dwarf_Cie *cies;
        Dwarf_Fde *fdes;
        Dwarf_Signed cie_count, fde_count;
        struct jsym_frame_entry entry;

        if ((table ? dw.get_fde_list : dw.get_fde_list_eh)(dwarf->debug, &cies, &cie_count, &fdes,
                                                           &fde_count, NULL))
            continue;
        for (Dwarf_Signed i = 0; i < fde_count && !dwarf->failed; i++) {
            if (read_frame_entry(dwarf->source, fdes[i], &entry))
                visit(context, &entry);
            else
                dwarf->failed = true;
        }
        free_frames(dwarf->debug, cies, cie_count, fdes, fde_count);
    }
}
