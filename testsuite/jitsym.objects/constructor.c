/* constructor OBJECT PLUGIN: while the first import looks up libdwarf's calls, another thread loads
 * a plugin whose constructor imports too. */
#include "testsuite/jitsym.objects/loader.h"

#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <unistd.h>

enum { WATCHDOG_SECONDS = 20 };

static char **arguments;
static pthread_t thread;
static bool has_thread;
static sem_t loader_is_busy;

static void import(void)
{
    struct loaded object = {0};

    load(&object, arguments[1], new_arena());
    must(jitsym_add_object_with(object.image, object.size, &object.options, NULL));
    free(object.image);
}

void in_constructor(void)
{
    sem_post(&loader_is_busy);
    import();
}

static void *load_plugin(void *path)
{
    if (!dlopen(path, RTLD_NOW))
        abort();
    return NULL;
}

void *real_dlsym(void *library, const char *name) __asm__("__real_dlsym");
void *wrapped_dlsym(void *library, const char *name) __asm__("__wrap_dlsym");

void *wrapped_dlsym(void *library, const char *name)
{
    if (strcmp(name, "dwarf_tag") == 0 && !has_thread) {
        has_thread = true;
        pthread_create(&thread, NULL, load_plugin, arguments[2]);
        while (sem_wait(&loader_is_busy) != 0)
            continue;
    }
    return real_dlsym(library, name);
}

int main(int argc, char **argv)
{
    (void)argc;
    arguments = argv;
    alarm(WATCHDOG_SECONDS);
    sem_init(&loader_is_busy, 0, 0);
    import();
    return !has_thread || pthread_join(thread, NULL);
}
