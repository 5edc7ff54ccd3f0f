#include "runtime.h"

#include "compiler.h"
#include "interpreter.h"

#include <sys/resource.h>

enum { MAX_STACK_SIZE = 64 << 20 };

static struct compiler compiler;
static unsigned long hot_after;

/* Scripts get half of the stack. The rest is for the environment above them, and for the compiler
 * and the builtins, which may run below the deepest script frame. */
static uintptr_t find_stack_limit(void)
{
    rlim_t size = MAX_STACK_SIZE;
    struct rlimit limit;
    if (getrlimit(RLIMIT_STACK, &limit) == 0 && limit.rlim_cur < size)
        size = limit.rlim_cur;
    return (uintptr_t)__builtin_frame_address(0) - size / 2;
}

void runtime_run(struct program *program)
{
    compiler_start(&compiler, program, find_stack_limit());
    hot_after = program->hot_after;
    if (hot_after) {
        interpreter_start(compiler.stack_limit);
        program->main->interpreted_calls++;
        interpret(program->main, &(int64_t){0});
        interpreter_stop();
    } else {
        int64_t (*script_main)(void) = (int64_t(*)(void))runtime_entry(program->main);
        script_main();
    }
    compiler_stop(&compiler);
}

uintptr_t runtime_entry(struct function *function)
{
    if (!function->entry)
        compile_function(&compiler, function);
    return function->entry;
}

uintptr_t runtime_entry_if_hot(struct function *function)
{
    if (function->entry || function->interpreted_calls == hot_after)
        return runtime_entry(function);
    function->interpreted_calls++;
    return 0;
}

void runtime_fail(const struct position *position, const char *cause)
{
    fail_at(*position, "%s", cause);
}
