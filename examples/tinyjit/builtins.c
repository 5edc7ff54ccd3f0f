#include "builtins.h"

#include "interpreter.h"
#include "runtime.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* The builtins are not static, so that a profile can find their names among the exports. */
int64_t builtin_print(int64_t value)
{
    printf("%" PRId64 "\n", value);
    return value;
}

/* Calls back into the script, which puts a C frame between two generated ones. */
int64_t builtin_sum(struct function *term, int64_t first, int64_t last)
{
    int64_t (*code)(int64_t) = NULL;
    uint64_t total = 0; /* unsigned, so that it wraps */
    for (int64_t i = first; i <= last; i++) {
        if (!code)
            code = (int64_t(*)(int64_t))runtime_entry_if_hot(term);
        total += (uint64_t)(code ? code(i) : interpret(term, &(int64_t){i}));
        if (i == INT64_MAX)
            break;
    }
    return (int64_t)total;
}

static struct function *define(struct program *program, const char *name, uintptr_t entry,
                               int parameter_count)
{
    struct function *function = program_function(program, name, strlen(name));
    function->kind = FUNCTION_BUILTIN;
    function->entry = entry;
    function->parameter_count = parameter_count;
    return function;
}

void define_builtins(struct program *program)
{
    define(program, "print", (uintptr_t)builtin_print, 1);
    define(program, "sum", (uintptr_t)builtin_sum, 3)->takes_callback = true;
}
