#include "registrar/announce/sentinels.h"

#include "registrar/announce/descriptor.h"
#include "registrar/announce/stops.h"
#include "registrar/core/lock.h"
#include "registrar/core/module.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Half are for symfiles of one function, which come and go fast. */
enum { SENTINEL_COUNT = 254 };

enum { UNREAD, READ, WATCHED };

/* One mapping: a page for this, and then the sentinels. Being written to gets it into core files,
 * where LLDB 14 could otherwise read no variable. */
static struct sentinel_pool {
    size_t page_size;
    unsigned turns[2];
    uint64_t stop; /* the one that `states` is about */
    uint8_t states[SENTINEL_COUNT];
} * sentinels;

static uint8_t *sentinel_page(size_t number)
{
    return (uint8_t *)sentinels + (1 + number) * sentinels->page_size;
}

uintptr_t jsym_choose_sentinel(bool is_for_several_functions)
{
    if (!sentinels) {
        size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
        jsym_hold_off_cancellation();
        void *pages = mmap(NULL, (1 + SENTINEL_COUNT) * page_size, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (pages == MAP_FAILED)
            return 0;
        sentinels = pages;
        sentinels->page_size = page_size;
    }
    unsigned turn = sentinels->turns[is_for_several_functions]++ % (SENTINEL_COUNT / 2);
    return (uintptr_t)sentinel_page(2 * turn + is_for_several_functions);
}

__attribute__((destructor(101))) static void unmap_sentinels_when_unloaded(void)
{
    if (!jsym_module_is_unloading() || !jsym_lock())
        return;
    if (sentinels)
        munmap(sentinels, (1 + SENTINEL_COUNT) * sentinels->page_size);
    sentinels = NULL;
    jsym_unlock();
}

/* Notes which pages have been read, and unmaps them. After mlockall that fails, and none counts. */
static void collect_reads(void)
{
    /* GDB's `record` saves a whole page from here, and gives up if that runs off the stack. */
    static unsigned char is_mapped[4096];
    size_t size = sentinels->page_size;

    jsym_hold_off_cancellation();
    if (mincore(sentinel_page(0), SENTINEL_COUNT * size, is_mapped) != 0)
        return;
    for (size_t i = 0; i < SENTINEL_COUNT; i++)
        if (is_mapped[i] & 1 && !madvise(sentinel_page(i), size, MADV_DONTNEED) &&
            sentinels->states[i] == UNREAD)
            sentinels->states[i] = READ;
}

/* GDB reads what it watches whenever it resumes that thread, so older reads can be forgotten. Not
 * so while it keeps one thread stopped and others run. */
void jsym_update_sentinels(void)
{
    if (!sentinels || sentinels->stop == jsym_stops.count)
        return;
    sentinels->stop = jsym_stops.count;
    if (jsym_stops.were_all_stopped)
        memset(sentinels->states, UNREAD, sizeof sentinels->states);
    collect_reads();
}

bool jsym_may_be_watched(uintptr_t sentinel)
{
    uint8_t *state =
        &sentinels->states[(sentinel - (uintptr_t)sentinels) / sentinels->page_size - 1];
    collect_reads();
    /* At a re-set, GDB reads again what it watches in this thread, but not what it only printed. */
    if (*state == READ && JSYM_IS_ONLY_THREAD) {
        *state = UNREAD;
        jsym_force_breakpoint_reset();
        collect_reads();
        *state = *state == READ ? WATCHED : UNREAD;
    }
    return *state != UNREAD;
}
