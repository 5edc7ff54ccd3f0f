#include "registrar/builder/draft.h"

#include "registrar/core/scopes.h"
#include "registrar/support/memory.h"

void jsym_draft_free(struct jsym_draft *draft)
{
    if (!draft)
        return;
    jitsym_types_release(draft->types);
    jsym_buffer_free(&draft->scopes);
    jsym_buffer_free(&draft->variables);
    jsym_buffer_free(&draft->rows);
    jsym_buffer_free(&draft->locations);
    jsym_buffer_free(&draft->statements);
    jsym_buffer_free(&draft->names);
    jsym_free(draft);
}

/* The functions that return bool have closed the builder if they return false. */
static bool require(jitsym_builder *b, bool condition, jitsym_status otherwise)
{
    if (!condition)
        jsym_builder_fail(b, otherwise);
    return condition;
}

static bool passes(jitsym_builder *b, jitsym_status status)
{
    return require(b, !status, status);
}

static bool append(jitsym_builder *b, struct jsym_buffer *array, const void *item, size_t size)
{
    if (!require(b, array->length < size * JITSYM_MAX_ROWS, JITSYM_ERROR_TOO_MANY_ROWS))
        return false;
    jsym_buffer_put(array, item, size);
    return require(b, !array->failed, JITSYM_ERROR_NO_MEMORY);
}

bool jsym_open_draft(jitsym_builder *b)
{
    if (!b || b->closed)
        return false;
    if (b->draft)
        return true;
    b->flags |= JSYM_HAS_SCOPES;
    b->draft = jsym_calloc(1, sizeof *b->draft);
    return require(b, b->draft, JITSYM_ERROR_NO_MEMORY) &&
           append(b, &b->draft->scopes, &(struct jsym_draft_scope){0},
                  sizeof(struct jsym_draft_scope));
}

static bool take_bytes(jitsym_builder *b, const void *bytes, size_t size, uint32_t *place)
{
    struct jsym_buffer *names = &b->draft->names;

    if (!require(b, names->length + size <= JITSYM_MAX_TOTAL_NAMES, JITSYM_ERROR_TOO_MUCH_TEXT))
        return false;
    *place = (uint32_t)names->length;
    jsym_buffer_put(names, bytes, size);
    return require(b, !names->failed, JITSYM_ERROR_NO_MEMORY);
}

static bool take_name(jitsym_builder *b, const char *name, uint32_t *place)
{
    return passes(b, jsym_check_name(name)) && take_bytes(b, name, strlen(name) + 1, place);
}

static bool take_type(jitsym_builder *b, const jitsym_type *type)
{
    if (!passes(b, jitsym_type_status(type)))
        return false;
    if (!b->draft->types) {
        b->draft->types = type->set;
        jsym_types_retain(type->set);
    }
    return require(b, type->set == b->draft->types, JITSYM_ERROR_BAD_TYPE);
}

/* Scopes --------------------------------------------------------------------------------------- */

static uint32_t scope_count(const jitsym_builder *b)
{
    return (uint32_t)JSYM_ITEM_COUNT(b->draft->scopes, struct jsym_draft_scope);
}

static struct jsym_draft_scope *find_scope(jitsym_builder *b, jitsym_scope scope)
{
    if (!jsym_open_draft(b) || !require(b, scope < scope_count(b), JITSYM_ERROR_INVALID_ARGUMENT))
        return NULL;
    return (struct jsym_draft_scope *)b->draft->scopes.bytes + scope;
}

static jitsym_scope add_scope(jitsym_builder *b, struct jsym_draft_scope scope)
{
    const struct jsym_draft_scope *parent = find_scope(b, scope.parent);

    if (!parent || !require(b, parent->depth < JITSYM_MAX_NESTING, JITSYM_ERROR_NESTED_TOO_DEEPLY))
        return JITSYM_FUNCTION_SCOPE;
    scope.depth = parent->depth + 1;
    return append(b, &b->draft->scopes, &scope, sizeof scope) ? scope_count(b) - 1
                                                              : JITSYM_FUNCTION_SCOPE;
}

jitsym_scope jitsym_block(jitsym_builder *b, jitsym_scope parent)
{
    return add_scope(b, (struct jsym_draft_scope){.parent = parent});
}

jitsym_scope jitsym_inlined_call(jitsym_builder *b, jitsym_scope parent, const char *name,
                                 const char *file, uint32_t line, uint32_t column)
{
    struct jsym_draft_scope scope = {
        .parent = parent, .is_call = true, .call = {.call_line = line, .call_column = column}};

    if (!jsym_open_draft(b) || !take_name(b, name, &scope.call.name) ||
        !require(b, line, JITSYM_ERROR_INVALID_ARGUMENT) ||
        !jsym_builder_take_position(b, file, line))
        return JITSYM_FUNCTION_SCOPE;
    scope.call.call_file = (uint16_t)b->latest_file;
    return add_scope(b, scope);
}

void jitsym_inlined_declared_at(jitsym_builder *b, jitsym_scope call, const char *file,
                                uint32_t line)
{
    struct jsym_draft_scope *scope = find_scope(b, call);

    if (!scope || !require(b, scope->is_call, JITSYM_ERROR_INVALID_ARGUMENT) ||
        !jsym_builder_take_position(b, file, line))
        return;
    scope->call.declared_line = line;
    scope->call.declared_file = (uint16_t)b->latest_file;
}

void jitsym_enter_scope(jitsym_builder *b, uint32_t offset, jitsym_scope scope)
{
    struct jsym_scope_row row = {offset, scope};

    if (find_scope(b, scope))
        append(b, &b->draft->rows, &row, sizeof row);
}

void jitsym_statement(jitsym_builder *b, uint32_t offset, const char *file, uint32_t line,
                      uint32_t column)
{
    if (!jsym_open_draft(b) || !require(b, line, JITSYM_ERROR_INVALID_ARGUMENT) ||
        !jsym_builder_take_position(b, file, line))
        return;
    struct jsym_line row = {offset, line, column, b->latest_file};
    b->draft->has_statements = true;
    append(b, &b->draft->statements, &row, sizeof row);
}

/* Variables ------------------------------------------------------------------------------------ */

void jitsym_returns(jitsym_builder *b, jitsym_type *type)
{
    if (jsym_open_draft(b) && (!type || take_type(b, type)))
        b->draft->return_type = type ? type->number : JSYM_RETURNS_NOTHING;
}

static uint32_t variable_count(const jitsym_builder *b)
{
    return (uint32_t)JSYM_ITEM_COUNT(b->draft->variables, struct jsym_draft_variable);
}

/* Variables count from 1. */
static jitsym_variable add_variable(jitsym_builder *b, const char *name,
                                    struct jsym_draft_variable variable)
{
    const struct jsym_draft_scope *scope = find_scope(b, variable.scope);

    if (scope &&
        require(b, !variable.is_parameter || !variable.scope || scope->is_call,
                JITSYM_ERROR_INVALID_ARGUMENT) &&
        take_name(b, name, &variable.name) && take_type(b, variable.type) &&
        append(b, &b->draft->variables, &variable, sizeof variable))
        return variable_count(b);
    return 0;
}

jitsym_variable jitsym_parameter(jitsym_builder *b, jitsym_scope scope, const char *name,
                                 jitsym_type *type)
{
    return add_variable(
        b, name, (struct jsym_draft_variable){.scope = scope, .is_parameter = true, .type = type});
}

jitsym_variable jitsym_local(jitsym_builder *b, jitsym_scope scope, const char *name,
                             jitsym_type *type)
{
    return add_variable(b, name, (struct jsym_draft_variable){.scope = scope, .type = type});
}

/* Locations ------------------------------------------------------------------------------------ */

static void append_location(jitsym_builder *b, const struct jsym_location *location, uint32_t room)
{
    if (!jsym_open_draft(b) ||
        !require(b, location->variable - 1 < variable_count(b), JITSYM_ERROR_INVALID_ARGUMENT))
        return;
    const struct jsym_draft_variable *variables = (const void *)b->draft->variables.bytes;
    if (require(b, variables[location->variable - 1].type->size <= room, JITSYM_ERROR_BAD_TYPE))
        append(b, &b->draft->locations, location, sizeof *location);
}

/* `end` is that of the location's expression. */
static void add_location(jitsym_builder *b, struct jsym_location *location, const uint8_t *end,
                         uint32_t room)
{
    location->length = (uint8_t)(end - location->expression);
    append_location(b, location, room);
}

void jsym_add_expression(jitsym_builder *b, struct jsym_location location,
                         struct jsym_cursor expression, uint32_t room)
{
    uint32_t place;

    location.length = (uint8_t)jsym_left(&expression);
    if (location.length <= JSYM_MAX_EXPRESSION)
        jsym_put_span(location.expression, expression);
    else if (jsym_open_draft(b) && take_bytes(b, expression.at, location.length, &place))
        jsym_put_u32(location.expression, place);
    append_location(b, &location, room);
}

static bool is_general(unsigned reg)
{
    return jsym_register_in(jsym_host_arch->general_registers, reg);
}

void jitsym_in_register(jitsym_builder *b, uint32_t offset, jitsym_variable variable, unsigned reg)
{
    struct jsym_location location = {.offset = offset, .variable = variable};
    bool is_known = is_general(reg) || jsym_is_savable(jsym_host_arch, reg);
    /* RISC-V's other registers are no wider than its general ones. */
    bool is_vector = !is_general(reg) && reg != jsym_host_arch->return_column &&
                     jsym_host_arch->elf_machine != EM_RISCV;

    if (!jsym_open_draft(b) || !require(b, is_known, JITSYM_ERROR_UNKNOWN_REGISTER))
        return;
    location.expression[0] = DW_OP_regx;
    add_location(b, &location, jsym_put_uleb(location.expression + 1, reg), is_vector ? 16 : 8);
}

void jitsym_on_stack(jitsym_builder *b, uint32_t offset, jitsym_variable variable, int32_t from_cfa)
{
    struct jsym_location location = {offset, variable, .expression = {DW_OP_fbreg}};

    add_location(b, &location, jsym_put_sleb(location.expression + 1, from_cfa), UINT32_MAX);
}

void jitsym_in_memory(jitsym_builder *b, uint32_t offset, jitsym_variable variable, unsigned reg,
                      int32_t distance)
{
    struct jsym_location location = {offset, variable, .expression = {DW_OP_bregx}};

    if (jsym_open_draft(b) && require(b, is_general(reg), JITSYM_ERROR_UNKNOWN_REGISTER))
        add_location(b, &location,
                     jsym_put_sleb(jsym_put_uleb(location.expression + 1, reg), distance),
                     UINT32_MAX);
}

void jitsym_constant(jitsym_builder *b, uint32_t offset, jitsym_variable variable, uint64_t bits)
{
    struct jsym_location location = {offset, variable, .expression = {DW_OP_const8u}};
    uint8_t *end = jsym_put_u64(location.expression + 1, bits);

    *end++ = DW_OP_stack_value;
    add_location(b, &location, end, sizeof bits);
}

void jitsym_dead(jitsym_builder *b, uint32_t offset, jitsym_variable variable)
{
    struct jsym_location location = {.offset = offset, .variable = variable};

    add_location(b, &location, location.expression, UINT32_MAX);
}
