/* The file is read and not mapped, since it could be cut short under a mapping. */
#include "registrar/backtrace/symbols.h"

#include "registrar/backtrace/objects.h"
#include "registrar/support/hash.h"

#include <fcntl.h>
#include <unistd.h>

enum { SYMBOLS_AT_ONCE = 40 };

static bool read_exactly(int fd, void *into, size_t size, uint64_t offset)
{
    return pread(fd, into, size, (off_t)offset) == (ssize_t)size;
}

/* .symtab has the static functions too, but strip leaves only .dynsym. */
static bool find_symbol_table(struct jsym_symbol_file *file, uint32_t fingerprint)
{
    union {
        Elf64_Ehdr header;
        char bytes[JSYM_FINGERPRINT_BYTES];
    } start;
    Elf64_Shdr section;

    if (!read_exactly(file->fd, &start, sizeof start, 0) ||
        jsym_hash_bytes(&start, sizeof start) != fingerprint)
        return false;
    file->symbols.sh_type = SHT_NULL;
    for (unsigned i = 0; i < start.header.e_shnum && file->symbols.sh_type != SHT_SYMTAB; i++) {
        if (!read_exactly(file->fd, &section, sizeof section,
                          start.header.e_shoff + i * sizeof section))
            return false;
        if (section.sh_type == SHT_SYMTAB || section.sh_type == SHT_DYNSYM)
            file->symbols = section;
    }
    return file->symbols.sh_type != SHT_NULL &&
           read_exactly(file->fd, &file->names, sizeof section,
                        start.header.e_shoff + file->symbols.sh_link * sizeof section);
}

static bool try_symbol_file(struct jsym_symbol_file *file, const char *path, uint32_t fingerprint)
{
    file->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (file->fd < 0)
        return false;
    if (find_symbol_table(file, fingerprint))
        return true;
    close(file->fd);
    return false;
}

/* The program's own path may be relative, or that of a script. */
bool jsym_open_symbols(struct jsym_symbol_file *file, const char *path, uint32_t fingerprint)
{
    return try_symbol_file(file, path, fingerprint) ||
           try_symbol_file(file, "/proc/self/exe", fingerprint);
}

void jsym_for_each_symbol(const struct jsym_symbol_file *file,
                          void (*visit)(void *data, const Elf64_Sym *symbol), void *data)
{
    Elf64_Sym symbols[SYMBOLS_AT_ONCE];
    uint64_t total = file->symbols.sh_size / sizeof *symbols;

    for (uint64_t done = 0; done < total; done += SYMBOLS_AT_ONCE) {
        size_t count = total - done < SYMBOLS_AT_ONCE ? total - done : SYMBOLS_AT_ONCE;
        if (!read_exactly(file->fd, symbols, count * sizeof *symbols,
                          file->symbols.sh_offset + done * sizeof *symbols))
            return;
        for (size_t i = 0; i < count; i++)
            if (ELF64_ST_TYPE(symbols[i].st_info) == STT_FUNC && symbols[i].st_shndx != SHN_UNDEF)
                visit(data, &symbols[i]);
    }
}

void jsym_read_symbol_name(const struct jsym_symbol_file *file, const Elf64_Sym *symbol, char *name,
                           size_t size)
{
    ssize_t length =
        pread(file->fd, name, size - 1, (off_t)(file->names.sh_offset + symbol->st_name));

    name[length < 0 ? 0 : length] = '\0';
}

static size_t leading_underscores(const struct jsym_symbol_file *file, const Elf64_Sym *symbol)
{
    char name[4];

    jsym_read_symbol_name(file, symbol, name, sizeof name);
    return strspn(name, "_");
}

/* Of aliases, people know malloc and not __libc_malloc. */
void jsym_consider_symbol(const struct jsym_symbol_file *file, const Elf64_Sym *symbol,
                          uint64_t address, Elf64_Sym *best)
{
    if (address - symbol->st_value >= symbol->st_size)
        return;
    if (!best->st_size || symbol->st_size < best->st_size ||
        (symbol->st_size == best->st_size &&
         leading_underscores(file, symbol) < leading_underscores(file, best)))
        *best = *symbol;
}
