/* Linked into the tracing example, this leaves out the call that the variable WITHOUT names. */
#include <jitsym/patch.h>
#include <jitsym/trace.h>
#include <jitsym/variables.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

__typeof__(jitsym_as_at) __real_jitsym_as_at;
__typeof__(jitsym_exact_lines) __real_jitsym_exact_lines;
__typeof__(jitsym_computed_value) __real_jitsym_computed_value;
__typeof__(jitsym_begin_patch) __real_jitsym_begin_patch;
__typeof__(jitsym_move_range) __real_jitsym_move_range;

static bool keeps(const char *call)
{
    const char *without = getenv("WITHOUT");

    return !without || strcmp(without, call) != 0;
}

void __wrap_jitsym_as_at(jitsym_builder *b, uint32_t offset, const void *address)
{
    if (keeps("jitsym_as_at"))
        __real_jitsym_as_at(b, offset, address);
}

void __wrap_jitsym_exact_lines(jitsym_builder *b)
{
    if (keeps("jitsym_exact_lines"))
        __real_jitsym_exact_lines(b);
}

void __wrap_jitsym_computed_value(jitsym_builder *b, uint32_t offset, jitsym_variable variable,
                                  const jitsym_operation *operations, size_t count)
{
    if (keeps("jitsym_computed_value"))
        __real_jitsym_computed_value(b, offset, variable, operations, count);
}

/* jitsym_end_patch then has nothing to do. */
jitsym_status __wrap_jitsym_begin_patch(const void *code, size_t size)
{
    return keeps("jitsym_begin_patch") ? __real_jitsym_begin_patch(code, size) : JITSYM_OK;
}

jitsym_status __wrap_jitsym_move_range(const void *from, size_t size, const void *to)
{
    return keeps("jitsym_move_range") ? __real_jitsym_move_range(from, size, to) : JITSYM_OK;
}
