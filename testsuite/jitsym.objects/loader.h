/* As much of a loader as self-contained code needs: it copies the executable sections. */
#ifndef LOADER_H
#define LOADER_H

#include <elf.h>
#include <jitsym/object.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { MOST_SECTIONS = 256, LARGEST_FILE = 1 << 20, ARENA_SIZE = 1 << 20 };

struct loaded {
    uint8_t *image;
    size_t size;
    Elf64_Shdr *sections;
    const void *addresses[MOST_SECTIONS];
    jitsym_object_options options;
};

static inline void must(jitsym_status status)
{
    if (status) {
        printf("failed: %s\n", jitsym_strerror(status));
        exit(1);
    }
}

static inline uint8_t *new_arena(void)
{
    return mmap(NULL, ARENA_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS,
                -1, 0);
}

/* Later sections go lower, so that the order in memory is not the order in the file. */
static inline void load(struct loaded *object, const char *path, uint8_t *arena)
{
    FILE *file = fopen(path, "rb");

    if (!file)
        abort();
    object->image = malloc(LARGEST_FILE);
    object->size = fread(object->image, 1, LARGEST_FILE, file);
    fclose(file);

    const Elf64_Ehdr *header = (const Elf64_Ehdr *)object->image;
    object->sections = (Elf64_Shdr *)(object->image + header->e_shoff);
    object->options =
        (jitsym_object_options){sizeof object->options, 0, object->addresses, header->e_shnum};
    for (size_t i = header->e_shnum; i--;) {
        const Elf64_Shdr *section = &object->sections[i];
        if (section->sh_flags & SHF_EXECINSTR) {
            object->addresses[i] =
                memcpy(arena, object->image + section->sh_offset, section->sh_size);
            arena += (section->sh_size + 63) / 64 * 64;
        }
    }
}

#endif
