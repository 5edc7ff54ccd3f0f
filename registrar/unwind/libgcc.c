#include "registrar/unwind/libgcc.h"

#include "registrar/support/libraries.h"
#include "registrar/unwind/llvm.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>

void linked_add(const void *, struct jsym_libgcc_object *, void *, void *)
    JSYM_IF_LINKED("__register_frame_info_bases");
void linked_add_many(void *, struct jsym_libgcc_object *, void *, void *)
    JSYM_IF_LINKED("__register_frame_info_table_bases");
void *linked_remove(const void *) JSYM_IF_LINKED("__deregister_frame_info_bases");
const void *linked_find(void *, void *) JSYM_IF_LINKED("_Unwind_Find_FDE");

static struct {
    void *_Atomic add, *_Atomic add_many, *_Atomic remove, *_Atomic find;
    atomic_int shortage;
} loaded;

/* glibc loads this library at the first backtrace() or pthread_cancel, which would be too late. */
void jsym_load_libgcc(void)
{
    if (loaded.add)
        return;
    errno = 0;
    void *library = jsym_open_library("libgcc_s.so.1", RTLD_NOW);
    if (!library) {
        /* glibc leaves malloc's errno in place, and gives the loader's with its message. */
        if (errno != ENOMEM)
            dlerror();
        loaded.shortage = errno == ENOMEM || errno == EMFILE || errno == ENFILE ? errno : 0;
        return;
    }
    loaded.add_many = dlsym(library, "__register_frame_info_table_bases");
    loaded.remove = dlsym(library, "__deregister_frame_info_bases");
    loaded.find = dlsym(library, "_Unwind_Find_FDE");
    loaded.add = dlsym(library, "__register_frame_info_bases");
}

int jsym_libgcc_shortage(void)
{
    return loaded.add ? 0 : loaded.shortage;
}

static bool has_every_call(const struct jsym_libgcc *libgcc)
{
    return libgcc->add && libgcc->add_many && libgcc->remove && libgcc->find;
}

unsigned jsym_find_libgccs(struct jsym_libgcc copies[JSYM_MAX_LIBGCCS])
{
    struct jsym_libgcc shared = {loaded.add, loaded.add_many, loaded.remove, loaded.find};
    struct jsym_libgcc linked = {linked_add, linked_add_many, linked_remove, linked_find};
    unsigned count = 0;

    if (has_every_call(&shared))
        copies[count++] = shared;
    /* Beside LLVM's libunwind, some of the linked names are its own. */
    if (has_every_call(&linked) && linked.add != shared.add && !jsym_has_llvm())
        copies[count++] = linked;
    return count;
}

bool jsym_libgcc_knows(const struct jsym_libgcc *libgcc, uintptr_t pc)
{
    void *bases[3];

    return libgcc->find((void *)pc, bases) != NULL;
}

static bool has_personality(const uint8_t *fde)
{
    enum { CIE_POINTER = 4, AUGMENTATION = 9 };
    int32_t distance;

    memcpy(&distance, fde + CIE_POINTER, sizeof distance);
    return strchr((const char *)fde + CIE_POINTER - distance + AUGMENTATION, 'P');
}

unsigned jsym_unwinders_to_omit(uintptr_t pc, unsigned to_ask)
{
    struct jsym_libgcc copies[JSYM_MAX_LIBGCCS];
    unsigned omitted = 0;
    void *bases[3];

    for (unsigned i = jsym_find_libgccs(copies); i--;) {
        const uint8_t *fde = to_ask & 1U << i ? copies[i].find((void *)pc, bases) : NULL;
        if (fde)
            omitted |= has_personality(fde) ? JSYM_ALL_UNWINDERS : 1U << i;
    }
    return omitted;
}
