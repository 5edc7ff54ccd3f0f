/* The compact format: the records as they are, and the shared items that they name. A record starts
 * with its function's name, so the records double as the symbols' string table. */
#include "registrar/core/shared.h"
#include "registrar/symfile/image.h"

enum { PART_SHARED = JSYM_COMMON_PARTS };

/* How far a shared item has come, in the image's notes. */
enum { UNSEEN, MEASURED, WRITTEN };

struct pass {
    struct jsym_image *image;
    struct jsym_extent *extent; /* NULL when writing */
    bool may_repeat;            /* one function's items are all different */
    uint32_t latest_shape, latest_file;
};

static void measure_item(struct jsym_extent *extent, const struct jsym_shared *item)
{
    extent->bytes[JSYM_PART_STRINGS] += item->length;
    extent->bytes[PART_SHARED] += sizeof(struct jsym_shared_entry);
}

static void write_item(struct jsym_image *image, const struct jsym_shared *item)
{
    struct jsym_shared_entry entry = {item->id, jsym_part_used(image, JSYM_PART_STRINGS),
                                      item->length};

    jsym_part_put(image, PART_SHARED, &entry, sizeof entry);
    jsym_part_put(image, JSYM_PART_STRINGS, item->value, item->length);
}

static bool is_first_use(const struct pass *pass, uint32_t id)
{
    struct jsym_word_map *notes = &pass->image->shared_items;
    unsigned state = pass->extent ? MEASURED : WRITTEN;

    if (jsym_word_map_get(notes, id) == state)
        return false;
    if (!jsym_word_map_set(notes, id, state) && pass->extent)
        pass->extent->failed = true;
    return true;
}

static inline void add_item_once(const struct pass *pass, uint32_t id)
{
    if (!id || (pass->may_repeat && !is_first_use(pass, id)))
        return;
    if (pass->extent)
        measure_item(pass->extent, jsym_shared_item(id));
    else
        write_item(pass->image, jsym_shared_item(id));
}

static inline void add_items(struct pass *pass, const jitsym_function *function)
{
    const uint8_t *id = function->record + function->file_ids;

    if (function->shape_id != pass->latest_shape)
        add_item_once(pass, pass->latest_shape = function->shape_id);
    if (function->file_count > 1)
        for (unsigned i = 0; i < function->file_count; i++)
            add_item_once(pass, jsym_take_uleb(&id));
    else if (function->first_file_id != pass->latest_file)
        add_item_once(pass, pass->latest_file = function->first_file_id);
}

static void measure_records(struct jsym_image *image, const jitsym_function *functions,
                            size_t count, struct jsym_extent *extent)
{
    struct pass pass = {.image = image, .extent = extent, .may_repeat = count > 1};

    for (size_t i = 0; i < count; i++) {
        add_items(&pass, &functions[i]);
        extent->bytes[JSYM_PART_STRINGS] += functions[i].record_length;
    }
}

static void write_compact_records(struct jsym_image *image, const jitsym_function *functions,
                                  size_t count)
{
    struct pass pass = {.image = image, .may_repeat = count > 1};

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
        {.bytes =
             {[JSYM_PART_STRINGS] = 128, [PART_SHARED] = 2 * sizeof(struct jsym_shared_entry)}},
    .measure = measure_records,
    .write = write_compact_records,
};
