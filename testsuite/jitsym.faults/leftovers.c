#include "testsuite/jitsym.faults/leftovers.h"

#include "format/bytes.h"
#include "testsuite/unit/support/jit_interface.h"
#include "testsuite/unit/support/require.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <ftw.h>
#include <unistd.h>

static struct leftovers found;
static size_t gmon_bins, gmon_symbols;

static uint32_t word_at(const uint8_t *bytes)
{
    uint32_t word;

    memcpy(&word, bytes, sizeof word);
    return word;
}

static void read_listing(const uint8_t *bytes, size_t size)
{
    const char *line = (const char *)bytes;

    for (const char *end; (end = strchr(line, '\n')); line = end + 1, found.items++)
        REQUIRE(fnmatch("[0-9a-f]* [0-9a-f]* [a-z]*", line, 0) == 0, "bad line: %s", line);
    found.torn += line != (const char *)bytes + size;
}

/* Both formats begin a record with its id and size, and call a load 0. In perf's, the loads of one
 * function share an index. */
static void read_dump(const uint8_t *bytes, size_t size)
{
    enum { PREFIX = 16, LAST_ID = 4, INDEX_AT = 48 };
    size_t index = 0;

    if (!size)
        return;
    REQUIRE(size >= PREFIX && (!memcmp(bytes, "DTiJ", 4) || !memcmp(bytes, "jItO", 4)),
            "no header");
    size_t at = word_at(bytes + 8);
    for (; at + PREFIX <= size && at + word_at(bytes + at + 4) <= size;
         at += word_at(bytes + at + 4)) {
        REQUIRE(word_at(bytes + at) <= LAST_ID && word_at(bytes + at + 4) >= PREFIX, "bad record");
        if (word_at(bytes + at) == 0) {
            found.items += *bytes != 'D' || word_at(bytes + at + INDEX_AT) != index;
            index = *bytes == 'D' ? word_at(bytes + at + INDEX_AT) : 0;
        }
    }
    found.torn += at != size;
}

static void read_elf(const uint8_t *bytes, size_t size)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)bytes;

    REQUIRE(size >= sizeof *header &&
                header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr) <= size,
            "an ELF file is cut off");
    struct elf elf = parse_elf(bytes);
    for (const Elf64_Shdr *s = elf.sections; s < elf.sections + elf.section_count; s++)
        REQUIRE(s->sh_type == SHT_NOBITS || s->sh_offset + s->sh_size <= size, "a section is cut");
    found.items++;
}

static void read_gmon_symbols(const uint8_t *bytes, size_t size)
{
    read_elf(bytes, size);
    gmon_symbols = parse_elf(bytes).symbol_count - 1;
}

static void read_gmon(const uint8_t *bytes, size_t size)
{
    enum { HEADER = 20, BIN_COUNT_AT = 17, HISTOGRAM = 41, ARC = 21 };

    REQUIRE(size >= HEADER + HISTOGRAM, "no histogram");
    gmon_bins = word_at(bytes + HEADER + BIN_COUNT_AT);
    size_t arcs_at = HEADER + HISTOGRAM + 2 * gmon_bins;
    REQUIRE(arcs_at <= size && (size - arcs_at) % ARC == 0, "gmon.out is cut off");
    found.items++;
}

static void read_protobuf(const uint8_t *bytes, size_t size)
{
    enum { BEFORE = 15, AFTER = 8 }; /* gzip's framing of one stored block */

    REQUIRE(size > BEFORE + AFTER && word_at(bytes + size - 4) == size - BEFORE - AFTER,
            "the gzip file is cut off");
    struct jsym_cursor cursor = jsym_cursor_over(bytes + BEFORE, size - BEFORE - AFTER);
    do {
        bool has_length = jsym_get_uleb(&cursor) & 7;
        uint64_t value = jsym_get_uleb(&cursor);
        REQUIRE(!cursor.failed && (!has_length || value <= jsym_left(&cursor)), "a field is cut");
        cursor.at += has_length ? value : 0;
    } while (jsym_left(&cursor));
    found.items++;
}

static void read_folded(const uint8_t *bytes, size_t size)
{
    REQUIRE(!size || bytes[size - 1] == '\n', "the last stack is cut off");
    found.items++;
}

static void read_file(const char *path, const char *name, size_t size)
{
    static const struct {
        const char *pattern;
        void (*read)(const uint8_t *bytes, size_t size);
    } readers[] = {{"*.map", read_listing}, {"*.txt", read_listing},       {"*.dump", read_dump},
                   {"*.o", read_elf},       {"*.syms", read_gmon_symbols}, {"*.out", read_gmon},
                   {"*.pb", read_protobuf}, {"*.folded", read_folded}};
    size_t row = 0;

    while (row < COUNT_OF(readers) && fnmatch(readers[row].pattern, name, FNM_PERIOD) != 0)
        row++;
    if (row == COUNT_OF(readers)) {
        found.temporary++;
        return;
    }
    uint8_t *bytes = zeroed(size + 1, 1);
    int fd = open(path, O_RDONLY);
    REQUIRE(read(fd, bytes, size) == (ssize_t)size, "cannot read %s", path);
    close(fd);
    readers[row].read(bytes, size);
    free(bytes);
}

static int take_entry(const char *path, const struct stat *status, int type, struct FTW *where)
{
    if (!where->level)
        return 0;
    bool is_source = strstr(path, "/jitsym-src-");
    found.has_text_folder |= is_source;
    found.texts += is_source && where->level > 1;
    if (!is_source && type == FTW_F)
        read_file(path, path + where->base, (size_t)status->st_size);
    return remove(path);
}

struct leftovers collect_leftovers(const char *folder)
{
    found = (struct leftovers){0};
    gmon_bins = gmon_symbols = 0;
    REQUIRE(nftw(folder, take_entry, 8, FTW_DEPTH | FTW_PHYS) == 0, "cannot empty %s", folder);
    REQUIRE(gmon_bins == gmon_symbols, "gprof's files have %zu bins and %zu symbols", gmon_bins,
            gmon_symbols);
    return found;
}
