#include "registrar/debugger/tripwires.h"

#include "registrar/core/lock.h"
#include "registrar/core/module.h"
#include "registrar/debugger/tracer.h"

#include <sys/mman.h>
#include <unistd.h>

/* A million functions in churn have some 200 symfiles. */
enum { TRIPWIRE_COUNT = 511 };

/* One mapping: a page for this, and then the tripwires. Being written to gets it into
 * core files, where LLDB 14 could otherwise read no variable. */
static struct tripwire_pool {
    size_t page_size;
    bool is_unreliable; /* pages are mapped unread, as after mlockall */
    unsigned free_count;
    uint16_t free_pages[TRIPWIRE_COUNT];
} * tripwires;

static void map_tripwires(void)
{
    size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
    size_t size = (1 + TRIPWIRE_COUNT) * page_size;

    jsym_hold_off_cancellation();
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        return;
    madvise(pages, size, MADV_NOHUGEPAGE);
    tripwires = pages;
    tripwires->page_size = page_size;
    for (uint16_t page = TRIPWIRE_COUNT; page; page--)
        tripwires->free_pages[tripwires->free_count++] = page;
}

__attribute__((destructor(101))) static void unmap_tripwires_when_unloaded(void)
{
    if (!jsym_module_is_unloading() || !jsym_lock())
        return;
    if (tripwires)
        munmap(tripwires, (1 + TRIPWIRE_COUNT) * tripwires->page_size);
    tripwires = NULL;
    jsym_unlock();
}

uintptr_t jsym_tripwire_take(void)
{
    if (!tripwires)
        map_tripwires();
    if (!tripwires || !tripwires->free_count)
        return 0;
    return (uintptr_t)tripwires +
           tripwires->free_pages[--tripwires->free_count] * tripwires->page_size;
}

void jsym_tripwire_give_back(uintptr_t tripwire)
{
    if (tripwire)
        tripwires->free_pages[tripwires->free_count++] =
            (uint16_t)((tripwire - (uintptr_t)tripwires) / tripwires->page_size);
}

bool jsym_tripwire_is_tripped(uintptr_t tripwire)
{
    unsigned char is_mapped;

    if (!tripwire || tripwires->is_unreliable || !jsym_is_debugged())
        return false;
    jsym_hold_off_cancellation();
    return mincore((void *)tripwire, 1, &is_mapped) == 0 && is_mapped & 1;
}

void jsym_tripwire_reset(uintptr_t tripwire)
{
    if (jsym_tripwire_is_tripped(tripwire) &&
        madvise((void *)tripwire, tripwires->page_size, MADV_DONTNEED) != 0)
        tripwires->is_unreliable = true;
}
