/* iterating [LIBRARY]: a dl_iterate_phdr callback makes a first call to jitsym. Meanwhile another
 * thread loads the library, or without one makes a first call too. */
#include "testsuite/lib/jit.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

/* The pause only gives a deadlock the time to form. */
enum { PAUSE_MICROSECONDS = 200000, WATCHDOG_SECONDS = 20 };

static sem_t is_iterating;
static char code[2][16];

static int add_from_callback(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)object, (void)size, (void)context;
    sem_post(&is_iterating);
    usleep(PAUSE_MICROSECONDS);
    require_ok(jitsym_add("in_callback", code[0], sizeof *code));
    return 1;
}

static void *iterate(void *context)
{
    dl_iterate_phdr(add_from_callback, context);
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t thread;

    alarm(WATCHDOG_SECONDS);
    sem_init(&is_iterating, 0, 0);
    require(pthread_create(&thread, NULL, iterate, NULL) == 0, "pthread_create");
    while (sem_wait(&is_iterating) != 0)
        continue;
    require(argc < 2 || dlopen(argv[1], RTLD_NOW), "dlopen");
    require_ok(jitsym_add("outside", code[1], sizeof *code));
    return pthread_join(thread, NULL);
}
