/* The header that every jitsym symfile carries, and the decoder of compact symfiles.
 * docs/compact-format.md is the specification. */
#ifndef JSYM_COMPACT_H
#define JSYM_COMPACT_H

#include "format/arch.h"
#include "format/record.h"

#include <elf.h>

#define JSYM_MAGIC_COMPACT "JITSYM:C"
#define JSYM_MAGIC_DWARF "JITSYM:D"
#define JSYM_MAGIC_NAMES_VIEW "JITSYM:N"

enum { JSYM_COMPACT_VERSION = 1 };

/* Follows the ELF header. Addresses are those of the JIT's process. */
struct jsym_symfile_header {
    char magic[8];
    uint32_t version;
    uint32_t sorted_count; /* this many functions come first, by rising address */
    uint64_t start;        /* all functions lie in [start, end) */
    uint64_t end;
    uint64_t descriptor; /* the __jit_debug_descriptor that lists this symfile */
    uint64_t control;    /* the block through which gdb-scripts/jitsym.py talks to the library */
};

enum {
    JSYM_SECTION_SYMBOLS = 1,
    JSYM_SECTION_STRINGS = 2, /* names; in a compact symfile, whole records and shared items */
    JSYM_SECTION_SHARED = 3
};

/* An entry of JSYM_SECTION_SHARED. Of several with one id, the last holds. */
struct jsym_shared_entry {
    uint32_t id;
    uint32_t offset; /* in JSYM_SECTION_STRINGS */
    uint32_t length;
};

/* Where a symfile's bytes come from: a buffer, or another process. */
struct jsym_byte_source {
    bool (*read)(void *context, uint64_t address, void *buffer, size_t length);
    void *context;
    uint64_t address;
    uint64_t size;
};

/* A section, checked to lie inside the symfile. */
struct jsym_compact_section {
    uint64_t offset;
    uint32_t size;
};

struct jsym_compact {
    struct jsym_byte_source source;
    struct jsym_symfile_header header;
    const struct jsym_arch *arch;
    struct jsym_compact_section symbols, strings, shared;
    uint32_t function_count; /* removed ones included */
    uint32_t shared_count;
};

struct jsym_compact_function {
    uint64_t start;
    uint32_t size;
    uint16_t text_section;              /* 0: the function was removed */
    struct jsym_compact_section record; /* may reach past the record's end */
};

enum jsym_compact_verdict {
    JSYM_COMPACT_OK,
    JSYM_COMPACT_FOREIGN,
    JSYM_COMPACT_TOO_NEW, /* by its version or its architecture */
    JSYM_COMPACT_DAMAGED
};

enum jsym_compact_verdict jsym_compact_open(struct jsym_byte_source source,
                                            struct jsym_compact *compact);

/* These return false on damage, and the searches also when there is no match. */
bool jsym_compact_read(const struct jsym_compact *compact, struct jsym_compact_section section,
                       void *buffer);
bool jsym_compact_function_at(const struct jsym_compact *compact, uint32_t index,
                              struct jsym_compact_function *function);
bool jsym_compact_find_function(const struct jsym_compact *compact, uint64_t address,
                                struct jsym_compact_function *function);
bool jsym_compact_shared_at(const struct jsym_compact *compact, uint32_t index, uint32_t *id,
                            struct jsym_compact_section *item);
bool jsym_compact_find_shared(const struct jsym_compact *compact, uint32_t id,
                              struct jsym_compact_section *item);

#endif
