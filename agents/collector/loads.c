#include "agents/collector/loads.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>

struct load {
    uint32_t id;
    uint32_t size; /* 0 in a key that stands for any load of the method */
    uintptr_t start;
};

/* Each load is in both trees. jitsym is never called under this lock. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static void *by_address, *by_id;

static void lock(void)
{
    pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

__attribute__((constructor)) static void install_fork_handlers(void)
{
    pthread_atfork(lock, unlock, unlock);
}

/* Loads that overlap are equal. */
static int compare_addresses(const void *one, const void *other)
{
    const struct load *a = one, *b = other;

    if (a->start < b->start)
        return b->start - a->start < a->size ? 0 : -1;
    return a->start - b->start < b->size ? 0 : 1;
}

static int compare_ids(const void *one, const void *other)
{
    const struct load *a = one, *b = other;

    if (a->id != b->id)
        return a->id < b->id ? -1 : 1;
    return a->size && b->size ? compare_addresses(a, b) : 0;
}

static void forget(struct load *load)
{
    tdelete(load, &by_address, compare_addresses);
    tdelete(load, &by_id, compare_ids);
    free(load);
}

bool note_load(uint32_t id, const void *code, uint32_t size)
{
    struct load added = {id, size, (uintptr_t)code}, *load = malloc(sizeof *load);

    lock();
    for (struct load **old; (old = tfind(&added, &by_address, compare_addresses));)
        forget(*old);
    bool has_others = tfind(&(struct load){.id = id}, &by_id, compare_ids);
    if (load) {
        *load = added;
        if (!tsearch(load, &by_address, compare_addresses) || !tsearch(load, &by_id, compare_ids))
            forget(load);
    }
    unlock();
    return has_others;
}

const void *take_load(uint32_t id)
{
    lock();
    struct load **found = tfind(&(struct load){.id = id}, &by_id, compare_ids);
    uintptr_t start = found ? (*found)->start : 0;
    if (found)
        forget(*found);
    unlock();
    return (const void *)start;
}
