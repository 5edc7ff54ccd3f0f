/* GDB's list of symfiles, as another JIT or a debugger sees it. Shares no code with the library. */
#ifndef TEST_JIT_LIST_H
#define TEST_JIT_LIST_H

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>

struct list_entry {
    struct list_entry *next;
    struct list_entry *previous;
    const uint8_t *symfile;
    uint64_t size;
};

struct list_entry *list_first(void);

/* These tell the debugger. */
void list_add(struct list_entry *entry);
void list_remove(struct list_entry *entry);

struct symbol_table {
    const Elf64_Sym *symbols;
    size_t count;
    const char *names;
};

/* Returns false unless the entry is a well-formed ELF file with a symbol table. */
bool list_symbols(const struct list_entry *entry, struct symbol_table *table);

/* Whether it carries one of jitsym's magic strings. The names view of a compact one does not. */
bool list_is_described(const struct list_entry *entry);

/* The described symfile with a function that starts at `code`, or NULL. */
const struct list_entry *list_find(const void *code);

/* How many functions that symfile has; 0 if there is none. */
size_t list_group_size(const void *code);

/* How many described symfiles have functions, erased ones included, on both sides of `code`. */
size_t list_claim_count(const void *code);

#endif
