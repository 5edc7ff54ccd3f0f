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

/* The table's key for a type. It is no pointer, since the set may be freed before the symfile is.
 */
static uint64_t key_of(const jitsym_type *type)
{
    return type->set->serial * (JITSYM_MAX_ROWS + 1) + type->number;
}

/* Its value is a measurement's number above the type's size, or this above its offset. */
#define TYPE_IS_WRITTEN UINT32_MAX

void jsym_put_type_reference(const struct jsym_type_table *table, struct jsym_sink *info,
                             const jitsym_type *type)
{
    if (type)
        jsym_sink_fixed(info, info->section ? jsym_word_map_get(&table->entries, key_of(type)) : 0,
                        4);
}

static void put_members(const struct jsym_type_table *table, struct jsym_sink *info,
                        const jitsym_type *type)
{
    for (const struct jsym_type_member *member = type->members; member; member = member->next) {
        if (type->encoding == DW_ATE_signed) {
            jsym_sink_named(info, ABBREV_SIGNED_ENUMERATOR, member->name);
            jsym_sink_sleb(info, member->value);
        } else {
            jsym_sink_named(info, member->type ? ABBREV_MEMBER : ABBREV_UNSIGNED_ENUMERATOR,
                            member->name);
            jsym_put_type_reference(table, info, member->type);
            jsym_sink_uleb(info, (uint64_t)member->value);
        }
    }
    if (type->members)
        jsym_sink_byte(info, 0);
}

static void put_type(const struct jsym_type_table *table, struct jsym_sink *info,
                     const jitsym_type *type)
{
    switch (type->kind) {
    case JSYM_TYPE_BASE:
        jsym_sink_named(info, ABBREV_BASE, type->name);
        jsym_sink_uleb(info, type->size);
        jsym_sink_byte(info, type->encoding);
        return;
    case JSYM_TYPE_ARRAY:
        jsym_sink_byte(info, ABBREV_ARRAY);
        jsym_put_type_reference(table, info, type->target);
        jsym_sink_byte(info, ABBREV_BOUNDS);
        jsym_sink_uleb(info, type->count);
        jsym_sink_byte(info, 0);
        return;
    case JSYM_TYPE_NAMED:
        jsym_sink_named(info, ABBREV_NAMED, type->name);
        jsym_put_type_reference(table, info, type->target);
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
    jsym_put_type_reference(table, info, type->target);
    put_members(table, info, type);
}

/* A breadth-first walk, which gives each type its place before any refers to it. */
struct type_walk {
    struct jsym_type_table *table;
    bool is_writing;
    bool failed;
    size_t end;
    const jitsym_type *latest;
};

static void need_type(struct type_walk *walk, const jitsym_type *type)
{
    struct jsym_type_table *table = walk->table;
    uint64_t state = walk->is_writing ? TYPE_IS_WRITTEN : table->measurement;

    if (!type || type == walk->latest || walk->failed)
        return;
    walk->latest = type;
    uint64_t value = jsym_word_map_get(&table->entries, key_of(type));
    if (value >> 32 == TYPE_IS_WRITTEN || value >> 32 == state)
        return;
    struct jsym_sink entry = {NULL, walk->is_writing ? (uint32_t)value : 0};
    if (!walk->is_writing)
        put_type(table, &entry, type); /* the limits on a set keep it small */
    value = state << 32 | (walk->is_writing ? walk->end : entry.at);
    walk->end += entry.at;
    jsym_buffer_put(&table->queue, &type, sizeof(void *));
    walk->failed = table->queue.failed || !jsym_word_map_set(&table->entries, key_of(type), value);
}

/* Only measures if `info` has no section. */
static bool walk_types(struct jsym_type_table *table, const jitsym_function *function,
                       struct jsym_sink *info)
{
    struct jsym_scopes scopes = jsym_read_scopes(function);
    struct type_walk walk = {.table = table, .is_writing = info->section, .end = info->at};

    table->queue.length = 0;
    table->queue.failed = false;
    need_type(&walk, jsym_type_by_number(scopes.types, scopes.return_type));
    for (struct jsym_item item; jsym_next_item(&scopes.items, &item);)
        need_type(&walk, jsym_type_by_number(scopes.types, item.type));
    for (size_t i = 0; i < JSYM_ITEM_COUNT(table->queue, void *); i++) {
        const jitsym_type *type = ((const jitsym_type **)table->queue.bytes)[i];
        need_type(&walk, type->target);
        for (const struct jsym_type_member *member = type->members; member; member = member->next)
            need_type(&walk, member->type);
        if (walk.is_writing)
            put_type(table, info, type);
    }
    info->at = walk.end;
    return !walk.failed;
}

bool jsym_measure_types(struct jsym_type_table *table, const jitsym_function *function,
                        size_t *size)
{
    struct jsym_sink info = {NULL, *size};
    bool is_measured = walk_types(table, function, &info);

    *size = info.at;
    return is_measured;
}

void jsym_put_types(struct jsym_type_table *table, const jitsym_function *function,
                    struct jsym_sink *info)
{
    walk_types(table, function, info);
}

void jsym_types_free_table(struct jsym_type_table *table)
{
    jsym_word_map_free(&table->entries);
    jsym_buffer_free(&table->queue);
}
