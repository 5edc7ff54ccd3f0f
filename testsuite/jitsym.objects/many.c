/* many STEP...: imports numbered copies of an object that is made from numbered.src.
 *
 * A step is the object's absolute path, VERB:FIRST[:LAST], `stop`, `wait`, `flaky` or a list of
 * outputs. */
#include "testsuite/jitsym.objects/loader.h"

#include <jitsym/embed.h>
#include <sys/prctl.h>

enum { MOST_OBJECTS = 2000, SLOT = 256, DATA_OFFSET = 128 };

static const char *path;
static uint8_t *arena;
static jitsym_group_id ids[MOST_OBJECTS];
static void *variables[MOST_OBJECTS];

static uint8_t *slot(int number)
{
    return arena + (size_t)number * SLOT;
}

static void place_data(struct loaded *object, int number)
{
    const Elf64_Shdr *end = object->sections + object->options.section_count;
    int *data = (int *)(slot(number) + DATA_OFFSET);

    for (const Elf64_Shdr *s = object->sections; s < end; s++) {
        if (!(s->sh_flags & SHF_WRITE) || s->sh_type != SHT_PROGBITS || !s->sh_size)
            continue;
        object->addresses[s - object->sections] =
            memcpy(data, object->image + s->sh_offset, s->sh_size);
        for (size_t i = 0; i < s->sh_size / sizeof *data; i++) {
            if (data[i] == 5)
                variables[number] = &data[i - 2];
            data[i] = data[i] == -1 ? number : data[i];
        }
    }
}

static void add(int number, uint8_t *code, unsigned flags)
{
    struct loaded object = {0};
    jitsym_status status;
    char digits[16];

    load(&object, path, code);
    snprintf(digits, sizeof digits, "%04d", number);
    for (uint8_t *at; (at = memmem(object.image, object.size, "NNNN", 4));)
        memcpy(at, digits, 4);
    place_data(&object, number);
    object.options.flags = flags;
    do
        status = jitsym_add_object_with(object.image, object.size, &object.options, &ids[number]);
    while (status == JITSYM_ERROR_NO_MEMORY);
    must(status);
    free(object.image);
}

static void *flaky_reallocate(void *context, void *block, size_t size)
{
    return ++*(unsigned *)context % 149 ? realloc(block, size) : NULL;
}

static void *flaky_allocate(void *context, size_t size)
{
    return flaky_reallocate(context, NULL, size);
}

static void release(void *context, void *block)
{
    (void)context;
    free(block);
}

static void make_memory_flaky(void)
{
    static unsigned calls;

    must(jitsym_set_allocator(&(jitsym_allocator){sizeof(jitsym_allocator), &calls, flaky_allocate,
                                                  flaky_reallocate, release, NULL, NULL}));
}

static __attribute__((noinline)) void stop(void)
{
    __asm__ volatile("" : : : "memory");
}

/* A function over all of the slot, data included. */
static void reuse(int number)
{
    memset(slot(number), 0x90, SLOT);
    slot(number)[SLOT - 1] = 0xc3;
    must(jitsym_add("successor", slot(number), SLOT));
}

static void do_step(const char *verb, int number)
{
    if (strcmp(verb, "add") == 0)
        add(number, slot(number), JITSYM_OBJECT_LINES_ONLY);
    else if (strcmp(verb, "add-whole") == 0)
        add(number, slot(number), 0);
    else if (strcmp(verb, "add-apart") == 0) /* only its data is in its slot */
        add(number, slot(MOST_OBJECTS + number), 0);
    else if (strcmp(verb, "remove") == 0)
        must(jitsym_remove_object(ids[number]));
    else if (strcmp(verb, "call") == 0)
        ((int (*)(void *))slot(number))(variables[number]);
    else if (strcmp(verb, "reuse") == 0)
        reuse(number);
    else
        abort();
}

int main(int argc, char **argv)
{
    arena = new_arena();
    for (int i = 1; i < argc; i++) {
        char *range = strchr(argv[i], ':');
        if (argv[i][0] == '/') {
            path = argv[i];
        } else if (range) {
            *range = 0;
            long first = strtol(range + 1, &range, 10);
            long last = *range ? strtol(range + 1, NULL, 10) : first;
            for (long number = first; number <= last && number < MOST_OBJECTS; number++)
                do_step(argv[i], (int)number);
        } else if (strcmp(argv[i], "stop") == 0) {
            stop();
        } else if (strcmp(argv[i], "flaky") == 0) {
            make_memory_flaky();
        } else if (strcmp(argv[i], "wait") == 0) {
            prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
            puts("ready");
            fflush(stdout);
            getchar();
        } else {
            must(jitsym_configure(argv[i]));
        }
    }
    return 0;
}
