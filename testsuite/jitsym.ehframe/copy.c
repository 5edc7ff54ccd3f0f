/* Usage: copy LIBRARY step|throw [no-eh-frame|no-personality]
 * Runs subject.cc from a copy of its loaded library in anonymous memory. Debuggers and unwinders
 * know that code only through jitsym, and jitsym only through the copy's .eh_frame. */
#include "testsuite/lib/jit.h"

#include <dlfcn.h>
#include <jitsym/eh_frame.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

typedef long subject(long, jit_function *);

static void *library;
static const uint8_t *original;
static uint8_t *image;
static jitsym_eh_frame table = {.struct_size = sizeof table};
static const char *control = "";
subject *subject_code;

static void copy_library(void)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)original;
    const Elf64_Phdr *segments = (const Elf64_Phdr *)(original + header->e_phoff);
    const Elf64_Phdr *end = segments + header->e_phnum;
    size_t size = 0;
    size_t start = 0;

    for (const Elf64_Phdr *segment = segments; segment < end; segment++) {
        if (segment->p_type == PT_LOAD)
            size = segment->p_vaddr + segment->p_memsz;
        /* The index begins with four bytes of encodings, and then the distance to .eh_frame. */
        if (segment->p_type == PT_GNU_EH_FRAME)
            start = segment->p_vaddr + 4 + *(const int32_t *)(original + segment->p_vaddr + 4);
    }
    image = jit_map(size);
    for (const Elf64_Phdr *segment = segments; segment < end; segment++)
        if (segment->p_type == PT_LOAD)
            memcpy(image + segment->p_vaddr, original + segment->p_vaddr, segment->p_memsz);
    __builtin___clear_cache((char *)image, (char *)image + size);
    table.bytes = image + start;
    table.length = size - start;
}

static subject *install(const char *name)
{
    const Elf64_Sym *symbol;
    Dl_info info;

    require(dladdr1(dlsym(library, name), &info, (void **)&symbol, RTLD_DL_SYMENT), name);
    uint8_t *code = image + symbol->st_value;
    jitsym_builder *b = jitsym_begin(name);
    if (strcmp(control, "no-eh-frame") != 0)
        require_ok(jitsym_read_eh_frame(b, &table, code, symbol->st_size));
    if (strcmp(control, "no-personality") == 0)
        jitsym_personality(b, NULL, NULL);
    require_ok(jitsym_commit(b, code, symbol->st_size));
    return (subject *)code;
}

static long leaf(long x)
{
    return x;
}

int main(int argc, char **argv)
{
    Dl_info info;

    require(argc > 2, "arguments");
    control = argc > 3 ? argv[3] : "";
    library = dlopen(argv[1], RTLD_NOW);
    require(library, "the library");
    require(dladdr(dlsym(library, "stepped"), &info), "its address");
    original = info.dli_fbase;
    copy_library();

    if (strcmp(argv[2], "step") == 0) {
        subject_code = install("stepped");
        checkpoint();
        subject_code(3, leaf);
        subject_code(-3, leaf);
    } else {
        table.indirect_personality = (void (*)(void))dlsym(library, "__gxx_personality_v0");
        install("cleaner");
        printf("caught %ld\n", install("catcher")(41, (jit_function *)dlsym(library, "thrower")));
    }
    return 0;
}
