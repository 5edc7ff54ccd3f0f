/* The compact format: the records as they are, and the shared items that they name. A record starts
 * with its function's name, so the records double as the symbols' string table. */
#include "registrar/core/shared.h"
#include "registrar/symfile/image.h"

enum { PART_SHARED = JSYM_COMMON_PARTS };

/* The next item that the record names and this visit has not met, or NULL. Uses the record up. */
static inline const struct jsym_shared *next_new_item(struct jsym_record *record, uint64_t visit)
{
    while (record->shape_id || jsym_left(&record->file_ids)) {
        uint32_t id = record->shape_id ? record->shape_id : jsym_get_uleb(&record->file_ids);
        struct jsym_shared *item = jsym_shared_item(id);
        record->shape_id = 0;
        if (item->visit != visit) {
            item->visit = visit;
            return item;
        }
    }
    return NULL;
}

static void measure_records(const jitsym_function *functions, size_t count,
                            struct jsym_extent *extent)
{
    uint64_t visit = jsym_shared_new_visit();

    for (size_t i = 0; i < count; i++) {
        struct jsym_record record = jsym_function_record(&functions[i]);
        for (const struct jsym_shared *item; (item = next_new_item(&record, visit));) {
            extent->bytes[JSYM_PART_STRINGS] += item->length;
            extent->bytes[PART_SHARED] += sizeof(struct jsym_shared_entry);
        }
        extent->bytes[JSYM_PART_STRINGS] += functions[i].record_length;
    }
}

static void write_records(struct jsym_image *image, const jitsym_function *functions, size_t count)
{
    uint64_t visit = jsym_shared_new_visit();

    for (size_t i = 0; i < count; i++) {
        struct jsym_record record = jsym_function_record(&functions[i]);
        for (const struct jsym_shared *item; (item = next_new_item(&record, visit));) {
            struct jsym_shared_entry entry = {item->id, jsym_part_used(image, JSYM_PART_STRINGS),
                                              item->length};
            jsym_part_put(image, PART_SHARED, &entry, sizeof entry);
            jsym_part_put(image, JSYM_PART_STRINGS, item->bytes, item->length);
        }
        /* The record goes last: it ends in a zero, as a string table must. */
        jsym_image_put_symbol(image, &functions[i], jsym_part_used(image, JSYM_PART_STRINGS));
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
    .append_overhead =
        {{[JSYM_PART_STRINGS] = 128, [PART_SHARED] = 2 * sizeof(struct jsym_shared_entry)}},
    .measure = measure_records,
    .write = write_records,
};
