/* The compact format: the records as they are, and the shared items that they name. A record starts
 * with its function's name, so the records double as the symbols' string table. */
#include "registrar/core/shared.h"
#include "registrar/symfile/image.h"

enum { PART_SHARED = JSYM_COMMON_PARTS };

/* Meets each shared item once, to measure it or to write it. */
struct pass {
    uint64_t visit;
    void (*add)(void *target, const struct jsym_shared *item);
    void *target;
};

static void measure_item(void *target, const struct jsym_shared *item)
{
    struct jsym_extent *extent = target;

    extent->bytes[JSYM_PART_STRINGS] += item->length;
    extent->bytes[PART_SHARED] += sizeof(struct jsym_shared_entry);
}

static void write_item(void *image, const struct jsym_shared *item)
{
    struct jsym_shared_entry entry = {item->id, jsym_part_used(image, JSYM_PART_STRINGS),
                                      item->length};

    jsym_part_put(image, PART_SHARED, &entry, sizeof entry);
    jsym_part_put(image, JSYM_PART_STRINGS, item->value, item->length);
}

static inline void add_item_once(const struct pass *pass, uint32_t id)
{
    if (id && jsym_shared_item(id)->visit != pass->visit) {
        jsym_shared_item(id)->visit = pass->visit;
        pass->add(pass->target, jsym_shared_item(id));
    }
}

static inline void add_items(const struct pass *pass, const jitsym_function *function)
{
    add_item_once(pass, function->shape_id);
    add_item_once(pass, function->first_file_id);
    if (function->file_count > 1)
        for (struct jsym_cursor ids = jsym_function_record(function).file_ids; jsym_left(&ids);)
            add_item_once(pass, jsym_get_uleb(&ids));
}

static void measure_records(const struct jsym_image *image, const jitsym_function *functions,
                            size_t count, struct jsym_extent *extent)
{
    struct pass pass = {jsym_shared_new_visit(), measure_item, extent};

    (void)image;
    for (size_t i = 0; i < count; i++) {
        add_items(&pass, &functions[i]);
        extent->bytes[JSYM_PART_STRINGS] += functions[i].record_length;
    }
}

static void write_compact_records(struct jsym_image *image, const jitsym_function *functions,
                                  size_t count)
{
    struct pass pass = {jsym_shared_new_visit(), write_item, image};

    for (size_t i = 0; i < count; i++) {
        add_items(&pass, &functions[i]);
        /* The record goes last: it ends in a zero, as a string table must. */
        jsym_image_put_symbol(image, &functions[i], jsym_part_used(image, JSYM_PART_STRINGS));
        /* GDB passes over a section symbol, so `break NAME` finds only the function's entry. */
        if (functions[i].flags & JSYM_IS_LATER_PIECE)
            jsym_image_latest_symbol(image)->st_info = ELF64_ST_INFO(STB_GLOBAL, STT_SECTION);
        jsym_part_put(image, JSYM_PART_STRINGS, functions[i].record, functions[i].record_length);
    }
}

static const char compact_section_names[] = JSYM_COMMON_SECTION_NAMES ".jitsym.shared";
static const struct jsym_section_spec shared_section = {JSYM_NAME_OWN, SHT_PROGBITS, PART_SHARED};

const struct jsym_format jsym_compact_format = {
    .magic = JSYM_MAGIC_COMPACT,
    .view_count = 2,
    .section_names = compact_section_names,
    .section_names_size = sizeof compact_section_names,
    .sections = &shared_section,
    .section_count = 1,
    .part_count = PART_SHARED + 1,
    .append_overhead =
        {{[JSYM_PART_STRINGS] = 128, [PART_SHARED] = 2 * sizeof(struct jsym_shared_entry)}},
    .measure = measure_records,
    .write = write_compact_records,
};
