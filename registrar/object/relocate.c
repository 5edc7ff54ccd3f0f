#include "registrar/object/relocate.h"

#include <stdlib.h>

static const struct relocation_type {
    uint16_t machine;
    uint16_t type;
    uint8_t size; /* 0: it changes nothing that we read */
    bool is_relative;
} relocation_types[] = {
    {EM_X86_64, R_X86_64_NONE, 0, false},     {EM_X86_64, R_X86_64_64, 8, false},
    {EM_X86_64, R_X86_64_32, 4, false},       {EM_X86_64, R_X86_64_32S, 4, false},
    {EM_X86_64, R_X86_64_PC32, 4, true},      {EM_X86_64, R_X86_64_PC64, 8, true},
    {EM_X86_64, R_X86_64_DTPOFF32, 0, false}, {EM_X86_64, R_X86_64_DTPOFF64, 0, false},
    {EM_AARCH64, R_AARCH64_NONE, 0, false},   {EM_AARCH64, R_AARCH64_ABS64, 8, false},
    {EM_AARCH64, R_AARCH64_ABS32, 4, false},  {EM_AARCH64, R_AARCH64_PREL32, 4, true},
    {EM_AARCH64, R_AARCH64_PREL64, 8, true},  {EM_AARCH64, R_AARCH64_TLS_DTPREL, 0, false},
};

static const struct relocation_type *find_type(unsigned machine, uint64_t type)
{
    for (size_t i = 0; i < sizeof relocation_types / sizeof *relocation_types; i++)
        if (relocation_types[i].machine == machine && relocation_types[i].type == type)
            return &relocation_types[i];
    return NULL;
}

/* Unallocated sections are at 0 whatever their headers say: references to them are offsets. */
static uint64_t address_of(const struct jsym_elf *elf, size_t index, enum jsym_address_space space)
{
    if (space == JSYM_LINK_ADDRESSES)
        return elf->link_addresses[index];
    return index && elf->sections[index].sh_flags & SHF_ALLOC ? elf->sections[index].sh_addr : 0;
}

static bool apply(const struct jsym_elf *elf, size_t index, enum jsym_address_space space,
                  const Elf64_Rela *entry, uint8_t *bytes)
{
    const struct relocation_type *type =
        find_type(elf->arch->elf_machine, ELF64_R_TYPE(entry->r_info));
    size_t symbol = ELF64_R_SYM(entry->r_info);
    size_t size = elf->sections[index].sh_size;

    if (!type || symbol >= elf->symbol_count || entry->r_offset > size ||
        type->size > size - entry->r_offset)
        return false;
    size_t home = jsym_elf_section_of(elf, symbol);
    if (home >= elf->section_count)
        return false;
    uint64_t value =
        address_of(elf, home, space) + elf->symbols[symbol].st_value + (uint64_t)entry->r_addend;
    if (type->is_relative)
        value -= address_of(elf, index, space) + entry->r_offset;
    memcpy(bytes + entry->r_offset, &value, type->size);
    return type->size != 4 || value <= UINT32_MAX || value >= (uint64_t)INT32_MIN;
}

jitsym_status jsym_relocated_copy(const struct jsym_elf *elf, size_t index,
                                  enum jsym_address_space space, uint8_t **copy)
{
    bool was_relocated = false;

    *copy = malloc(elf->sections[index].sh_size);
    if (!*copy)
        return JITSYM_ERROR_NO_MEMORY;
    memcpy(*copy, elf->bytes + elf->sections[index].sh_offset, elf->sections[index].sh_size);

    for (size_t i = 1; elf->is_relocatable && i < elf->section_count; i++) {
        const Elf64_Shdr *table = &elf->sections[i];
        if (table->sh_info != index || (table->sh_type != SHT_RELA && table->sh_type != SHT_REL))
            continue;
        if (was_relocated || table->sh_type == SHT_REL || table->sh_size % sizeof(Elf64_Rela))
            return JITSYM_ERROR_BAD_OBJECT;
        was_relocated = true;
        for (size_t at = 0; at < table->sh_size; at += sizeof(Elf64_Rela)) {
            Elf64_Rela entry;
            memcpy(&entry, elf->bytes + table->sh_offset + at, sizeof entry);
            if (!apply(elf, index, space, &entry, *copy))
                return JITSYM_ERROR_BAD_OBJECT;
        }
    }
    return JITSYM_OK;
}
