/* The functions in the symbol table of a loaded object's file. All of it is async-signal-safe, but
 * has cancellation points and sets errno. */
#ifndef JSYM_NATIVE_SYMBOLS_H
#define JSYM_NATIVE_SYMBOLS_H

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>

struct jsym_symbol_file {
    int fd;
    Elf64_Shdr symbols, names;
};

/* Fails unless the file has the object's fingerprint. Close `fd` afterwards. */
bool jsym_open_symbols(struct jsym_symbol_file *file, const char *path, uint32_t fingerprint);

void jsym_for_each_symbol(const struct jsym_symbol_file *file,
                          void (*visit)(void *data, const Elf64_Sym *symbol), void *data);

/* Puts `symbol` into `best`, which starts out zeroed, if it is a better name for that address of
 * the file. */
void jsym_consider_symbol(const struct jsym_symbol_file *file, const Elf64_Sym *symbol,
                          uint64_t address, Elf64_Sym *best);

/* The name is cut short if need be, and empty if it cannot be read. */
void jsym_read_symbol_name(const struct jsym_symbol_file *file, const Elf64_Sym *symbol, char *name,
                           size_t size);

#endif
