/* libdwarf 20210528 frees a block twice if a range list is damaged, so the lists are read here. */
#include "registrar/object/ranges.h"

#include "registrar/object/numbers.h"

struct list {
    const struct jsym_unit *unit;
    struct jsym_cursor at;
    Dwarf_Addr base;
    uint64_t start, end; /* of the latest entry */
};

static uint64_t get_address(struct list *list)
{
    return jsym_get_fixed(&list->at, sizeof(uint64_t));
}

static uint64_t get_indexed_address(struct list *list)
{
    Dwarf_Addr address = 0;

    if (dw.debug_addr_index_to_addr(list->unit->root, jsym_get_uleb64(&list->at), &address, NULL))
        jsym_fail(&list->at);
    return address;
}

/* These two return false at the list's end. An entry that sets the base is an empty range. */
static bool next_dwarf4_entry(struct list *list)
{
    uint64_t start = get_address(list);
    uint64_t end = get_address(list);

    if (start == UINT64_MAX) {
        list->base = list->start = list->end = end;
    } else {
        list->start = list->base + start;
        list->end = list->base + end;
    }
    return start || end;
}

static bool next_dwarf5_entry(struct list *list)
{
    unsigned kind = jsym_get_u8(&list->at);
    bool is_indexed = kind <= DW_RLE_startx_length;
    uint64_t (*get)(struct list *) = is_indexed ? get_indexed_address : get_address;

    switch (kind) {
    case DW_RLE_end_of_list:
        return false;
    case DW_RLE_base_addressx:
    case DW_RLE_base_address:
        list->base = list->start = list->end = get(list);
        break;
    case DW_RLE_startx_endx:
    case DW_RLE_start_end:
        list->start = get(list);
        list->end = get(list);
        break;
    case DW_RLE_startx_length:
    case DW_RLE_start_length:
        list->start = get(list);
        list->end = list->start + jsym_get_uleb64(&list->at);
        break;
    case DW_RLE_offset_pair:
        list->start = list->base + jsym_get_uleb64(&list->at);
        list->end = list->base + jsym_get_uleb64(&list->at);
        break;
    default:
        jsym_fail(&list->at);
    }
    return true;
}

static struct jsym_cursor find_list(const struct jsym_unit *unit, uint64_t value, Dwarf_Half form)
{
    struct jsym_cursor section = unit->version < 5 ? unit->dwarf->ranges : unit->dwarf->range_lists;
    Dwarf_Unsigned base = UINT64_MAX;

    if (form != DW_FORM_rnglistx)
        return jsym_cursor_from(section, value);
    jsym_get_attribute(unit->root, DW_AT_rnglists_base, &base, NULL);
    struct jsym_cursor offsets = jsym_cursor_from(section, base);
    struct jsym_cursor slot = jsym_cursor_from(offsets, value * unit->offset_size);
    uint64_t offset = jsym_get_fixed(&slot, unit->offset_size == 8 ? 8 : 4);
    return slot.failed ? slot : jsym_cursor_from(offsets, offset);
}

void jsym_entry_ranges(const struct jsym_unit *unit, Dwarf_Die die, jsym_range_visitor *visit,
                       void *context)
{
    struct jsym_dwarf *dwarf = unit->dwarf;
    enum Dwarf_Form_Class class;
    Dwarf_Unsigned value;
    Dwarf_Addr start, end;
    Dwarf_Half form;

    if (!jsym_get_attribute(die, DW_AT_ranges, &value, &form)) {
        if (dw.lowpc(die, &start, NULL) || dw.highpc_b(die, &end, &form, &class, NULL))
            return;
        end += class == DW_FORM_CLASS_CONSTANT ? start : 0;
        if (start < end)
            visit(context, start, end);
        return;
    }
    struct list list = {.unit = unit, .at = find_list(unit, value, form)};
    dw.lowpc(unit->root, &list.base, NULL);
    /* Entries can share a list, so a small object could otherwise ask for any amount of work. */
    for (; dwarf->ranges_read < JITSYM_MAX_ROWS; dwarf->ranges_read++) {
        if (!(unit->version < 5 ? next_dwarf4_entry : next_dwarf5_entry)(&list) || list.at.failed)
            break;
        if (list.start < list.end)
            visit(context, list.start, list.end);
    }
    dwarf->failed |= list.at.failed;
}
