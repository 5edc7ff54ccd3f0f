/* The calls that make types. */
#include "registrar/core/types.h"
#include "format/dwarf.h"
#include "registrar/api/entry.h"
#include "registrar/support/memory.h"

static jitsym_type *error_type(jitsym_status status)
{
    static jitsym_type error_types[] = {
        {.status = JITSYM_ERROR_NO_MEMORY},         {.status = JITSYM_ERROR_NO_NAME},
        {.status = JITSYM_ERROR_NAME_TOO_LONG},     {.status = JITSYM_ERROR_TOO_MANY_ROWS},
        {.status = JITSYM_ERROR_IN_CALLBACK},       {.status = JITSYM_ERROR_BAD_TYPE},
        {.status = JITSYM_ERROR_NESTED_TOO_DEEPLY}, {.status = JITSYM_ERROR_TOO_MUCH_TEXT},
        {.status = JITSYM_ERROR_INVALID_ARGUMENT}};
    size_t i = sizeof error_types / sizeof *error_types - 1;

    while (i && error_types[i].status != status)
        i--;
    return &error_types[i];
}

jitsym_status jitsym_type_status(const jitsym_type *type)
{
    return type ? type->status : JITSYM_ERROR_INVALID_ARGUMENT;
}

static jitsym_type *without_names(jitsym_type *type)
{
    while (type->kind == JSYM_TYPE_NAMED)
        type = type->target;
    return type;
}

static jitsym_status check_part(const jitsym_types *types, const jitsym_type *part)
{
    if (jitsym_type_status(part))
        return jitsym_type_status(part);
    return part->set == types ? JITSYM_OK : JITSYM_ERROR_BAD_TYPE;
}

static jitsym_type *add_type(jitsym_types *types, const jitsym_type *model)
{
    size_t name_size = strlen(model->name) + 1;
    uint32_t depth = model->target ? model->target->depth + 1 : 1;

    if (depth > JITSYM_MAX_NESTING)
        return error_type(JITSYM_ERROR_NESTED_TOO_DEEPLY);
    if (jsym_type_count(types) == JITSYM_MAX_ROWS)
        return error_type(JITSYM_ERROR_TOO_MANY_ROWS);
    if (types->name_bytes + name_size > JITSYM_MAX_TOTAL_NAMES)
        return error_type(JITSYM_ERROR_TOO_MUCH_TEXT);
    jitsym_type *type = jsym_malloc(sizeof *type + name_size);
    jitsym_type **slot = type ? jsym_buffer_extend(&types->by_number, sizeof(void *)) : NULL;
    if (!slot) {
        types->by_number.failed = false; /* the next call may have more luck */
        jsym_free(type);
        return error_type(JITSYM_ERROR_NO_MEMORY);
    }
    types->name_bytes += name_size;
    *type = *model;
    type->set = types;
    type->number = jsym_type_count(types);
    type->depth = depth;
    type->name = memcpy(type + 1, model->name, name_size);
    if (type->kind == JSYM_TYPE_ARRAY)
        without_names(type->target)->is_sealed = true;
    return *slot = type;
}

/* `status` is the verdict on the arguments. */
static jitsym_type *make_type(jitsym_types *types, jitsym_status status, jitsym_type model)
{
    if (!types)
        return error_type(JITSYM_ERROR_NO_MEMORY);
    if (!status && (model.kind == JSYM_TYPE_POINTER || model.kind == JSYM_TYPE_ARRAY))
        model.name = "";
    else if (!status)
        status = jsym_check_name(model.name);
    if (!status)
        status = jsym_enter();
    if (status)
        return error_type(status);
    jitsym_type *type = add_type(types, &model);
    jsym_leave(JITSYM_OK);
    return type;
}

static jitsym_type *base_type(jitsym_types *types, const char *name, uint32_t size,
                              uint8_t encoding)
{
    bool fits = encoding == DW_ATE_float ? size == 4 || size == 8
                                         : size && size <= 16 && !(size & (size - 1));
    return make_type(
        types, fits ? JITSYM_OK : JITSYM_ERROR_BAD_TYPE,
        (jitsym_type){.kind = JSYM_TYPE_BASE, .name = name, .size = size, .encoding = encoding});
}

jitsym_type *jitsym_signed_type(jitsym_types *types, const char *name, uint32_t size)
{
    return base_type(types, name, size, DW_ATE_signed);
}

jitsym_type *jitsym_unsigned_type(jitsym_types *types, const char *name, uint32_t size)
{
    return base_type(types, name, size, DW_ATE_unsigned);
}

jitsym_type *jitsym_bool_type(jitsym_types *types, const char *name, uint32_t size)
{
    return base_type(types, name, size, DW_ATE_boolean);
}

jitsym_type *jitsym_float_type(jitsym_types *types, const char *name, uint32_t size)
{
    return base_type(types, name, size, DW_ATE_float);
}

jitsym_type *jitsym_pointer_type(jitsym_types *types, jitsym_type *target)
{
    return make_type(
        types, target ? check_part(types, target) : JITSYM_OK,
        (jitsym_type){.kind = JSYM_TYPE_POINTER, .size = sizeof(void *), .target = target});
}

jitsym_type *jitsym_array_type(jitsym_types *types, jitsym_type *element, uint32_t count)
{
    jitsym_status status = check_part(types, element);
    uint64_t size = status ? 0 : (uint64_t)element->size * count;

    return make_type(
        types, size > UINT32_MAX ? JITSYM_ERROR_BAD_TYPE : status,
        (jitsym_type){
            .kind = JSYM_TYPE_ARRAY, .size = (uint32_t)size, .count = count, .target = element});
}

jitsym_type *jitsym_named_type(jitsym_types *types, const char *name, jitsym_type *type)
{
    jitsym_status status = check_part(types, type);

    return make_type(types, status,
                     (jitsym_type){.kind = JSYM_TYPE_NAMED,
                                   .name = name,
                                   .size = status ? 0 : type->size,
                                   .target = type});
}

jitsym_type *jitsym_struct_type(jitsym_types *types, const char *name, uint32_t size)
{
    return make_type(types, JITSYM_OK,
                     (jitsym_type){.kind = JSYM_TYPE_STRUCT, .name = name, .size = size});
}

jitsym_type *jitsym_enum_type(jitsym_types *types, const char *name, jitsym_type *integer)
{
    jitsym_type model = {.kind = JSYM_TYPE_ENUM, .name = name};
    jitsym_status status = check_part(types, integer);

    if (!status) {
        model.target = without_names(integer);
        model.size = model.target->size;
        model.encoding = model.target->encoding;
        if (model.target->kind != JSYM_TYPE_BASE || model.size > sizeof(int64_t) ||
            (model.encoding != DW_ATE_signed && model.encoding != DW_ATE_unsigned))
            status = JITSYM_ERROR_BAD_TYPE;
    }
    return make_type(types, status, model);
}

/* Members -------------------------------------------------------------------------------------- */

/* Stops at a pointer, or a structure that points to itself would grow deeper with each member. */
static uint32_t depth_as_member(jitsym_type *type)
{
    uint32_t arrays = 0;

    for (type = without_names(type); type->kind == JSYM_TYPE_ARRAY; arrays++)
        type = without_names(type->target);
    return arrays + (type->kind == JSYM_TYPE_POINTER ? 0 : type->depth);
}

static jitsym_status append_member(jitsym_type *owner, const char *name, jitsym_type *type,
                                   int64_t value)
{
    size_t name_size = strlen(name) + 1;
    uint32_t depth = type ? depth_as_member(type) : 0;

    if (type && (owner->is_sealed || without_names(type) == owner))
        return JITSYM_ERROR_BAD_TYPE;
    if (depth >= JITSYM_MAX_NESTING)
        return JITSYM_ERROR_NESTED_TOO_DEEPLY;
    if (owner->set->member_count == JITSYM_MAX_ROWS)
        return JITSYM_ERROR_TOO_MANY_ROWS;
    if (owner->set->name_bytes + name_size > JITSYM_MAX_TOTAL_NAMES)
        return JITSYM_ERROR_TOO_MUCH_TEXT;
    struct jsym_type_member *member = jsym_malloc(sizeof *member + name_size);
    if (!member)
        return JITSYM_ERROR_NO_MEMORY;
    *member = (struct jsym_type_member){.type = type, .value = value};
    memcpy(member->name, name, name_size);
    *(owner->members ? &owner->last_member->next : &owner->members) = member;
    owner->last_member = member;
    jsym_types_note_new_member(owner);
    owner->set->member_count++;
    owner->set->name_bytes += name_size;
    if (type)
        without_names(type)->is_sealed = true;
    if (owner->depth <= depth)
        owner->depth = depth + 1;
    return JITSYM_OK;
}

static jitsym_status add_member(jitsym_type *owner, const char *name, jitsym_type *type,
                                int64_t value)
{
    jitsym_status status = jsym_check_name(name);

    if (!status)
        status = jsym_enter();
    return status ? status : jsym_leave(append_member(owner, name, type, value));
}

jitsym_status jitsym_add_member(jitsym_type *structure, const char *name, jitsym_type *type,
                                uint32_t offset)
{
    jitsym_status status = jitsym_type_status(structure);

    if (!status)
        status = check_part(structure->set, type);
    if (status)
        return status;
    if (structure->kind != JSYM_TYPE_STRUCT || (uint64_t)offset + type->size > structure->size)
        return JITSYM_ERROR_BAD_TYPE;
    return add_member(structure, name, type, offset);
}

jitsym_status jitsym_add_enumerator(jitsym_type *enumeration, const char *name, int64_t value)
{
    if (jitsym_type_status(enumeration))
        return jitsym_type_status(enumeration);
    if (enumeration->kind != JSYM_TYPE_ENUM)
        return JITSYM_ERROR_BAD_TYPE;
    return add_member(enumeration, name, NULL, value);
}
