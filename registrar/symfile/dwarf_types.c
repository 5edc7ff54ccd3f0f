#include "registrar/symfile/dwarf_types.h"

#include "format/dwarf.h"

enum {
    ABBREV_BASE = JSYM_FIRST_TYPE_ABBREV,
    ABBREV_VOID_POINTER,
    ABBREV_POINTER,
    ABBREV_ARRAY,
    ABBREV_BOUNDS,
    ABBREV_NAMED,
    ABBREV_STRUCT,
    ABBREV_MEMBER,
    ABBREV_ENUM,
    ABBREV_SIGNED_ENUMERATOR,
    ABBREV_UNSIGNED_ENUMERATOR,
    ABBREV_EMPTY_STRUCT,
    ABBREV_EMPTY_ENUM
};

/* clang-format off */
#define SIZE DW_AT_byte_size, DW_FORM_udata

static const uint8_t type_abbreviations[] = {
    ABBREV_BASE, DW_TAG_base_type, DW_CHILDREN_no, JSYM_AT_NAME, SIZE,
    DW_AT_encoding, DW_FORM_data1, 0, 0,
    ABBREV_VOID_POINTER, DW_TAG_pointer_type, DW_CHILDREN_no, SIZE, 0, 0,
    ABBREV_POINTER, DW_TAG_pointer_type, DW_CHILDREN_no, SIZE, JSYM_AT_TYPE, 0, 0,
    ABBREV_ARRAY, DW_TAG_array_type, DW_CHILDREN_yes, JSYM_AT_TYPE, 0, 0,
    ABBREV_BOUNDS, DW_TAG_subrange_type, DW_CHILDREN_no, DW_AT_count, DW_FORM_udata, 0, 0,
    ABBREV_NAMED, DW_TAG_typedef, DW_CHILDREN_no, JSYM_AT_NAME, JSYM_AT_TYPE, 0, 0,
    ABBREV_STRUCT, DW_TAG_structure_type, DW_CHILDREN_yes, JSYM_AT_NAME, SIZE, 0, 0,
    ABBREV_MEMBER, DW_TAG_member, DW_CHILDREN_no, JSYM_AT_NAME, JSYM_AT_TYPE,
    DW_AT_data_member_location, DW_FORM_udata, 0, 0,
    ABBREV_ENUM, DW_TAG_enumeration_type, DW_CHILDREN_yes, JSYM_AT_NAME, SIZE, JSYM_AT_TYPE, 0, 0,
    ABBREV_SIGNED_ENUMERATOR, DW_TAG_enumerator, DW_CHILDREN_no, JSYM_AT_NAME,
    DW_AT_const_value, DW_FORM_sdata, 0, 0,
    ABBREV_UNSIGNED_ENUMERATOR, DW_TAG_enumerator, DW_CHILDREN_no, JSYM_AT_NAME,
    DW_AT_const_value, DW_FORM_udata, 0, 0,
    ABBREV_EMPTY_STRUCT, DW_TAG_structure_type, DW_CHILDREN_no, JSYM_AT_NAME, SIZE, 0, 0,
    ABBREV_EMPTY_ENUM, DW_TAG_enumeration_type, DW_CHILDREN_no, JSYM_AT_NAME, SIZE,
    JSYM_AT_TYPE, 0, 0,
    0
};
/* clang-format on */
#undef SIZE

_Static_assert(sizeof type_abbreviations <= JSYM_TYPE_ABBREVIATIONS_BOUND, "the bound holds");

uint8_t *jsym_put_type_abbreviations(uint8_t *out)
{
    return jsym_put_bytes(out, type_abbreviations, sizeof type_abbreviations);
}

static void put_members(struct jsym_sink *info, const jitsym_type *type)
{
    for (const struct jsym_type_member *member = type->members; member; member = member->next) {
        if (type->encoding == DW_ATE_signed) {
            jsym_sink_named(info, ABBREV_SIGNED_ENUMERATOR, member->name);
            jsym_sink_sleb(info, member->value);
        } else {
            jsym_sink_named(info, member->type ? ABBREV_MEMBER : ABBREV_UNSIGNED_ENUMERATOR,
                            member->name);
            jsym_put_type_reference(info, member->type);
            jsym_sink_uleb(info, (uint64_t)member->value);
        }
    }
    if (type->members)
        jsym_sink_byte(info, 0);
}

static void put_type(struct jsym_sink *info, const jitsym_type *type)
{
    switch (type->kind) {
    case JSYM_TYPE_BASE:
        jsym_sink_named(info, ABBREV_BASE, type->name);
        jsym_sink_uleb(info, type->size);
        jsym_sink_byte(info, type->encoding);
        return;
    case JSYM_TYPE_ARRAY:
        jsym_sink_byte(info, ABBREV_ARRAY);
        jsym_put_type_reference(info, type->target);
        jsym_sink_byte(info, ABBREV_BOUNDS);
        jsym_sink_uleb(info, type->count);
        jsym_sink_byte(info, 0);
        return;
    case JSYM_TYPE_NAMED:
        jsym_sink_named(info, ABBREV_NAMED, type->name);
        jsym_put_type_reference(info, type->target);
        return;
    case JSYM_TYPE_POINTER:
        jsym_sink_byte(info, type->target ? ABBREV_POINTER : ABBREV_VOID_POINTER);
        break;
    case JSYM_TYPE_STRUCT:
        jsym_sink_named(info, type->members ? ABBREV_STRUCT : ABBREV_EMPTY_STRUCT, type->name);
        break;
    case JSYM_TYPE_ENUM:
        jsym_sink_named(info, type->members ? ABBREV_ENUM : ABBREV_EMPTY_ENUM, type->name);
        break;
    }
    jsym_sink_uleb(info, type->size);
    jsym_put_type_reference(info, type->target);
    put_members(info, type);
}

/* Types that have their place in the section, and wait to be written there. */
struct queue {
    uint64_t visit;
    size_t end;
    jitsym_type *first, *last;
};

static void need_type(struct queue *queue, jitsym_type *type)
{
    if (!type || type->visit == queue->visit)
        return;
    type->visit = queue->visit;
    type->visit_offset = (uint32_t)queue->end;
    type->next_to_visit = NULL;
    if (!type->entry_size) {
        struct jsym_sink entry = {0};
        put_type(&entry, type);
        type->entry_size = (uint32_t)entry.at; /* the limits on a set keep it small */
    }
    queue->end += type->entry_size;
    *(queue->last ? &queue->last->next_to_visit : &queue->first) = type;
    queue->last = type;
}

/* An item of the list. It has no pointer, since the set may be freed before the symfile is. */
struct written_type {
    uint64_t set_serial;
    uint32_t number;
    uint32_t offset;
};

void jsym_recall_types(uint64_t visit, const jitsym_function *function, struct jsym_cursor list)
{
    const jitsym_types *set = jsym_read_scopes(function).types;

    for (struct written_type written; set && list.at < list.end; list.at += sizeof written) {
        memcpy(&written, list.at, sizeof written);
        if (written.set_serial != set->serial)
            continue;
        jitsym_type *type = jsym_type_by_number(set, written.number);
        type->visit = visit;
        type->visit_offset = written.offset;
    }
}

void jsym_put_types(uint64_t visit, const jitsym_function *function, struct jsym_sink *info,
                    struct jsym_sink *list)
{
    struct jsym_scopes scopes = jsym_read_scopes(function);
    struct queue queue = {.visit = visit, .end = info->at};

    need_type(&queue, jsym_type_by_number(scopes.types, scopes.return_type));
    for (struct jsym_item item; jsym_next_item(&scopes.items, &item);)
        need_type(&queue, jsym_type_by_number(scopes.types, item.type));
    for (const jitsym_type *type = queue.first; type; type = type->next_to_visit) {
        struct written_type written = {type->set->serial, type->number, type->visit_offset};
        need_type(&queue, type->target);
        for (const struct jsym_type_member *member = type->members; member; member = member->next)
            need_type(&queue, member->type);
        if (info->section)
            put_type(info, type);
        jsym_sink_bytes(list, &written, sizeof written);
    }
    info->at = queue.end;
}
