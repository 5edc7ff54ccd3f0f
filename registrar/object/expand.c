#include "registrar/object/expand.h"

#include "registrar/object/numbers.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>

/* Not in glibc 2.36's <elf.h>. The number for CREL is the one that LLVM 19 to 22 use. */
enum { SECTION_CREL = 0x40000014, METHOD_ZSTD = 2 };

enum { ALIGNMENT = 8 };

/* Compressed sections -------------------------------------------------------------------------- */

/* The older, GNU form: the name says it, and the bytes start with "ZLIB" and a big-endian size. */
static const char gnu_prefix[] = ".zdebug_";

/* zstd's best is 128 KiB from a block of 4 bytes. */
enum { HIGHEST_RATIO = 32768 };

struct compressed {
    uint32_t method;
    uint64_t size, alignment;
    struct jsym_cursor bytes;
};

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static struct jsym_cursor bytes_of(const struct jsym_elf *elf, const Elf64_Shdr *section)
{
    return jsym_cursor_over(elf->bytes + section->sh_offset, section->sh_size);
}

bool jsym_is_compressed(const struct jsym_elf *elf, const Elf64_Shdr *section)
{
    return section->sh_type == SHT_PROGBITS &&
           (section->sh_flags & SHF_COMPRESSED ||
            starts_with(jsym_elf_section_name(elf, section), gnu_prefix));
}

static bool read_compression_header(const struct jsym_elf *elf, const Elf64_Shdr *section,
                                    struct compressed *out)
{
    *out = (struct compressed){ELFCOMPRESS_ZLIB, 0, 1, bytes_of(elf, section)};
    if (section->sh_flags & SHF_COMPRESSED) {
        out->method = (uint32_t)jsym_get_fixed(&out->bytes, 8); /* and a reserved word */
        out->size = jsym_get_fixed(&out->bytes, 8);
        out->alignment = jsym_get_fixed(&out->bytes, 8);
    } else {
        struct jsym_cursor magic = jsym_get_span(&out->bytes, 4);
        if (magic.failed || memcmp(magic.at, "ZLIB", 4) != 0)
            return false;
        out->size = __builtin_bswap64(jsym_get_fixed(&out->bytes, 8));
    }
    return !out->bytes.failed && out->size / HIGHEST_RATIO <= jsym_left(&out->bytes);
}

static void *find_call(void *_Atomic *found, const char *library, const char *name)
{
    void *handle = *found ? NULL : dlopen(library, RTLD_NOW | RTLD_LOCAL);

    if (handle)
        *found = dlsym(handle, name);
    /* glibc leaves malloc's errno in place, and gives the loader's with its message. */
    if (!*found && errno != ENOMEM)
        dlerror();
    return *found;
}

/* Few objects need these libraries, so they are opened on demand. If there is none, it returns
 * NULL, and errno says whether memory ran out. */
static void *decompressor(uint32_t method)
{
    static void *_Atomic zlib, *_Atomic zstd;

    errno = 0;
    if (method == ELFCOMPRESS_ZLIB)
        return find_call(&zlib, "libz.so.1", "uncompress");
    return method == METHOD_ZSTD ? find_call(&zstd, "libzstd.so.1", "ZSTD_decompress") : NULL;
}

static jitsym_status decompress(const struct compressed *in, uint8_t *out)
{
    enum { ZLIB_NO_MEMORY = -4, ZSTD_NO_MEMORY = -64 };
    size_t (*zstd)(void *, size_t, const void *, size_t) = decompressor(in->method);
    int (*zlib)(uint8_t *, unsigned long *, const uint8_t *, unsigned long) =
        decompressor(in->method);
    unsigned long size = in->size;
    int error = 0;

    if (in->method == METHOD_ZSTD)
        size = zstd(out, size, in->bytes.at, jsym_left(&in->bytes));
    else
        error = zlib(out, &size, in->bytes.at, jsym_left(&in->bytes));
    if (error == ZLIB_NO_MEMORY || size == (size_t)ZSTD_NO_MEMORY)
        return JITSYM_ERROR_NO_MEMORY;
    return error || size != in->size ? JITSYM_ERROR_BAD_DEBUG_DATA : JITSYM_OK;
}

/* CREL ----------------------------------------------------------------------------------------- */

/* The table starts with one number: the count, whether there are addends, and a shift. */
enum { COUNT_SHIFT = 3, HAS_ADDENDS = 4, SHIFT_MASK = 3 };

/* An entry is the distance from the one before, whose low bits say which other deltas follow. */
enum { NEW_SYMBOL = 1, NEW_TYPE = 2, NEW_ADDEND = 4, FLAG_BITS = 3 };

/* Both architectures keep addends in the table, so one without them is refused, as SHT_REL is. */
static bool count_crel(struct jsym_cursor table, uint64_t *count)
{
    uint64_t header = jsym_get_uleb64(&table);

    *count = header >> COUNT_SHIFT;
    return !table.failed && header & HAS_ADDENDS && *count <= jsym_left(&table);
}

static bool decode_crel(struct jsym_cursor table, uint8_t *out)
{
    uint64_t header = jsym_get_uleb64(&table);
    uint64_t offset = 0, addend = 0;
    uint32_t symbol = 0, type = 0;

    for (uint64_t i = 0; i < header >> COUNT_SHIFT; i++) {
        /* With its flags, a step back takes more than 64 bits. */
        unsigned first = jsym_get_u8(&table);
        offset += (first & 0x7f) >> FLAG_BITS;
        offset += first & 0x80 ? jsym_get_uleb64(&table) << (7 - FLAG_BITS) : 0;
        symbol += first & NEW_SYMBOL ? (uint32_t)jsym_get_sleb64(&table) : 0;
        type += first & NEW_TYPE ? (uint32_t)jsym_get_sleb64(&table) : 0;
        addend += first & NEW_ADDEND ? jsym_get_sleb64(&table) : 0;
        Elf64_Rela entry = {offset << (header & SHIFT_MASK), ELF64_R_INFO(symbol, type),
                            (int64_t)addend};
        out = jsym_put_bytes(out, &entry, sizeof entry);
    }
    return !table.failed;
}

/* Rewriting ------------------------------------------------------------------------------------ */

/* The same steps run twice, first only to measure. They read the old image and write the new. */
struct rewrite {
    const struct jsym_elf *elf;
    uint8_t *bytes; /* NULL when only measuring */
    uint64_t size;
    bool has_changed;     /* an empty table is rewritten too, and adds no bytes */
    bool lacks_a_library; /* the second run then leaves every compressed section as it is */
};

static uint8_t *claim(struct rewrite *new, Elf64_Shdr *header, uint64_t size)
{
    header->sh_offset = (new->size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    header->sh_size = size;
    new->size = header->sh_offset + size;
    new->has_changed = true;
    return new->bytes ? new->bytes + header->sh_offset : NULL;
}

static jitsym_status expand(struct rewrite *new, Elf64_Shdr *header)
{
    struct compressed compressed;
    uint64_t count;

    if (header->sh_type == SECTION_CREL) {
        struct jsym_cursor table = bytes_of(new->elf, header);
        if (!count_crel(table, &count))
            return JITSYM_ERROR_BAD_OBJECT;
        uint8_t *out = claim(new, header, count * sizeof(Elf64_Rela));
        header->sh_type = SHT_RELA;
        header->sh_entsize = sizeof(Elf64_Rela);
        header->sh_addralign = ALIGNMENT;
        return !out || decode_crel(table, out) ? JITSYM_OK : JITSYM_ERROR_BAD_OBJECT;
    }
    if (!jsym_is_compressed(new->elf, header))
        return JITSYM_OK;
    if (!read_compression_header(new->elf, header, &compressed))
        return JITSYM_ERROR_BAD_DEBUG_DATA;
    if (!new->bytes && !decompressor(compressed.method)) {
        if (errno == ENOMEM)
            return JITSYM_ERROR_NO_MEMORY;
        new->lacks_a_library = true;
    }
    if (new->lacks_a_library)
        return JITSYM_OK;
    uint8_t *out = claim(new, header, compressed.size);
    header->sh_flags &= ~(uint64_t)SHF_COMPRESSED;
    header->sh_addralign = compressed.alignment;
    return out ? decompress(&compressed, out) : JITSYM_OK;
}

/* Readers go by the names too. The new one is added to the end of the image. */
static void give_plain_name(struct rewrite *new, Elf64_Shdr *header, uint64_t table_offset)
{
    static const char *const prefixes[][2] = {
        {".crel", ".rela"}, {gnu_prefix, ".debug_"}, {".rela.zdebug_", ".rela.debug_"}};
    const char *name = jsym_elf_section_name(new->elf, header);

    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++) {
        if (!starts_with(name, prefixes[i][0]))
            continue;
        const char *rest = name + strlen(prefixes[i][0]);
        if (new->bytes)
            stpcpy(stpcpy((char *)new->bytes + new->size, prefixes[i][1]), rest);
        header->sh_name = (uint32_t)(new->size - table_offset);
        new->size += strlen(prefixes[i][1]) + strlen(rest) + 1;
    }
}

static jitsym_status rewrite(struct rewrite *new, Elf64_Shdr *headers)
{
    const struct jsym_elf *elf = new->elf;
    Elf64_Shdr *names = &headers[jsym_elf_names_section(elf)];
    jitsym_status status = JITSYM_OK;

    memcpy(headers, elf->sections, elf->section_count * sizeof *headers);
    new->size = elf->size;
    for (size_t i = 1; i < elf->section_count && !status; i++)
        status = new->size > JITSYM_MAX_OBJECT_SIZE ? JITSYM_ERROR_OBJECT_TOO_LARGE
                                                    : expand(new, &headers[i]);
    if (status || !new->has_changed)
        return status;

    uint8_t *out = claim(new, names, names->sh_size);
    if (out)
        memcpy(out, elf->section_names.at, names->sh_size);
    for (size_t i = 1; i < elf->section_count && new->size <= JITSYM_MAX_OBJECT_SIZE; i++)
        if (headers[i].sh_type == SHT_RELA || headers[i].sh_offset != elf->sections[i].sh_offset)
            give_plain_name(new, &headers[i], names->sh_offset);
    names->sh_size = new->size - names->sh_offset;
    return new->size > JITSYM_MAX_OBJECT_SIZE ? JITSYM_ERROR_OBJECT_TOO_LARGE : JITSYM_OK;
}

jitsym_status jsym_expand_sections(const struct jsym_elf *elf, uint8_t **bytes, size_t *size)
{
    struct rewrite new = {.elf = elf};
    Elf64_Shdr *headers = malloc(elf->section_count * sizeof *headers);
    jitsym_status status = headers ? rewrite(&new, headers) : JITSYM_ERROR_NO_MEMORY;

    free(headers);
    *bytes = NULL;
    if (status || !new.has_changed)
        return status;
    *bytes = new.bytes = calloc(1, new.size);
    if (!new.bytes)
        return JITSYM_ERROR_NO_MEMORY;
    memcpy(new.bytes, elf->bytes, elf->size);
    status = rewrite(&new, (Elf64_Shdr *)(new.bytes + ((uint8_t *)elf->sections - elf->bytes)));
    *size = new.size;
    return status;
}
