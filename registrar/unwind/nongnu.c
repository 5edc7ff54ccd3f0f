/* This unwinder (1.6 to 1.8 at least) searches a list of ranges, and takes no lock to do so. Its
 * own call to remove one would cut a search short. So our ranges follow a head that stays for good,
 * we link them ourselves, and none is ever freed. They come last, which leaves a JIT's own in
 * force. */
#include "registrar/unwind/nongnu.h"

#include "registrar/core/peers.h"
#include "registrar/support/libraries.h"
#include "registrar/support/memory.h"

#include <link.h>
#include <stdatomic.h>
#include <string.h>

#if defined __x86_64__
#define NONGNU_TARGET "x86_64"
#elif defined __aarch64__
#define NONGNU_TARGET "aarch64"
#else
#define NONGNU_TARGET "riscv"
#endif

enum {
    FORMAT_DYNAMIC = 0,
    FORMAT_IP_OFFSET = 4,
    /* A search reads a range's two ends in turn, and must not get one from each of two uses. So a
     * range is reused only after this many others have gone. */
    QUARANTINE = 16384
};

/* unw_dyn_info_t. */
struct jsym_dyn_info {
    struct jsym_dyn_info *_Atomic next;
    struct jsym_dyn_info *previous; /* off the list: the next in the quarantine */
    _Atomic uintptr_t start, end;
    uintptr_t global_pointer;
    int32_t format, padding;
    /* A load offset in 1.6 to 1.8 only; then a name, a base, a table's length and the table. */
    uintptr_t words[5];
};

struct dyn_info_list {
    uint32_t version, generation;
    struct jsym_dyn_info *first;
};

static struct {
    struct dyn_info_list *(*_Atomic list)(void);
    void (*_Atomic add)(struct jsym_dyn_info *info);
    int (*_Atomic look_up)(void *space, uintptr_t pc, void *result, void *argument);
    void (*_Atomic flush)(void *space, uintptr_t start, uintptr_t end);
    void **_Atomic space;
    void **_Atomic generic_space; /* for programs without UNW_LOCAL_ONLY */
} nongnu;

static struct {
    struct jsym_dyn_info *head, *spare;
    unsigned base_word;
    struct jsym_dyn_info *oldest, *newest;
    size_t quarantined;
} ranges;

static void find_calls(void *library)
{
    void *generic = jsym_open_library("libunwind-" NONGNU_TARGET ".so.8", RTLD_LAZY | RTLD_NOLOAD);
    if (generic)
        nongnu.generic_space = dlsym(generic, "_U" NONGNU_TARGET "_local_addr_space");
    nongnu.list = dlsym(library, "_U_dyn_info_list_addr");
    nongnu.add = dlsym(library, "_U_dyn_register");
    nongnu.look_up = dlsym(library, "_UL" NONGNU_TARGET "_get_proc_info_by_ip");
    nongnu.flush = dlsym(library, "_U" NONGNU_TARGET "_flush_cache");
    nongnu.space = dlsym(library, "_UL" NONGNU_TARGET "_local_addr_space");
}

/* LLVM's is libunwind.so.1. */
static int may_be_nongnu(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size, (void)context;
    return strstr(object->dlpi_name, "libunwind.so") && !strstr(object->dlpi_name, ".so.1");
}

/* Unlike dlopen, dl_iterate_phdr is safe inside one of its own callbacks. */
void jsym_load_nongnu(void)
{
    if (jsym_has_nongnu() || !dl_iterate_phdr(may_be_nongnu, NULL))
        return;
    void *library = jsym_open_library("libunwind.so.8", RTLD_LAZY | RTLD_NOLOAD);
    if (library)
        find_calls(library);
    dlerror(); /* or the program would get our failure */
}

bool jsym_has_nongnu(void)
{
    return nongnu.space && nongnu.list && nongnu.add && nongnu.look_up && nongnu.flush;
}

static void link_behind_range(struct jsym_dyn_info *info, struct jsym_dyn_info *previous)
{
    struct jsym_dyn_info *next = previous->next;

    info->previous = previous;
    info->next = next;
    if (next)
        next->previous = info;
    previous->next = info;
}

/* For a moment the head is a function at address 1. The word that libunwind takes for its handler
 * is the one that it would take for a table's base. */
static void add_head(struct jsym_dyn_info *head)
{
    enum { HANDLER = 3 };
    uintptr_t result[64] = {0}; /* unw_proc_info_t */

    *head =
        (struct jsym_dyn_info){.start = 1, .end = 2, .format = FORMAT_DYNAMIC, .words = {0, 1, 2}};
    jsym_lock_peers();
    struct jsym_dyn_info *last = nongnu.list()->first;
    while (last && last->next)
        last = last->next;
    if (last)
        link_behind_range(head, last);
    else
        nongnu.add(head);
    nongnu.look_up(*nongnu.space, 1, result, NULL);
    head->end = 0;
    jsym_unlock_peers();
    ranges.base_word = result[HANDLER] == 1 ? 1 : 2;
}

bool jsym_nongnu_reserve(void)
{
    if (!ranges.head && (ranges.head = jsym_malloc(sizeof *ranges.head)))
        add_head(ranges.head);
    if (!ranges.spare && ranges.quarantined > QUARANTINE) {
        ranges.spare = ranges.oldest;
        ranges.oldest = ranges.spare->previous;
        ranges.quarantined--;
    }
    if (!ranges.spare)
        ranges.spare = jsym_calloc(1, sizeof *ranges.spare);
    return ranges.head && ranges.spare;
}

struct jsym_dyn_info *jsym_nongnu_add(const struct jsym_unwind_entry *entry)
{
    static const int32_t one_fde_at_base[2];
    struct jsym_dyn_info *info = ranges.spare;
    uintptr_t *table = &info->words[ranges.base_word];

    ranges.spare = NULL;
    info->format = FORMAT_IP_OFFSET;
    table[0] = (uintptr_t)entry->fde;
    table[1] = 1; /* its length in words */
    table[2] = (uintptr_t)one_fde_at_base;
    info->start = entry->start;
    info->end = entry->end;
    /* At the front, so that a search which is still at this range from its last use skips none. */
    jsym_lock_peers();
    link_behind_range(info, ranges.head);
    jsym_unlock_peers();
    return info;
}

void jsym_nongnu_remove(struct jsym_dyn_info *info)
{
    jsym_lock_peers();
    struct jsym_dyn_info *next = info->next;
    info->previous->next = next;
    if (next)
        next->previous = info->previous;
    jsym_unlock_peers();

    nongnu.flush(*nongnu.space, info->start, info->end);
    if (nongnu.generic_space)
        nongnu.flush(*nongnu.generic_space, info->start, info->end);
    info->end = 0;
    *(ranges.quarantined++ ? &ranges.newest->previous : &ranges.oldest) = info;
    ranges.newest = info;
}
