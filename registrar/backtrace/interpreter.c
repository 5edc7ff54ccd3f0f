/* The calls of <jitsym/interpreter.h>, and the meaning of a layout's expressions. */
#include "registrar/backtrace/interpreter.h"

#include "registrar/lookup/step.h"
#include "registrar/support/memory.h"
#include "registrar/support/sized_result.h"

#include <stdatomic.h>

/* How many there are. The GDB script leaves `backtrace` alone while this is 0. It is weak so that
 * copies of the library can share it. */
__attribute__((used, weak, visibility("default"))) _Atomic uint64_t jitsym_gdb_interpreters;

bool jsym_has_interpreters(void)
{
    return atomic_load_explicit(&jitsym_gdb_interpreters, memory_order_relaxed);
}

/* Expressions ---------------------------------------------------------------------------------- */

/* Takes whole aligned words, which cannot reach into another page. With no `pages`, only checks the
 * size. */
static bool load_guest_value(struct jsym_pages *pages, uint64_t size, uintptr_t *value)
{
    uintptr_t address = *value, offset = address % sizeof *value, low, high = 0;

    if (size - 1 >= sizeof *value || size & (size - 1))
        return false;
    if (!pages)
        return true;
    if (!jsym_read_word(pages, address - offset, &low) ||
        (offset + size > sizeof low &&
         !jsym_read_word(pages, address - offset + sizeof low, &high)))
        return false;
    *value = offset ? low >> 8 * offset | high << (64 - 8 * offset) : low;
    *value &= UINTPTR_MAX >> (64 - 8 * size);
    return true;
}

static bool combine_guest_values(uint64_t kind, uintptr_t *x, uintptr_t y)
{
    switch (kind) {
    case JITSYM_OP_ADD:
        *x += y;
        return true;
    case JITSYM_OP_SUBTRACT:
        *x -= y;
        return true;
    case JITSYM_OP_MULTIPLY:
        *x *= y;
        return true;
    case JITSYM_OP_AND:
        *x &= y;
        return true;
    case JITSYM_OP_OR:
        *x |= y;
        return true;
    case JITSYM_OP_XOR:
        *x ^= y;
        return true;
    case JITSYM_OP_SHIFT_LEFT:
        *x = y < 64 ? *x << y : 0;
        return true;
    case JITSYM_OP_SHIFT_RIGHT:
        *x = y < 64 ? *x >> y : 0;
        return true;
    case JITSYM_OP_SHIFT_RIGHT_SIGNED:
        *x = (uintptr_t)((intptr_t)*x >> (y < 64 ? y : 63));
        return true;
    default:
        return false;
    }
}

bool jsym_run_guest_program(const struct jsym_guest_program *program, uintptr_t frame,
                            struct jsym_pages *pages, uintptr_t *value)
{
    uintptr_t stack[JITSYM_MAX_OPERATIONS];
    uint64_t count = program->count;
    unsigned depth = 0;

    if (count > JITSYM_MAX_OPERATIONS)
        return false;
    for (uint64_t i = 0; i < count; i++) {
        struct jsym_guest_operation operation = program->operations[i];

        if (operation.kind == JITSYM_OP_CONSTANT) {
            stack[depth++] = operation.operand;
        } else if (operation.kind == JITSYM_OP_GUEST_FRAME) {
            stack[depth++] = frame + operation.operand;
        } else if (operation.kind == JITSYM_OP_LOAD) {
            if (!depth || !load_guest_value(pages, operation.operand, &stack[depth - 1]))
                return false;
        } else {
            if (depth < 2 || operation.operand ||
                !combine_guest_values(operation.kind, &stack[depth - 2], stack[depth - 1]))
                return false;
            depth--;
        }
    }
    if (depth != 1)
        return false;
    *value = stack[0];
    return true;
}

/* Interpreters --------------------------------------------------------------------------------- */

static jitsym_status store_guest_program(struct jsym_guest_program *program,
                                         jitsym_guest_expression expression, bool is_needed)
{
    uintptr_t unused;

    if (expression.count > JITSYM_MAX_OPERATIONS)
        return JITSYM_ERROR_OUT_OF_RANGE;
    if (!expression.count && !is_needed)
        return JITSYM_OK;
    if (!expression.operations)
        return JITSYM_ERROR_BAD_EXPRESSION;
    program->count = expression.count;
    for (size_t i = 0; i < expression.count; i++)
        program->operations[i] = (struct jsym_guest_operation){
            expression.operations[i].kind, (uint64_t)expression.operations[i].operand};
    return jsym_run_guest_program(program, 0, NULL, &unused) ? JITSYM_OK
                                                             : JITSYM_ERROR_BAD_EXPRESSION;
}

jitsym_status jitsym_describe_interpreter(const jitsym_guest_layout *layout,
                                          jitsym_interpreter **interpreter)
{
    if (interpreter)
        *interpreter = NULL;
    if (!interpreter || !jsym_is_understood(layout, sizeof *layout))
        return JITSYM_ERROR_INVALID_ARGUMENT;

    const jitsym_guest_expression expressions[JSYM_GUEST_FIELDS] = {
        layout->name, layout->caller,      layout->file,
        layout->line, layout->name_length, layout->file_length};
    jitsym_interpreter *stored = jsym_calloc(1, sizeof *stored);
    jitsym_status status = stored ? JITSYM_OK : JITSYM_ERROR_NO_MEMORY;

    for (int field = 0; field < JSYM_GUEST_FIELDS && !status; field++)
        status = store_guest_program(&stored->programs[field], expressions[field],
                                     field == JSYM_GUEST_NAME || field == JSYM_GUEST_CALLER);
    if (status) {
        jsym_free(stored);
        return status;
    }
    stored->magic = JSYM_INTERPRETER_MAGIC;
    stored->version = JSYM_INTERPRETER_VERSION;
    jitsym_gdb_interpreters++;
    *interpreter = stored;
    return JITSYM_OK;
}

void jitsym_release_interpreter(jitsym_interpreter *interpreter)
{
    if (!interpreter)
        return;
    /* An activation that longjmp has left may still point here. */
    *(volatile uint64_t *)&interpreter->magic = 0;
    jitsym_gdb_interpreters--;
    jsym_free(interpreter);
}

bool jsym_is_interpreter(const jitsym_interpreter *interpreter, struct jsym_pages *pages)
{
    _Static_assert(sizeof *interpreter <= JSYM_PAGE_SIZE, "its two ends cover all its pages");
    uintptr_t start = (uintptr_t)interpreter;

    return start % _Alignof(jitsym_interpreter) == 0 && jsym_is_readable(pages, start) &&
           jsym_is_readable(pages, start + sizeof *interpreter - 1) &&
           jsym_word_at(start) == JSYM_INTERPRETER_MAGIC &&
           interpreter->version == JSYM_INTERPRETER_VERSION;
}

/* Activations ---------------------------------------------------------------------------------- */

static void seal_activation(jitsym_activation *activation, uintptr_t seal)
{
    atomic_signal_fence(memory_order_seq_cst);
    *(volatile uintptr_t *)&activation->seal = seal;
    atomic_signal_fence(memory_order_seq_cst);
}

/* As a real call, it keeps the activation out of a red zone, where nobody looks. The memory may
 * hold an old seal, which must not vouch for half of the new fields. */
__attribute__((noinline)) void jitsym_begin_activation(jitsym_activation *activation,
                                                       const jitsym_interpreter *interpreter,
                                                       const void *outer, const void *base,
                                                       const void *return_address)
{
    seal_activation(activation, 0);
    activation->current = activation->outer = outer;
    activation->interpreter = interpreter;
    activation->base = base;
    activation->return_address = (const void *)jsym_without_signature((uintptr_t)return_address);
    seal_activation(activation, JSYM_ACTIVATION_MAGIC ^ (uintptr_t)activation);
}

void jitsym_end_activation(jitsym_activation *activation)
{
    seal_activation(activation, 0);
}
