#include "testsuite/lib/jit_list.h"

#include <string.h>

enum action { NO_ACTION, REGISTER, UNREGISTER };

extern struct {
    uint32_t version;
    uint32_t action;
    struct list_entry *relevant;
    struct list_entry *first;
} __jit_debug_descriptor;

void __jit_debug_register_code(void);

struct list_entry *list_first(void)
{
    return __jit_debug_descriptor.first;
}

static void tell_debugger(enum action action, struct list_entry *entry)
{
    __jit_debug_descriptor.action = action;
    __jit_debug_descriptor.relevant = entry;
    __jit_debug_register_code();
    __jit_debug_descriptor.action = NO_ACTION;
}

void list_add(struct list_entry *entry)
{
    entry->previous = NULL;
    entry->next = list_first();
    if (entry->next)
        entry->next->previous = entry;
    __jit_debug_descriptor.first = entry;
    tell_debugger(REGISTER, entry);
}

void list_remove(struct list_entry *entry)
{
    if (entry->next)
        entry->next->previous = entry->previous;
    *(entry->previous ? &entry->previous->next : &__jit_debug_descriptor.first) = entry->next;
    tell_debugger(UNREGISTER, entry);
}

static bool holds(const struct list_entry *entry, uint64_t offset, uint64_t size)
{
    return offset <= entry->size && size <= entry->size - offset;
}

bool list_symbols(const struct list_entry *entry, struct symbol_table *table)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)entry->symfile;

    *table = (struct symbol_table){0};
    if (!holds(entry, 0, sizeof *header) || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
        !holds(entry, header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr)))
        return false;
    const Elf64_Shdr *sections = (const Elf64_Shdr *)(entry->symfile + header->e_shoff);
    uint64_t names_size = 0;
    for (const Elf64_Shdr *section = sections; section < sections + header->e_shnum; section++) {
        if (section->sh_type != SHT_NOBITS && !holds(entry, section->sh_offset, section->sh_size))
            return false;
        if (section->sh_type != SHT_SYMTAB || section->sh_link >= header->e_shnum)
            continue;
        table->symbols = (const Elf64_Sym *)(entry->symfile + section->sh_offset);
        table->count = section->sh_size / sizeof(Elf64_Sym);
        table->names = (const char *)entry->symfile + sections[section->sh_link].sh_offset;
        names_size = sections[section->sh_link].sh_size;
    }
    for (size_t i = 0; i < table->count; i++)
        if (table->symbols[i].st_name >= names_size)
            return false;
    return table->count != 0;
}

bool list_is_described(const struct list_entry *entry)
{
    static const char magic[] = "JITSYM:";

    return holds(entry, sizeof(Elf64_Ehdr), sizeof magic) &&
           memcmp(entry->symfile + sizeof(Elf64_Ehdr), magic, sizeof magic - 1) == 0;
}

const struct list_entry *list_find(const void *code)
{
    struct symbol_table table;

    for (const struct list_entry *entry = list_first(); entry; entry = entry->next) {
        if (!list_is_described(entry) || !list_symbols(entry, &table))
            continue;
        for (size_t i = 0; i < table.count; i++)
            if (table.symbols[i].st_shndx && table.symbols[i].st_value == (uintptr_t)code)
                return entry;
    }
    return NULL;
}

size_t list_group_size(const void *code)
{
    const struct list_entry *entry = list_find(code);
    struct symbol_table table;

    return entry && list_symbols(entry, &table) ? table.count - 1 : 0;
}

size_t list_claim_count(const void *code)
{
    struct symbol_table table;
    size_t count = 0;

    for (const struct list_entry *entry = list_first(); entry; entry = entry->next) {
        bool starts_before = false;
        bool ends_after = false;
        if (!list_is_described(entry) || !list_symbols(entry, &table))
            continue;
        for (size_t i = 1; i < table.count; i++) {
            starts_before |= table.symbols[i].st_value <= (uintptr_t)code;
            ends_after |= table.symbols[i].st_value + table.symbols[i].st_size > (uintptr_t)code;
        }
        count += starts_before && ends_after;
    }
    return count;
}
