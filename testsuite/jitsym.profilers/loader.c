/* Usage: loader PLUGIN load|write. One thread turns on an output that needs dlopen, or writes a
 * profile that needs dladdr. Meanwhile another, inside dlopen, registers a function. */
#include "testsuite/lib/jit.h"

#include <dlfcn.h>
#include <jitsym/profile.h>
#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <unistd.h>

/* The pause only gives a deadlock the time to form. */
enum { PAUSE_MICROSECONDS = 200000, WATCHDOG_SECONDS = 60 };

static sem_t loader_is_busy;

void in_constructor(void)
{
    sem_post(&loader_is_busy);
    usleep(PAUSE_MICROSECONDS);
    jit_filler(NULL);
}

static void *load_plugin(void *path)
{
    require(dlopen(path, RTLD_NOW) != NULL, "dlopen");
    return NULL;
}

int main(int argc, char **argv)
{
    bool writes = argc == 3 && strcmp(argv[2], "write") == 0;
    pthread_t thread;

    alarm(WATCHDOG_SECONDS);
    if (writes) {
        require_ok(jitsym_configure("gprof"));
        require_ok(jitsym_start_arcs(0));
        jitsym_count_arc((const void *)main, (const void *)load_plugin);
    }
    sem_init(&loader_is_busy, 0, 0);
    require(pthread_create(&thread, NULL, load_plugin, argv[1]) == 0, "pthread_create");
    while (sem_wait(&loader_is_busy) != 0)
        continue;
    require_ok(writes ? jitsym_write_profiles() : jitsym_configure("vtune,oprofile"));
    return pthread_join(thread, NULL);
}
