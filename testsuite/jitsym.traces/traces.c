/* Runs a trace with lines 2, 5 and 6 of trace.src, and then a later one with line 4. Each is
 * entered by a jump from `entry`, and has variables in the slots that rbx points to.
 * Usage: traces SOURCE exact|loose */
#include "testsuite/lib/jit.h"

#include <jitsym/trace.h>
#include <jitsym/variables.h>
#include <stdio.h>
#include <string.h>

/* clang-format off */
#define OPERATIONS(...)                                                 \
    (const jitsym_operation[]){__VA_ARGS__},                            \
        sizeof((const jitsym_operation[]){__VA_ARGS__}) / sizeof(jitsym_operation)
#define PUSH(value) {JITSYM_OP_CONSTANT, value}
#define SLOT(number) \
    {JITSYM_OP_REGISTER, JITSYM_X86_64_RBX}, PUSH((number)*8), {JITSYM_OP_ADD, 0}
#define WORD(number) SLOT(number), {JITSYM_OP_LOAD, 8}
/* clang-format on */

static double boxed = 2.5;
static uintptr_t slots[3];
static const void *next_trace;
static const uint8_t *entry_jump;
static bool is_exact;

static void describe_variables(jitsym_builder *b)
{
    jitsym_types *types = jitsym_types_create();
    jitsym_type *integer = jitsym_signed_type(types, "integer", 8);
    jitsym_type *real = jitsym_float_type(types, "real", 8);

    jitsym_computed_value(b, 0, jitsym_local(b, 0, "tagged", integer),
                          OPERATIONS(WORD(0), PUSH(1), {JITSYM_OP_SHIFT_RIGHT_SIGNED, 0}));
    jitsym_computed_address(b, 0, jitsym_local(b, 0, "box", real),
                            OPERATIONS(WORD(1), PUSH(~7), {JITSYM_OP_AND, 0}));
    jitsym_computed_value(b, 0, jitsym_local(b, 0, "encoded", real),
                          OPERATIONS(WORD(2), PUSH(INT64_C(1) << 49), {JITSYM_OP_SUBTRACT, 0}));
    jitsym_computed_value(b, 0, jitsym_local(b, 0, "low_byte", integer),
                          OPERATIONS(SLOT(0), {JITSYM_OP_LOAD, 1}));
    jitsym_computed_address(b, 0, jitsym_local(b, 0, "return_address", integer),
                            OPERATIONS({JITSYM_OP_CFA, -8}));
    /* ((((3 * 5) << 4 | 1) ^ 255) >> 1) */
    jitsym_computed_value(b, 0, jitsym_local(b, 0, "folded", integer),
                          OPERATIONS(PUSH(3), PUSH(5), {JITSYM_OP_MULTIPLY, 0}, PUSH(4),
                                     {JITSYM_OP_SHIFT_LEFT, 0}, PUSH(1), {JITSYM_OP_OR, 0},
                                     PUSH(255), {JITSYM_OP_XOR, 0}, PUSH(1),
                                     {JITSYM_OP_SHIFT_RIGHT, 0}));
    jitsym_types_release(types);
}

static jit_function *compile_entry(void)
{
    struct code code;
    const void *table[] = {slots, &next_trace};

    code_begin(&code, "entry");
    code_prologue(&code, 1);
    EMIT(&code, "\x48\xbb"); /* mov rbx, slots */
    code_emit(&code, &table[0], sizeof(void *));
    EMIT(&code, "\x48\xb8"); /* mov rax, &next_trace */
    code_emit(&code, &table[1], sizeof(void *));
    uint32_t jump = code.size;
    EMIT(&code, "\xff\x20"); /* jmp [rax] */
    jit_function *entry = code_install(&code, NULL);
    entry_jump = (const uint8_t *)entry + jump;
    return entry;
}

static void compile_trace(const char *name, const char *source, const uint32_t *lines)
{
    struct code code;

    code_begin(&code, name);
    jitsym_as_at(code.builder, 0, entry_jump);
    if (is_exact)
        jitsym_exact_lines(code.builder);
    describe_variables(code.builder);
    for (; *lines; lines++) {
        jitsym_line(code.builder, code.size, source, *lines, 0);
        EMIT(&code, "\x48\xff\xc0"); /* inc rax */
    }
    code_epilogue(&code);
    next_trace = code_install(&code, NULL);
}

int main(int argc, char **argv)
{
    require(argc == 3, "two arguments");
    is_exact = strcmp(argv[2], "exact") == 0;
    slots[0] = (uintptr_t)-21 * 2 + 1;
    slots[1] = (uintptr_t)&boxed | 3;
    memcpy(&slots[2], &(double){-0.75}, sizeof(double));
    slots[2] += UINT64_C(1) << 49;

    jit_function *entry = compile_entry();
    compile_trace("early", argv[1], (const uint32_t[]){2, 5, 6, 0});
    entry(0);
    jit_fillers(WARM_UP_FILLERS);
    entry(0);
    compile_trace("late", argv[1], (const uint32_t[]){4, 0});
    entry(0);
    printf("box %g\n", boxed);
    return 0;
}
