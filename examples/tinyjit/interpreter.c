#include "interpreter.h"

#include "bytecode.h"
#include "pool.h"
#include "runtime.h"

#include <jitsym/interpreter.h>
#include <stdio.h>
#include <string.h>

enum { MAX_FRAMES = 1 << 16, MAX_VALUES = 1 << 20 };

/* One interpreted call. Its caller is the element before it. */
struct frame {
    const struct function *function;
    const struct instruction *volatile running; /* volatile: a sample may come at any time */
    int64_t *slots;
};

static struct {
    struct frame *frames; /* the first is no call */
    struct frame *frame;
    int64_t *values; /* each frame's slots, and then its pending operands */
    int64_t *free_values;
    uintptr_t stack_limit;
    jitsym_interpreter *description;
} vm;

/* The description ------------------------------------------------------------------------------ */

/* clang-format off */
#define FRAME_POINTER(field) \
    {JITSYM_OP_GUEST_FRAME, offsetof(struct frame, field)}, {JITSYM_OP_LOAD, sizeof(void *)}
#define MEMBER(type, field) \
    {JITSYM_OP_CONSTANT, offsetof(type, field)}, {JITSYM_OP_ADD, 0}, \
    {JITSYM_OP_LOAD, sizeof(((type *)0)->field)}
#define EXPRESSION(operations) {operations, sizeof(operations) / sizeof *(operations)}
/* clang-format on */

/* Scripts run just as well without it, so a failure here is only a warning. */
static void describe_frames(void)
{
    const jitsym_operation name[] = {FRAME_POINTER(function), MEMBER(struct function, name)};
    const jitsym_operation file[] = {FRAME_POINTER(function), MEMBER(struct function, start.path)};
    const jitsym_operation line[] = {FRAME_POINTER(running), MEMBER(struct instruction, line)};
    const jitsym_operation caller[] = {{JITSYM_OP_GUEST_FRAME, -(int64_t)sizeof(struct frame)}};
    const jitsym_guest_layout layout = {.struct_size = sizeof layout,
                                        .name = EXPRESSION(name),
                                        .caller = EXPRESSION(caller),
                                        .file = EXPRESSION(file),
                                        .line = EXPRESSION(line)};

    jitsym_status status = jitsym_describe_interpreter(&layout, &vm.description);
    if (status != JITSYM_OK)
        fprintf(stderr, "tiny: interpreted frames will not show: %s\n", jitsym_strerror(status));
}

void interpreter_start(uintptr_t stack_limit)
{
    vm.frame = vm.frames = pool_allocate(MAX_FRAMES * sizeof *vm.frames);
    vm.free_values = vm.values = pool_allocate(MAX_VALUES * sizeof *vm.values);
    vm.stack_limit = stack_limit;
    describe_frames();
}

void interpreter_stop(void)
{
    jitsym_release_interpreter(vm.description);
}

/* Running -------------------------------------------------------------------------------------- */

/* The arguments are in the first slots. */
static struct frame *push_frame(struct function *function, int64_t *slots)
{
    if (!function->bytecode)
        translate_function(function);
    /* An instruction pushes one operand at most, and `interpret` may add one call's arguments. */
    size_t needed = (size_t)function->slot_count + function->bytecode_length + MAX_PARAMETERS;
    if (vm.frame + 1 == vm.frames + MAX_FRAMES ||
        needed > (size_t)(vm.values + MAX_VALUES - slots) ||
        (uintptr_t)__builtin_frame_address(0) < vm.stack_limit)
        runtime_fail(&function->start, "stack overflow: recursion is too deep");
    *++vm.frame = (struct frame){function, function->bytecode, slots};
    return vm.frame;
}

static int64_t divide(const struct operation *operation, int64_t left, int64_t right)
{
    if (right == 0)
        runtime_fail(&operation->position, "division by zero");
    if (right == -1) /* INT64_MIN / -1 would trap */
        return operation->symbol == TOKEN_SLASH ? (int64_t)(0 - (uint64_t)left) : 0;
    return operation->symbol == TOKEN_SLASH ? left / right : left % right;
}

static int64_t operate(const struct operation *operation, int64_t left, int64_t right)
{
    switch (operation->symbol) {
    case TOKEN_PLUS:
        return (int64_t)((uint64_t)left + (uint64_t)right);
    case TOKEN_MINUS:
        return (int64_t)((uint64_t)left - (uint64_t)right);
    case TOKEN_STAR:
        return (int64_t)((uint64_t)left * (uint64_t)right);
    case TOKEN_EQUAL:
        return left == right;
    case TOKEN_NOT_EQUAL:
        return left != right;
    case TOKEN_LESS:
        return left < right;
    case TOKEN_LESS_EQUAL:
        return left <= right;
    case TOKEN_GREATER:
        return left > right;
    case TOKEN_GREATER_EQUAL:
        return left >= right;
    default:
        return divide(operation, left, right);
    }
}

/* Both back ends pass six arguments in registers, so a callee just ignores those that it lacks. */
typedef int64_t machine_code(int64_t, int64_t, int64_t, int64_t, int64_t, int64_t);

/* Not inlined, since a frame on the machine's stack can hold only one activation. */
__attribute__((noinline)) int64_t interpret(struct function *function, const int64_t *arguments)
{
    const struct frame *outer = vm.frame;
    int64_t *first_value = vm.free_values;
    jitsym_activation activation;

    memcpy(first_value, arguments, (size_t)function->parameter_count * sizeof *arguments);
    struct frame *frame = push_frame(function, first_value);
    const struct instruction *next = function->bytecode;
    int64_t *top = first_value + function->slot_count;
    int64_t accumulator = 0;

    JITSYM_BEGIN_ACTIVATION(&activation, vm.description, outer);
    jitsym_set_guest_frame(&activation, frame);
    while (frame != outer) {
        const struct instruction *instruction = frame->running = next++;

        switch (instruction->opcode) {
        case OP_CONSTANT:
            accumulator = instruction->number;
            break;
        case OP_LOAD:
            accumulator = frame->slots[instruction->number];
            break;
        case OP_STORE:
            frame->slots[instruction->number] = accumulator;
            break;
        case OP_PUSH:
            *top++ = accumulator;
            break;
        case OP_NEGATE:
            accumulator = (int64_t)(0 - (uint64_t)accumulator);
            break;
        case OP_NOT:
            accumulator = !accumulator;
            break;
        case OP_OPERATE:
            accumulator = operate(instruction->operation, *--top, accumulator);
            break;
        case OP_JUMP:
        case OP_JUMP_IF_ZERO:
        case OP_JUMP_IF_NOT_ZERO:
            if (instruction->opcode != (accumulator ? OP_JUMP_IF_ZERO : OP_JUMP_IF_NOT_ZERO))
                next = frame->function->bytecode + instruction->number;
            break;
        case OP_CALL: {
            struct function *callee = instruction->callee;
            machine_code *code = (machine_code *)runtime_entry_if_hot(callee);

            top -= callee->parameter_count;
            if (code) {
                vm.free_values = top;
                accumulator = code(top[0], top[1], top[2], top[3], top[4], top[5]);
                break;
            }
            frame = push_frame(callee, top);
            jitsym_set_guest_frame(&activation, frame);
            top += callee->slot_count;
            next = callee->bytecode;
            break;
        }
        case OP_RETURN:
            top = frame->slots;
            frame = --vm.frame;
            jitsym_set_guest_frame(&activation, frame);
            if (frame != outer)
                next = frame->running + 1;
            break;
        }
    }
    jitsym_end_activation(&activation);
    vm.free_values = first_value;
    return accumulator;
}
