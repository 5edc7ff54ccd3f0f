/* An image: the bytes of one ELF symfile for a group of functions.
 *
 * A debugger may stop the process at any instruction and read an image, so one that is on the
 * descriptor's list changes only by steps that each leave it valid. An append writes past the ends
 * of the sections and then raises their sizes; an erasure turns the function's entries into inert
 * ones of the same length. */
#ifndef JSYM_IMAGE_H
#define JSYM_IMAGE_H

#include "format/compact.h"
#include "registrar/core/function.h"
#include "registrar/symfile/dwarf_types.h"

#include <stdatomic.h>

/* An image is made of parts, each of which grows at its end. A format adds its own to these. */
enum { JSYM_PART_SYMBOLS, JSYM_PART_STRINGS, JSYM_COMMON_PARTS, JSYM_MAX_PARTS = 9 };

enum { JSYM_MAX_VIEWS = 2 };

struct jsym_extent {
    size_t bytes[JSYM_MAX_PARTS];
    bool failed; /* memory ran out while measuring */
};

struct jsym_image {
    const struct jsym_format *format;
    uint8_t *bytes;
    uint32_t size;
    uint32_t view_size; /* each view's headers take this much, from the start of `bytes` on */
    struct {
        uint8_t *start;
        uint8_t *at;
        uint8_t *limit;
        uint8_t *content; /* where the functions start, after any preamble */
    } parts[JSYM_MAX_PARTS];
    uint32_t text_count;
    uint32_t latest_text; /* the section of the latest symbol, and its end */
    uintptr_t latest_text_end;
    uint32_t sorted_count;
    bool is_single; /* it was made for one function */
    bool has_types; /* as each variable needs */
    uintptr_t sentinel;
    const struct jsym_range *blanks; /* only while it is being made */
    size_t blank_count;
    /* Only in an image with room to spare: symbol numbers, hashed by address. */
    uint32_t lookup_mask;
    uint16_t *lookup;
    /* The format's notes. Measuring gets their memory, so that writing cannot fail. */
    struct jsym_word_map shared_items; /* by id */
    struct jsym_type_table types;
};

struct jsym_section_spec {
    uint8_t name; /* its offset in the format's section names */
    uint8_t type;
    uint8_t part;
};

/* The names with which every format's section names begin. */
#define JSYM_COMMON_SECTION_NAMES "\0.symtab\0.strtab\0.text\0"
enum { JSYM_NAME_SYMTAB = 1, JSYM_NAME_STRTAB = 9, JSYM_NAME_TEXT = 17, JSYM_NAME_OWN = 23 };

struct jsym_format {
    const char *magic;
    /* A second view is a second ELF header over the same parts, whose text sections have size 0. */
    unsigned view_count;
    const char *section_names;
    size_t section_names_size;
    /* Those after .symtab and .strtab. One may refer only to those before it. */
    const struct jsym_section_spec *sections;
    unsigned section_count;
    unsigned part_count;
    /* If given, the same format with more parts. An image gets that one only if its functions
     * need them, which `measure` shows by adding to the first. */
    const struct jsym_format *extended;
    /* What `begin` writes, at most. */
    struct jsym_extent preamble;
    /* About how much more a function takes when it is appended alone than when written in a group.
     */
    struct jsym_extent append_overhead;

    void (*begin)(struct jsym_image *image);
    /* Adds to `extent` at least what `write` will write for the same functions, symbols aside. */
    void (*measure)(struct jsym_image *image, const jitsym_function *functions, size_t count,
                    struct jsym_extent *extent);
    /* Calls jsym_image_put_symbol for each function in turn. */
    void (*write)(struct jsym_image *image, const jitsym_function *functions, size_t count);
    void (*erase)(struct jsym_image *image, uint32_t index);
};

extern const struct jsym_format jsym_dwarf_format;
extern const struct jsym_format jsym_compact_format;

enum { JSYM_MAX_FUNCTIONS_WITH_ROOM = 16384 };

struct jsym_image_contents {
    size_t count;                   /* of functions; at least one */
    const struct jsym_range *texts; /* rising and disjoint; each function lies in one */
    size_t text_count;
    /* Leave room to append about a quarter as much again, and `expected` too if it is given. Only
     * for up to JSYM_MAX_FUNCTIONS_WITH_ROOM. */
    bool with_room;
    const jitsym_function *expected;
    const void *descriptor;
    const void *control;
    uintptr_t sentinel; /* if not 0, an address that each variable's location reads */
    /* Only for jsym_image_create: ranges that each DWARF unit claims besides its functions. */
    const struct jsym_range *blanks;
    size_t blank_count;
};

/* Takes the functions by rising address. Returns false if memory has run out. */
bool jsym_image_create(struct jsym_image *image, const struct jsym_format *format,
                       const jitsym_function *functions,
                       const struct jsym_image_contents *contents);

/* The same in steps: measure each chunk of functions, allocate, write the same chunks, finish.
 * The image can be destroyed after any step. `is_single`: there is one function in all. */
void jsym_image_init(struct jsym_image *image, const struct jsym_format *format, bool is_single);
void jsym_image_measure(struct jsym_image *image, const jitsym_function *functions, size_t count,
                        struct jsym_extent *extent);
bool jsym_image_allocate(struct jsym_image *image, struct jsym_extent *extent,
                         const struct jsym_image_contents *contents);
void jsym_image_write(struct jsym_image *image, const jitsym_function *functions, size_t count);
void jsym_image_finish(struct jsym_image *image);

void jsym_image_destroy(struct jsym_image *image);

/* Makes an image that was created for one function, and is on no list, hold another in its place.
 * That saves writing the headers. Returns false if the function does not fit. */
bool jsym_image_reuse(struct jsym_image *image, const jitsym_function *function);

struct jsym_range jsym_image_text(const struct jsym_image *image, uint32_t index);
bool jsym_image_covers(const struct jsym_image *image, const jitsym_function *function);
bool jsym_image_has_room(struct jsym_image *image, const jitsym_function *function);

/* The text section that starts last at or below the address, or else the first. */
uint32_t jsym_image_text_below(const struct jsym_image *image, uintptr_t address);

/* Moves a text section's end, but not into the next. */
void jsym_image_end_text_at(struct jsym_image *image, uint32_t index, uintptr_t end);

/* The image must cover the function and have room for it. */
void jsym_image_append(struct jsym_image *image, const jitsym_function *function);

bool jsym_image_holds(const struct jsym_image *image, const jitsym_function *function);

/* Returns the number of its symbol, or 0 if the image does not hold the function. */
uint32_t jsym_image_erase(struct jsym_image *image, const jitsym_function *function);

/* Says of an erased function that a debugger may have read it. */
void jsym_image_note_known(struct jsym_image *image, uint32_t number);

/* Finds where each of those lay. The others' places may hold live functions of the same image.
 * `*position` is 0 at first. */
bool jsym_image_next_erased(const struct jsym_image *image, uint32_t *position,
                            struct jsym_range *range);

/* For an image with one view and one text section: says that the code follows the image's bytes. */
void jsym_image_expect_code(struct jsym_image *image);

/* An ELF header with no sections, which is a valid file by itself. */
void jsym_put_elf_header(Elf64_Ehdr *header);

/* For formats ---------------------------------------------------------------------------------- */

static inline uint32_t jsym_part_used(const struct jsym_image *image, unsigned part)
{
    return (uint32_t)(image->parts[part].at - image->parts[part].start);
}

static inline void jsym_part_put(struct jsym_image *image, unsigned part, const void *bytes,
                                 size_t length)
{
    image->parts[part].at = jsym_put_bytes(image->parts[part].at, bytes, length);
}

/* `name` is an offset in JSYM_PART_STRINGS. */
void jsym_image_put_symbol(struct jsym_image *image, const jitsym_function *function,
                           uint32_t name);

static inline Elf64_Sym *jsym_image_latest_symbol(const struct jsym_image *image)
{
    return (Elf64_Sym *)image->parts[JSYM_PART_SYMBOLS].at - 1;
}

/* Stores eight bytes with one instruction, after all earlier stores and before all later ones. A
 * debugger stops the thread before it looks, so only the compiler's order matters. */
static inline void jsym_store_at_once(void *place, uint64_t value)
{
    atomic_signal_fence(memory_order_seq_cst);
    jsym_store_word(place, value);
    atomic_signal_fence(memory_order_seq_cst);
}

/* The same for the first `length` of eight bytes. */
static inline void jsym_patch_at_once(void *place, const void *bytes, size_t length)
{
    uint64_t word;

    memcpy(&word, place, sizeof word);
    memcpy(&word, bytes, length);
    jsym_store_at_once(place, word);
}

#endif
