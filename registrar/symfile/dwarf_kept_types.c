#include "registrar/symfile/dwarf_kept_types.h"

#include "registrar/symfile/dwarf_layout.h"

enum { KEPT_TYPES_OFFSET = 300, FEWEST_KEPT_TYPE_BYTES = 1024, INERT_ENTRY_BYTES = 2 };

__attribute__((noinline)) void jsym_measure_kept_types(struct jsym_type_table *table,
                                                       const struct jsym_unit *unit,
                                                       const jitsym_function *function,
                                                       struct jsym_extent *extent)
{
    const jitsym_types *set = jsym_has_scopes(function) ? jsym_read_scopes(function).types : NULL;
    size_t head = UNIT_BYTES - 1 + unit_strings_size(unit) + WORD_TYPE_BYTES;
    bool can_keep = set && head + INERT_ENTRY_BYTES <= KEPT_TYPES_OFFSET;
    size_t more = 0;

    if (!can_keep || table->kept.set_serial != set->serial ||
        table->kept.revision != jsym_type_revision) {
        jsym_word_map_clear(&table->entries);
        table->kept = (struct jsym_kept_types){0};
    }
    extent->failed |= set && !jsym_measure_types(table, function, &more);
    extent->bytes[PART_INFO] += table->kept.length + more;
    if (can_keep && table->kept.length + more >= FEWEST_KEPT_TYPE_BYTES) {
        table->kept.set_serial = set->serial;
        table->kept.revision = jsym_type_revision;
        extent->bytes[PART_INFO] += KEPT_TYPES_OFFSET - head;
    }
}

void jsym_write_kept_types(struct jsym_image *image, const jitsym_function *function)
{
    uint8_t *out = image->parts[PART_INFO].at;
    struct jsym_sink info = {image->parts[PART_INFO].start,
                             KEPT_TYPES_OFFSET + image->types.kept.length};
    size_t padding = KEPT_TYPES_OFFSET - jsym_part_used(image, PART_INFO) - INERT_ENTRY_BYTES;

    *out++ = ABBREV_ERASED;
    *out++ = (uint8_t)padding;
    memset(out, 0, padding);
    jsym_put_types(&image->types, function, &info);
    image->types.kept.length = (uint32_t)(info.at - KEPT_TYPES_OFFSET);
    image->parts[PART_INFO].at = info.section + info.at;
}
