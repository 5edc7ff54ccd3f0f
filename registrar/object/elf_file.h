/* A checked copy of an ELF object, and its function symbols. */
#ifndef JSYM_ELF_FILE_H
#define JSYM_ELF_FILE_H

#include "format/arch.h"
#include "format/bytes.h"

#include <jitsym/object.h>

struct jsym_elf {
    const struct jsym_arch *arch;
    uint8_t *bytes; /* with plain sections, whose headers hold the load addresses */
    size_t size;
    bool is_relocatable;
    Elf64_Shdr *sections;
    size_t section_count;
    struct jsym_cursor section_names;
    const Elf64_Sym *symbols;
    size_t symbol_count;
    struct jsym_cursor symbol_names;
    const uint32_t *large_indexes; /* one for each symbol, or NULL */
    /* The addresses in which debug data is read. A relocatable object's sections are packed here as
     * a linker would, as the real ones may be unloaded or too far apart for 32-bit offsets. */
    uint64_t *link_addresses;
};

struct jsym_elf_function {
    const char *name;
    uint64_t link_address;
    uint64_t load_address;
    uint64_t size;
    uint64_t section_end; /* as a link address */
    size_t symbol;
    bool is_local;
    bool is_label; /* its symbol has no type */

    /* The importer's own. */
    bool has_rules;
    bool needs_statements;
    bool has_earlier_row; /* one that starts below the function */
    jitsym_builder *builder;
};

struct jsym_elf_functions {
    struct jsym_elf_function *items; /* from malloc; disjoint, by rising link address */
    size_t count;
    bool lost_a_name; /* of a variable, or a second global one for the same code */
};

/* Needs jsym_elf_close whatever the status. `options` may be NULL. */
jitsym_status jsym_elf_open(struct jsym_elf *elf, const struct jsym_arch *arch, const void *image,
                            size_t size, const jitsym_object_options *options);
void jsym_elf_close(struct jsym_elf *elf);

static inline size_t jsym_elf_names_section(const struct jsym_elf *elf)
{
    size_t index = ((const Elf64_Ehdr *)elf->bytes)->e_shstrndx;

    return index == SHN_XINDEX ? elf->sections->sh_link : index;
}

static inline const char *jsym_elf_section_name(const struct jsym_elf *elf,
                                                const Elf64_Shdr *section)
{
    return (const char *)elf->section_names.at + section->sh_name;
}

/* The index of the first section with this name and bytes in the file, or 0. */
size_t jsym_elf_find_section(const struct jsym_elf *elf, const char *name);

/* 0 for a symbol in no section. The index is not checked against the count of sections. */
size_t jsym_elf_section_of(const struct jsym_elf *elf, size_t symbol);

/* A variable or a global label, but not what a compiler adds to any code with constants, tables of
 * jumps or handlers. */
bool jsym_is_for_users(const Elf64_Sym *symbol, const char *name);

jitsym_status jsym_elf_functions(const struct jsym_elf *elf, struct jsym_elf_functions *functions);

/* The first function that ends above the link address, or else the end of the array. */
struct jsym_elf_function *jsym_function_from(const struct jsym_elf_functions *functions,
                                             uint64_t address);

#endif
