#include "registrar/symfile/dwarf_cached_types.h"

#include "registrar/symfile/dwarf_layout.h"

enum { CACHED_TYPES_OFFSET = 300, FEWEST_CACHED_TYPE_BYTES = 1024, INERT_ENTRY_BYTES = 2 };

__attribute__((noinline)) void jsym_measure_cached_types(struct jsym_type_table *table,
                                                         const struct jsym_unit *unit,
                                                         const jitsym_function *function,
                                                         struct jsym_extent *extent)
{
    const jitsym_types *set = jsym_has_scopes(function) ? jsym_read_scopes(function).types : NULL;
    size_t head = UNIT_BYTES - 1 + unit_strings_size(unit) + WORD_TYPE_BYTES;
    bool can_cache = set && head + INERT_ENTRY_BYTES <= CACHED_TYPES_OFFSET;
    size_t more = 0;

    if (!can_cache || table->cached.set_serial != set->serial ||
        table->cached.revision != jsym_type_revision) {
        jsym_word_map_clear(&table->entries);
        table->cached = (struct jsym_cached_types){0};
    }
    extent->failed |= set && !jsym_measure_types(table, function, &more);
    extent->bytes[PART_INFO] += table->cached.length + more;
    if (can_cache && table->cached.length + more >= FEWEST_CACHED_TYPE_BYTES) {
        table->cached.set_serial = set->serial;
        table->cached.revision = jsym_type_revision;
        extent->bytes[PART_INFO] += CACHED_TYPES_OFFSET - head;
    }
}

void jsym_write_cached_types(struct jsym_image *image, const jitsym_function *function)
{
    uint8_t *out = image->parts[PART_INFO].at;
    struct jsym_sink info = {image->parts[PART_INFO].start,
                             CACHED_TYPES_OFFSET + image->types.cached.length};
    size_t padding = CACHED_TYPES_OFFSET - jsym_part_used(image, PART_INFO) - INERT_ENTRY_BYTES;

    *out++ = ABBREV_ERASED;
    *out++ = (uint8_t)padding;
    memset(out, 0, padding);
    jsym_put_types(&image->types, function, &info);
    image->types.cached.length = (uint32_t)(info.at - CACHED_TYPES_OFFSET);
    image->parts[PART_INFO].at = info.section + info.at;
}
