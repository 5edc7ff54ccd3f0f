#include "registrar/symfile/dwarf_erase.h"

#include "registrar/symfile/dwarf_frame.h"
#include "registrar/symfile/dwarf_layout.h"
#include "registrar/symfile/dwarf_line.h"

static void erase_entry(uint8_t *entry)
{
    struct jsym_cursor rest = jsym_cursor_over(entry + FUNCTION_ENTRY_BYTES, DECLARATION_BOUND);
    uint8_t head[] = {ABBREV_ERASED, 0};

    if (*entry == ABBREV_DECLARED_FUNCTION || *entry == ABBREV_DECLARED_MANGLED_FUNCTION) {
        jsym_get_uleb(&rest);
        jsym_get_uleb(&rest);
    }
    head[1] = (uint8_t)(rest.at - entry - sizeof head);
    jsym_patch_at_once(entry, head, sizeof head);
}

void jsym_erase_dwarf_function(struct jsym_image *image, uint32_t index)
{
    struct places places;
    uint64_t start;

    memcpy(&places, image->parts[PART_PLACES].start + index * sizeof places, sizeof places);
    __builtin_prefetch(image->parts[PART_INFO].start + places.entry, 1);
    __builtin_prefetch(image->parts[PART_RANGES].start + places.range, 1);
    __builtin_prefetch(image->parts[PART_FRAME].start + places.fde, 1);
    if (places.sequences_length)
        jsym_erase_sequences(image->parts[PART_LINE].start + places.sequences,
                             places.sequences_length);
    uint8_t *entry = image->parts[PART_INFO].start + places.entry;
    if (*entry >= JSYM_FIRST_SCOPES_ABBREV)
        jsym_erase_scopes(entry, image->parts[PART_LOCATIONS].start, image->parts[PART_LINE].start);
    else
        erase_entry(entry);
    if (places.fde)
        jsym_erase_fde(image->parts[PART_FRAME].start + places.fde);

    uint8_t *range = image->parts[PART_RANGES].start + places.range;
    memcpy(&start, range, sizeof start);
    jsym_store_at_once(range + sizeof start, start);
}
