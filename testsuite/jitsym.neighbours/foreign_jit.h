/* A JIT that knows nothing of jitsym. Each function has an ELF symfile, and the name "foreign". */
#ifndef TEST_FOREIGN_JIT_H
#define TEST_FOREIGN_JIT_H

#include "testsuite/lib/jit.h"

#include <elf.h>
#include <string.h>

#define FOREIGN_NAMES "\0.text\0.symtab\0.strtab\0foreign"

struct foreign_elf {
    Elf64_Ehdr header;
    Elf64_Shdr sections[4];
    Elf64_Sym symbols[2];
    char names[sizeof FOREIGN_NAMES];
};

/* Calls `callee`, with a frame pointer, which GDB unwinds by itself. */
static inline size_t emit_foreign(uint8_t *place, jit_function *callee)
{
    static const char before[] = "\x55\x48\x89\xe5\x48\xb8"; /* push rbp; mov rbp, rsp; mov rax, */
    static const char after[] = "\xff\xd0\x5d\xc3";          /* call rax; pop rbp; ret */
    uint8_t *end = mempcpy(place, before, sizeof before - 1);

    end = mempcpy(mempcpy(end, &callee, sizeof callee), after, sizeof after - 1);
    return (size_t)(end - place);
}

static inline void describe_foreign(struct foreign_elf *elf, const uint8_t *code, size_t size)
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

#endif
