/* The guest frames of a pretended VM, and their layout. */
#ifndef TEST_VM_H
#define TEST_VM_H

#include "testsuite/lib/jit.h"

#include <jitsym/backtrace.h>
#include <jitsym/interpreter.h>

#define OWN_FRAME __attribute__((noinline))
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")

/* clang-format off */
#define EXPRESSION(...) \
    {(const jitsym_operation[]){__VA_ARGS__}, \
     sizeof((const jitsym_operation[]){__VA_ARGS__}) / sizeof(jitsym_operation)}
#define FIELD(type, field) \
    {JITSYM_OP_GUEST_FRAME, offsetof(type, field)}, {JITSYM_OP_LOAD, sizeof(((type *)0)->field)}
#define WITH(number, operation) {JITSYM_OP_CONSTANT, number}, {JITSYM_OP_##operation, 0}
/* clang-format on */

struct guest {
    const char *name, *file;
    uint32_t line;
    const struct guest *caller;
};

static const jitsym_guest_layout guest_layout = {
    .struct_size = sizeof guest_layout,
    .name = EXPRESSION(FIELD(struct guest, name)),
    .caller = EXPRESSION(FIELD(struct guest, caller)),
    .file = EXPRESSION(FIELD(struct guest, file)),
    .line = EXPRESSION(FIELD(struct guest, line)),
};

static inline jitsym_interpreter *describe(const jitsym_guest_layout *layout)
{
    jitsym_interpreter *interpreter;

    require_ok(jitsym_describe_interpreter(layout, &interpreter));
    return interpreter;
}

#endif
