/* GDB's JIT interface and the ELF files on it, as a debugger sees them. */
#ifndef UNIT_JIT_INTERFACE_H
#define UNIT_JIT_INTERFACE_H

#include <elf.h>
#include <stdint.h>
#include <string.h>

enum { JIT_NO_ACTION, JIT_REGISTER, JIT_UNREGISTER };

struct jit_entry {
    struct jit_entry *next;
    struct jit_entry *previous;
    const uint8_t *symfile;
    uint64_t size;
};

extern struct jit_descriptor {
    uint32_t version;
    uint32_t action;
    struct jit_entry *relevant;
    struct jit_entry *first;
} __jit_debug_descriptor;

enum symfile_kind { SYMFILE_EMPTY, SYMFILE_DWARF, SYMFILE_COMPACT, SYMFILE_NAMES };

static inline enum symfile_kind kind_of(const struct jit_entry *entry)
{
    const uint8_t *magic = entry->symfile + sizeof(Elf64_Ehdr);

    if (entry->size == sizeof(Elf64_Ehdr))
        return SYMFILE_EMPTY;
    if (memcmp(magic, "JITSYM:D", 8) == 0)
        return SYMFILE_DWARF;
    return memcmp(magic, "JITSYM:C", 8) == 0 ? SYMFILE_COMPACT : SYMFILE_NAMES;
}

static inline size_t count_symfiles(enum symfile_kind kind)
{
    size_t count = 0;

    for (const struct jit_entry *entry = __jit_debug_descriptor.first; entry; entry = entry->next)
        count += kind_of(entry) == kind;
    return count;
}

struct elf {
    const Elf64_Shdr *sections;
    size_t section_count;
    const char *section_names;
    const Elf64_Sym *symbols; /* the null symbol and erased ones too */
    size_t symbol_count;
    const char *symbol_names;
};

static inline struct elf parse_elf(const uint8_t *bytes)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)bytes;
    struct elf elf = {.sections = (const Elf64_Shdr *)(bytes + header->e_shoff),
                      .section_count = header->e_shnum};

    for (size_t i = 0; i < elf.section_count; i++) {
        const Elf64_Shdr *section = &elf.sections[i];
        if (i == header->e_shstrndx)
            elf.section_names = (const char *)bytes + section->sh_offset;
        if (section->sh_type == SHT_SYMTAB) {
            elf.symbols = (const Elf64_Sym *)(bytes + section->sh_offset);
            elf.symbol_count = section->sh_size / sizeof *elf.symbols;
            elf.symbol_names = (const char *)bytes + elf.sections[section->sh_link].sh_offset;
        }
    }
    return elf;
}

#endif
