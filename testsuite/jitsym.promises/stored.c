/* Puts a stored compact symfile on the list, and calls `leaf` through its function "appended".
 * Usage: stored FILE [newer]
 * "newer" makes it one of a later version, in which only the magic and the version are known. */
#include "testsuite/lib/jit.h"
#include "testsuite/lib/jit_list.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

/* As docs/compact-format.md has them, whatever the library's headers may come to say. */
enum { VERSION = 72, DESCRIPTOR = 96, HEADER_END = 112, APPENDED = 1000 };

extern char __jit_debug_descriptor[];

static void leaf(void)
{
}

int main(int argc, char **argv)
{
    /* GDB cannot guess this frame: lea rsp, [rsp-8]; push rsp; call rdi; pop rax; pop rax; ret */
    static const char instructions[] = "\x48\x8d\x64\x24\xf8\x54\xff\xd7\x58\x58\xc3";
    static _Alignas(8) uint8_t bytes[2][1 << 14];
    const void *addresses[] = {__jit_debug_descriptor, NULL};
    FILE *file = argc > 1 ? fopen(argv[1], "rb") : NULL;

    require(file, "opening the symfile");
    size_t size = fread(bytes[0], 1, sizeof bytes[0], file);
    memcpy(bytes[0] + DESCRIPTOR, addresses, sizeof addresses);
    if (argc > 2)
        memset(bytes[0] + VERSION, 0x7f, HEADER_END - VERSION);
    uint8_t *code =
        mmap((void *)UINT64_C(0x200000000000), JIT_PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    require(code != MAP_FAILED, "mmap");
    memcpy(code + APPENDED, instructions, sizeof instructions);

    /* A second symfile shows whether a message comes for each. */
    memcpy(bytes[1], bytes[0], size);
    for (int round = 0; round < 2; round++) {
        struct list_entry entry = {.symfile = bytes[round], .size = size};
        list_add(&entry);
        ((void (*)(void (*)(void)))(code + APPENDED))(leaf);
        list_remove(&entry);
    }
    return 0;
}
