#include "bench/large_functions.h"

#include "format/arch.h"

#include <jitsym/extend.h>
#include <jitsym/lookup.h>
#include <jitsym/pieces.h>

/* Visits [0, count) in no order: the factor is a prime above every count. */
static uint32_t shuffled(uint32_t i, uint32_t count)
{
    return (uint32_t)(i * UINT64_C(2654435761) % count);
}

/* Valid until the next call. */
static const char *numbered(char letter, uint32_t number)
{
    static char text[16];
    char *at = text + sizeof text - 1;

    do
        *--at = (char)('0' + number % 10);
    while (number /= 10);
    *--at = letter;
    return at;
}

static jitsym_type *word(jitsym_types *types)
{
    return jitsym_signed_type(types, "word", 8);
}

static void keep_on_stack(jitsym_builder *b, jitsym_scope scope, const char *name,
                          jitsym_type *type)
{
    jitsym_on_stack(b, 0, jitsym_local(b, scope, name, type), -16);
}

/* Rows ----------------------------------------------------------------------------------------- */

static void rising_lines(jitsym_builder *b, jitsym_types *types, uint32_t count)
{
    (void)types;
    for (uint32_t i = 0; i < count; i++)
        jitsym_line(b, 4 * i, "/large.js", i + 1, i % 80);
}

static void falling_lines(jitsym_builder *b, jitsym_types *types, uint32_t count)
{
    (void)types;
    for (uint32_t i = count; i--;)
        jitsym_line(b, 4 * i, "/large.js", i + 1, i % 80);
}

static void shuffled_lines(jitsym_builder *b, jitsym_types *types, uint32_t count)
{
    (void)types;
    for (uint32_t i = 0; i < count; i++)
        jitsym_line(b, 4 * shuffled(i, count), "/large.js", i + 1, i % 80);
}

static void shuffled_rules(jitsym_builder *b, jitsym_types *types, uint32_t count)
{
    (void)types;
    for (uint32_t i = 0; i < count; i++)
        jitsym_cfa(b, 4 * shuffled(i, count), jsym_host_arch->stack_pointer,
                   (int32_t)(8 + i % 9 * 8));
}

static void files(jitsym_builder *b, jitsym_types *types, uint32_t count)
{
    (void)types;
    for (uint32_t i = 0; i < count; i++)
        jitsym_line(b, 4 * i, numbered('/', i), 1, 0);
}

/* Variables and scopes ------------------------------------------------------------------------- */

static void variables(jitsym_builder *b, jitsym_types *types, uint32_t count)
{
    jitsym_type *type = word(types);

    for (uint32_t i = 0; i < count; i++)
        keep_on_stack(b, JITSYM_FUNCTION_SCOPE, numbered('v', i), type);
}

static void locations(jitsym_builder *b, jitsym_types *types, uint32_t count)
{
    jitsym_variable variable = jitsym_local(b, JITSYM_FUNCTION_SCOPE, "v", word(types));

    for (uint32_t i = 0; i < count; i++)
        jitsym_constant(b, 4 * shuffled(i, count), variable, i);
}

static void inlined_calls(jitsym_builder *b, jitsym_types *types, uint32_t count)
{
    (void)types;
    for (uint32_t i = 0; i < count; i++)
        jitsym_enter_scope(
            b, 4 * shuffled(i, count),
            jitsym_inlined_call(b, JITSYM_FUNCTION_SCOPE, numbered('f', i), "/large.js", 1, 0));
}

/* Each level has a variable, and code before and after the next. */
static void nest(jitsym_builder *b, jitsym_types *types, uint32_t count, const char *callee)
{
    jitsym_scope scope = JITSYM_FUNCTION_SCOPE;
    jitsym_type *type = word(types);

    jitsym_line(b, 0, "/large.js", 1, 0);
    for (uint32_t i = 0; i < count; i++) {
        jitsym_enter_scope(b, 4 * count - 2 * i + 1, scope);
        scope = callee ? jitsym_inlined_call(b, scope, callee, "/large.js", i + 1, 0)
                       : jitsym_block(b, scope);
        jitsym_enter_scope(b, 2 * i + 1, scope);
        keep_on_stack(b, scope, numbered('v', i), type);
    }
}

static void nested_blocks(jitsym_builder *b, jitsym_types *types, uint32_t count)
{
    nest(b, types, count, NULL);
}

static void nested_calls(jitsym_builder *b, jitsym_types *types, uint32_t count)
{
    nest(b, types, count, "callee");
}

/* Types ---------------------------------------------------------------------------------------- */

static void members(jitsym_builder *b, jitsym_types *types, uint32_t count)
{
    jitsym_type *structure = jitsym_struct_type(types, "s", 16);
    jitsym_type *type = word(types);

    for (uint32_t i = 0; i < count; i++)
        jitsym_fail(b, jitsym_add_member(structure, numbered('m', i), type, 0));
    keep_on_stack(b, JITSYM_FUNCTION_SCOPE, "v", structure);
}

/* The innermost type counts as a level too. */
static void nested_types(jitsym_builder *b, jitsym_types *types, uint32_t count)
{
    jitsym_type *type = word(types);

    for (uint32_t i = 1; i < count; i++) {
        jitsym_type *outer = jitsym_struct_type(types, numbered('s', i), 8);
        jitsym_fail(b, jitsym_add_member(outer, "m", type, 0));
        type = outer;
    }
    keep_on_stack(b, JITSYM_FUNCTION_SCOPE, "v", type);
}

/* Pointers put no bound on the length of such a chain. */
static void linked_types(jitsym_builder *b, jitsym_types *types, uint32_t count)
{
    jitsym_type *type = word(types);

    for (uint32_t i = 1; i < count; i++) {
        if (i % 2) {
            type = jitsym_pointer_type(types, type);
        } else {
            jitsym_type *outer = jitsym_struct_type(types, numbered('s', i), 8);
            jitsym_fail(b, jitsym_type_status(outer));
            jitsym_fail(b, jitsym_add_member(outer, "next", type, 0));
            type = outer;
        }
    }
    keep_on_stack(b, JITSYM_FUNCTION_SCOPE, "v", type);
}

/* Pieces --------------------------------------------------------------------------------------- */

/* Each has its own line, rule, and block with a variable. */
static void pieces(jitsym_builder *b, jitsym_types *types, uint32_t count)
{
    jitsym_type *type = word(types);

    rising_lines(b, types, count);
    shuffled_rules(b, types, count);
    for (uint32_t i = 0; i < count; i++) {
        jitsym_scope block = jitsym_block(b, JITSYM_FUNCTION_SCOPE);
        jitsym_enter_scope(b, 4 * i, block);
        jitsym_on_stack(b, 4 * i, jitsym_local(b, block, numbered('v', i), type), -16);
    }
}

static jitsym_status commit_pieces(jitsym_builder *b, uint32_t count, const char *code)
{
    static jitsym_piece list[JITSYM_MAX_PIECES + 1];

    for (size_t i = 0; i < count && i <= JITSYM_MAX_PIECES; i++)
        list[i] = (jitsym_piece){code + 4 * i, 4};
    return jitsym_commit_pieces(b, list, count);
}

/* ---------------------------------------------------------------------------------------------- */

#define ROWS JITSYM_MAX_ROWS, JITSYM_ERROR_TOO_MANY_ROWS
#define NESTING JITSYM_MAX_NESTING, JITSYM_ERROR_NESTED_TOO_DEEPLY

const struct dimension dimensions[] = {
    {"rising-lines", 20, ROWS, rising_lines},
    {"falling-lines", 20, ROWS, falling_lines},
    {"shuffled-lines", 20, ROWS, shuffled_lines},
    {"shuffled-rules", 10, ROWS, shuffled_rules},
    {"files", 4, JITSYM_MAX_FILES, JITSYM_ERROR_TOO_MANY_FILES, files},
    {"variables", 10, ROWS, variables},
    {"locations", 20, ROWS, locations},
    {"inlined-calls", 4, JITSYM_MAX_ROWS - 1, JITSYM_ERROR_TOO_MANY_ROWS, inlined_calls},
    {"members", 10, ROWS, members},
    {"linked-types", 10, ROWS, linked_types},
    {"nested-types", 1, NESTING, nested_types},
    {"nested-blocks", 1, NESTING, nested_blocks},
    {"nested-calls", 1, NESTING, nested_calls},
    {"pieces", 2, JITSYM_MAX_PIECES, JITSYM_ERROR_TOO_MANY_PIECES, pieces},
    {0},
};

jitsym_status commit_large_function(const struct dimension *dimension, uint32_t count,
                                    const void *code)
{
    jitsym_types *types = jitsym_types_create();
    jitsym_builder *b = jitsym_begin("large");

    dimension->describe(b, types, count);
    jitsym_types_release(types);
    return dimension->describe == pieces ? commit_pieces(b, count, code)
                                         : jitsym_commit(b, code, LARGE_FUNCTION_SIZE(count));
}

static void ignore_line(void *context, const jitsym_line_row *row)
{
    (void)context, (void)row;
}

static void ignore_rule(void *context, const jitsym_rule_row *row)
{
    (void)context, (void)row;
}

static void ignore_call(void *context, const jitsym_inlined_row *row)
{
    (void)context, (void)row;
}

static void read_back(void *status, const jitsym_function *function)
{
    static char storage[1 << 15];
    jitsym_location location = {.struct_size = sizeof location};
    const char *middle =
        (const char *)jitsym_function_code(function) + jitsym_function_size(function) / 2;

    jitsym_function_lines(function, ignore_line, NULL);
    jitsym_function_rules(function, ignore_rule, NULL);
    jitsym_function_inlined(function, ignore_call, NULL);
    *(jitsym_status *)status = jitsym_lookup(middle, &location, storage, sizeof storage);
}

jitsym_status read_and_remove_large_function(const void *code)
{
    jitsym_status status = JITSYM_ERROR_UNKNOWN_ADDRESS;

    jitsym_for_each(code, SIZE_MAX - (uintptr_t)code, read_back, &status);
    return status ? status : jitsym_remove(code);
}
