/* Names the native places of stacks, with one pass over each object's symbol table. */
#include "registrar/backtrace/symbols.h"
#include "registrar/sampling/stacks.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

enum { LONGEST_NATIVE_NAME = 4096 };

/* It is there if the program has C++ in it. */
__attribute__((weak)) char *__cxa_demangle(const char *name, char *into, size_t *size, int *status);

struct wanted_name {
    uint32_t object, place;
    uint64_t address; /* in the file */
    Elf64_Sym symbol;
};

/* The places of one object, by address. */
struct naming {
    struct jsym_symbol_file file;
    struct wanted_name *wanted;
    size_t count;
    char name[LONGEST_NATIVE_NAME];
};

static int compare_wanted(const void *left, const void *right)
{
    const struct wanted_name *a = left, *b = right;

    if (a->object != b->object)
        return a->object < b->object ? -1 : 1;
    return (a->address > b->address) - (a->address < b->address);
}

static void offer_symbol(void *data, const Elf64_Sym *symbol)
{
    struct naming *n = data;
    size_t i = 0;

    for (size_t left = n->count; left > 1; left -= left / 2)
        i += n->wanted[i + left / 2].address < symbol->st_value ? left / 2 : 0;
    for (; i < n->count && n->wanted[i].address < symbol->st_value + symbol->st_size; i++)
        jsym_consider_symbol(&n->file, symbol, n->wanted[i].address, &n->wanted[i].symbol);
}

static uint32_t add_demangled_routine(struct jsym_profile *profile, const char *name)
{
    bool is_mangled = __cxa_demangle && strncmp(name, "_Z", 2) == 0;
    char *plain = is_mangled ? __cxa_demangle(name, NULL, NULL, NULL) : NULL;
    uint32_t index = jsym_profile_add_routine(profile, plain ? plain : name);

    free(plain);
    return index;
}

static void name_object_places(struct jsym_profile *profile, struct naming *n)
{
    struct jsym_profiled_object object =
        ((const struct jsym_profiled_object *)profile->objects.bytes)[n->wanted->object - 1];
    bool has_file =
        jsym_open_symbols(&n->file, jsym_profile_string(profile, object.path), object.fingerprint);
    uint32_t whole_object = JSYM_NO_ROUTINE, latest = JSYM_NO_ROUTINE;

    if (has_file)
        jsym_for_each_symbol(&n->file, offer_symbol, n);
    for (size_t i = 0; i < n->count; i++) {
        const struct wanted_name *wanted = &n->wanted[i];
        struct jsym_place *place = jsym_profile_place(profile, wanted->place);
        const char *path = jsym_profile_string(profile, object.path);
        Dl_info info;

        if (wanted->symbol.st_size) {
            if (!i || wanted->symbol.st_name != wanted[-1].symbol.st_name) {
                jsym_read_symbol_name(&n->file, &wanted->symbol, n->name, sizeof n->name);
                latest = add_demangled_routine(profile, n->name);
            }
            place->routine = latest;
        } else if (!has_file && dladdr((const void *)place->address, &info) && info.dli_sname &&
                   strcmp(info.dli_fname, path) == 0) { /* the vDSO, or a deleted library */
            place->routine = add_demangled_routine(profile, info.dli_sname);
        } else {
            if (whole_object == JSYM_NO_ROUTINE)
                whole_object = jsym_profile_add_object_routine(profile, path);
            place->routine = whole_object;
        }
    }
    if (has_file)
        close(n->file.fd);
}

void jsym_profile_name_stacks(struct jsym_profile *profile)
{
    struct jsym_buffer list = {0};
    struct naming n = {0};

    for (uint32_t i = 0; i < jsym_place_count(profile) && !jsym_profile_has_failed(profile); i++) {
        const struct jsym_place *place = jsym_profile_place(profile, i);
        const struct jsym_profiled_object *objects = (const void *)profile->objects.bytes;
        if (!place->object)
            continue;
        struct wanted_name wanted = {place->object, i,
                                     .address = place->address - objects[place->object - 1].bias};
        jsym_buffer_put(&list, &wanted, sizeof wanted);
    }
    profile->routines.failed |= list.failed;

    size_t left = list.failed ? 0 : JSYM_ITEM_COUNT(list, struct wanted_name);
    if (left)
        qsort(list.bytes, left, sizeof *n.wanted, compare_wanted);
    for (n.wanted = (struct wanted_name *)list.bytes; left; n.wanted += n.count, left -= n.count) {
        for (n.count = 1; n.count < left && n.wanted[n.count].object == n.wanted->object;)
            n.count++;
        name_object_places(profile, &n);
    }
    jsym_buffer_free(&list);
}
