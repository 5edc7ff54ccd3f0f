#include "registrar/object/stackmap_list.h"

#include <pthread.h>
#include <stdatomic.h>

enum { PROTOCOL = 1 };

/* Exported, so that a stripped library still has it. */
JITSYM_API struct {
    uint64_t protocol;
    struct jsym_listed_map *first;
} jitsym_gdb_stack_maps = {PROTOCOL, NULL};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

/* Maps are freed under the core's lock, so ours cannot also be held across fork: the handlers'
 * order is not ours to choose. The forward links are right at every instant, and give the rest. */
static void repair_in_child(void)
{
    pthread_mutex_init(&mutex, NULL);
    for (struct jsym_listed_map **link = &jitsym_gdb_stack_maps.first; *link; link = &(*link)->next)
        (*link)->link_here = link;
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, repair_in_child);
}

void jsym_list_map(struct jsym_listed_map *map)
{
    pthread_mutex_lock(&mutex);
    map->next = jitsym_gdb_stack_maps.first;
    map->link_here = &jitsym_gdb_stack_maps.first;
    if (map->next)
        map->next->link_here = &map->next;
    atomic_thread_fence(memory_order_release);
    jitsym_gdb_stack_maps.first = map;
    pthread_mutex_unlock(&mutex);
}

void jsym_unlist_map(struct jsym_listed_map *map)
{
    pthread_mutex_lock(&mutex);
    *map->link_here = map->next;
    if (map->next)
        map->next->link_here = map->link_here;
    pthread_mutex_unlock(&mutex);
}
