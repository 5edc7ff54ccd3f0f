/* importers OBJECT: two threads import at once. Fails if both are ever in libdwarf's call for file
 * names, which would corrupt the heap only now and then. */
#include "testsuite/jitsym.objects/loader.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

/* The pause only gives the other thread the time to come. */
enum { PAUSE_MICROSECONDS = 200000 };

typedef int files_call(void *unit, void *files, void *count, void *error);

static files_call *_Atomic real_files;
static atomic_int inside, calls, overlaps;

static int slow_files(void *unit, void *files, void *count, void *error)
{
    files_call *call = real_files;

    calls++;
    overlaps += inside++;
    usleep(PAUSE_MICROSECONDS);
    int result = call(unit, files, count, error);
    inside--;
    return result;
}

void *real_dlsym(void *library, const char *name) __asm__("__real_dlsym");
void *wrapped_dlsym(void *library, const char *name) __asm__("__wrap_dlsym");

void *wrapped_dlsym(void *library, const char *name)
{
    if (strcmp(name, "dwarf_srcfiles") != 0)
        return real_dlsym(library, name);
    real_files = (files_call *)real_dlsym(library, name);
    return (void *)slow_files;
}

static void *import(void *path)
{
    struct loaded object = {0};

    load(&object, path, new_arena());
    must(jitsym_add_object_with(object.image, object.size, &object.options, NULL));
    free(object.image);
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t thread;

    if (argc != 2 || pthread_create(&thread, NULL, import, argv[1]))
        return 1;
    import(argv[1]);
    pthread_join(thread, NULL);
    printf("%d calls, %d overlaps\n", calls, overlaps);
    return 0;
}
