/* Shares the debugger's list with another JIT, whose code lies in a page between two of ours. It
 * has one ELF symfile, and one in a format of its own. */
#include "testsuite/lib/jit.h"
#include "testsuite/lib/jit_list.h"

#include <stdio.h>
#include <string.h>

#define FOREIGN_NAMES "\0.text\0.symtab\0.strtab\0foreign"

struct foreign_elf {
    Elf64_Ehdr header;
    Elf64_Shdr sections[4];
    Elf64_Sym symbols[2];
    char names[sizeof FOREIGN_NAMES];
};

static bool spans_foreign_code; /* whether one symfile has our functions on both sides */

static long leaf(long x)
{
    return x;
}

/* With a frame pointer, which GDB unwinds by itself. */
static size_t emit_foreign(uint8_t *place, jit_function *callee)
{
    struct code code = {0};

    EMIT(&code, "\x55\x48\x89\xe5"); /* push rbp; mov rbp, rsp */
    code_call(&code, callee);
    EMIT(&code, "\x5d\xc3"); /* pop rbp; ret */
    memcpy(place, code.bytes, code.size);
    return code.size;
}

static void describe_foreign(struct foreign_elf *elf, const uint8_t *code, size_t size)
{
    *elf = (struct foreign_elf){.header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3,
                                                       ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                                           .e_type = ET_EXEC,
                                           .e_machine = EM_X86_64,
                                           .e_version = EV_CURRENT,
                                           .e_shoff = offsetof(struct foreign_elf, sections),
                                           .e_ehsize = sizeof elf->header,
                                           .e_shentsize = sizeof *elf->sections,
                                           .e_shnum = 4,
                                           .e_shstrndx = 3},
                                .names = FOREIGN_NAMES};
    elf->sections[1] = (Elf64_Shdr){.sh_name = sizeof "",
                                    .sh_type = SHT_NOBITS,
                                    .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
                                    .sh_addr = (uintptr_t)code,
                                    .sh_size = size};
    elf->sections[2] = (Elf64_Shdr){.sh_name = sizeof "\0.text",
                                    .sh_type = SHT_SYMTAB,
                                    .sh_offset = offsetof(struct foreign_elf, symbols),
                                    .sh_size = sizeof elf->symbols,
                                    .sh_link = 3,
                                    .sh_info = 1,
                                    .sh_entsize = sizeof *elf->symbols};
    elf->sections[3] = (Elf64_Shdr){.sh_name = sizeof "\0.text\0.symtab",
                                    .sh_type = SHT_STRTAB,
                                    .sh_offset = offsetof(struct foreign_elf, names),
                                    .sh_size = sizeof elf->names};
    elf->symbols[1] = (Elf64_Sym){.st_name = sizeof FOREIGN_NAMES - sizeof "foreign",
                                  .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
                                  .st_shndx = 1,
                                  .st_value = (uintptr_t)code,
                                  .st_size = size};
}

/* Whether the list holds just these two, properly linked. */
static bool list_is(const struct list_entry *first, const struct list_entry *second)
{
    return list_first() == first && !first->previous && first->next == second &&
           second->previous == first && !second->next;
}

int main(void)
{
    static const uint8_t own_format[512] = "Another JIT's own format";
    static struct foreign_elf elf;
    struct list_entry elf_entry = {.symfile = (const uint8_t *)&elf, .size = sizeof elf};
    struct list_entry own_entry = {.symfile = own_format, .size = sizeof own_format};
    uint8_t *below = jit_map(3 * JIT_PAGE);
    uint8_t *between = below + JIT_PAGE;
    uint8_t *above = between + JIT_PAGE;

    for (int i = 0; i < WARM_UP_FILLERS; i++)
        jit_filler(below + i * FILLER_SIZE);
    jit_function *inner = jit_sample("inner", INNER_LINE, leaf, between - JIT_MAX_CODE);
    describe_foreign(&elf, between, emit_foreign(between, inner));
    list_add(&elf_entry);
    jit_function *outer = jit_sample("outer", OUTER_LINE, (jit_function *)between, above);
    list_add(&own_entry);
    for (int i = 0; i < WARM_UP_FILLERS; i++)
        jit_filler(above + JIT_MAX_CODE + i * FILLER_SIZE);
    spans_foreign_code = list_find(inner) && list_find(inner) == list_find(outer);
    outer(1);

    require_ok(jitsym_remove_range(NULL, SIZE_MAX));
    checkpoint();
    bool intact = list_is(&own_entry, &elf_entry) && elf_entry.symfile == (const uint8_t *)&elf &&
                  own_entry.symfile == own_format;
    printf("foreign entries %s\n", intact ? "intact" : "damaged");
    list_remove(&elf_entry);
    list_remove(&own_entry);
    return 0;
}
