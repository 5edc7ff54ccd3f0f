/* The x86-64 back end. Generated functions follow the System V calling convention.
 *
 * rax is the accumulator. The first slots are callee-saved registers, rbp among them, and the rest
 * are on the stack. With no frame pointer, every change of rsp needs an unwind rule, so all such
 * changes go through push, pop and move_stack.
 *
 *     CFA - 8    return address
 *                the caller's values of the slot registers in use
 *                stack slots
 *     rsp        pending operands, and padding during a call
 */
#include "backend.h"

#include "runtime.h"

#include <jitsym/profile.h>
#include <string.h>

/* Numbered as in instructions. */
enum reg { RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8, R9, R10, R11, R12, R13, R14, R15 };

enum { WORD_SIZE = 8, STACK_ALIGNMENT = 16, SLOT_REGISTER_COUNT = 6 };

static const enum reg ARGUMENT_REGISTERS[MAX_PARAMETERS] = {RDI, RSI, RDX, RCX, R8, R9};

static const struct {
    enum reg reg;
    unsigned dwarf_number;
} SLOT_REGISTERS[SLOT_REGISTER_COUNT] = {
    {RBP, JITSYM_X86_64_RBP}, {RBX, JITSYM_X86_64_RBX}, {R12, JITSYM_X86_64_R12},
    {R13, JITSYM_X86_64_R13}, {R14, JITSYM_X86_64_R14}, {R15, JITSYM_X86_64_R15},
};

/* The low four bits of the opcodes of jcc and setcc. */
static const uint32_t CONDITION_CODES[] = {
    [EQUAL] = 0x4,   [NOT_EQUAL] = 0x5,        [LESS] = 0xc,     [LESS_OR_EQUAL] = 0xe,
    [GREATER] = 0xf, [GREATER_OR_EQUAL] = 0xd, [NOT_BELOW] = 0x3};

size_t backend_arena_capacity(size_t token_count)
{
    /* The densest code is a chain of divisions, at under 100 bytes for two tokens. */
    const size_t bytes_per_token = 64;
    const size_t bytes_for_stub = 64;
    size_t capacity = bytes_for_stub + token_count * bytes_per_token;
    return capacity < INT32_MAX ? capacity : INT32_MAX;
}

/* Instructions --------------------------------------------------------------------------------- */

#define EMIT(emitter, ...)                                              \
    code_arena_append((emitter)->arena, (const uint8_t[]){__VA_ARGS__}, \
                      sizeof((const uint8_t[]){__VA_ARGS__}))

static void emit_int32(struct emitter *emitter, int32_t value)
{
    code_arena_append(emitter->arena, &value, sizeof value);
}

/* The prefix of a 64-bit instruction, with the high bits of its two register numbers. */
static uint8_t rex_w(enum reg reg_field, enum reg rm_field)
{
    return (uint8_t)(0x48 | (reg_field >> 3) << 2 | rm_field >> 3);
}

static void move(struct emitter *emitter, enum reg to, enum reg from)
{
    EMIT(emitter, rex_w(from, to), 0x89, (uint8_t)(0xc0 | (from & 7) << 3 | (to & 7)));
}

static void move_constant(struct emitter *emitter, enum reg to, uint64_t value)
{
    if (value <= INT32_MAX) {
        EMIT(emitter, rex_w(RAX, to), 0xc7, (uint8_t)(0xc0 | (to & 7)));
        emit_int32(emitter, (int32_t)value);
    } else {
        EMIT(emitter, rex_w(RAX, to), (uint8_t)(0xb8 | (to & 7)));
        code_arena_append(emitter->arena, &value, sizeof value);
    }
}

static void set_accumulator_if(struct emitter *emitter, enum condition condition)
{
    EMIT(emitter, 0x0f, (uint8_t)(0x90 | CONDITION_CODES[condition]), 0xc0); /* setcc al */
    EMIT(emitter, 0x0f, 0xb6, 0xc0);                                         /* movzx eax, al */
}

static void test_accumulator(struct emitter *emitter)
{
    EMIT(emitter, 0x48, 0x85, 0xc0); /* test rax, rax */
}

/* A jump's handle is the offset of its end, from which its displacement counts. */
static uint32_t jump_if(struct emitter *emitter, enum condition condition)
{
    EMIT(emitter, 0x0f, (uint8_t)(0x80 | CONDITION_CODES[condition]), 0, 0, 0, 0);
    return current_offset(emitter);
}

uint32_t emit_jump(struct emitter *emitter, enum jump_condition condition)
{
    if (condition == JUMP_ALWAYS) {
        EMIT(emitter, 0xe9, 0, 0, 0, 0);
        return current_offset(emitter);
    }
    test_accumulator(emitter);
    return jump_if(emitter, condition == JUMP_IF_ZERO ? EQUAL : NOT_EQUAL);
}

void set_jump_target(struct emitter *emitter, uint32_t jump, uint32_t target_offset)
{
    int32_t displacement = (int32_t)target_offset - (int32_t)jump;
    memcpy(emitter->start + jump - sizeof displacement, &displacement, sizeof displacement);
}

static void land(struct emitter *emitter, uint32_t jump)
{
    set_jump_target(emitter, jump, current_offset(emitter));
}

/* The stack, and its unwind rules -------------------------------------------------------------- */

static int32_t cfa_distance(const struct emitter *emitter)
{
    return WORD_SIZE + emitter->stack_used;
}

/* Call it right after the instruction, since a rule starts at the end of what made it true. */
static void describe_stack_growth(struct emitter *emitter, int32_t bytes)
{
    emitter->stack_used += bytes;
    jitsym_cfa(emitter->description, current_offset(emitter), JITSYM_X86_64_RSP,
               cfa_distance(emitter));
}

static void push(struct emitter *emitter, enum reg reg)
{
    if (reg >= R8)
        EMIT(emitter, 0x41);
    EMIT(emitter, (uint8_t)(0x50 | (reg & 7)));
    describe_stack_growth(emitter, WORD_SIZE);
}

static void pop(struct emitter *emitter, enum reg reg)
{
    if (reg >= R8)
        EMIT(emitter, 0x41);
    EMIT(emitter, (uint8_t)(0x58 | (reg & 7)));
    describe_stack_growth(emitter, -WORD_SIZE);
}

/* Grows the stack, or shrinks it if `bytes` is negative. */
static void move_stack(struct emitter *emitter, int32_t bytes)
{
    if (bytes == 0)
        return;
    EMIT(emitter, 0x48, 0x81, bytes > 0 ? 0xec : 0xc4); /* sub rsp, imm32 or add rsp, imm32 */
    emit_int32(emitter, bytes > 0 ? bytes : -bytes);
    describe_stack_growth(emitter, bytes);
}

/* Calls ---------------------------------------------------------------------------------------- */

static int32_t call_padding(const struct emitter *emitter)
{
    return cfa_distance(emitter) % STACK_ALIGNMENT;
}

static void call_c(struct emitter *emitter, uintptr_t address)
{
    int32_t padding = call_padding(emitter);
    move_stack(emitter, padding);
    move_constant(emitter, RAX, address);
    EMIT(emitter, 0xff, 0xd0); /* call rax */
    move_stack(emitter, -padding);
}

static void call_within_arena(struct emitter *emitter, uintptr_t address)
{
    EMIT(emitter, 0xe8);
    intptr_t end = (intptr_t)(emitter->arena->next + sizeof(int32_t));
    emit_int32(emitter, (int32_t)((intptr_t)address - end));
}

/* The stub returns here and does not jump to the new code. A debugger steps over the stub, as it
 * has no lines, so a jump would make `step` skip the callee's whole first run. */
static void call_lazily(struct emitter *emitter, const struct function *callee,
                        uintptr_t compile_stub)
{
    _Static_assert(offsetof(struct function, entry) == 0, "[rax] must be the entry");
    move_constant(emitter, RAX, (uintptr_t)callee);
    EMIT(emitter, 0x48, 0x83, 0x38, 0x00); /* cmp qword [rax], 0 */
    uint32_t compiled = jump_if(emitter, NOT_EQUAL);
    call_within_arena(emitter, compile_stub);
    land(emitter, compiled);
    EMIT(emitter, 0xff, 0x10); /* call [rax] */
}

void emit_call(struct emitter *emitter, const struct function *callee, uintptr_t compile_stub)
{
    for (int i = callee->parameter_count - 1; i >= 0; i--)
        pop(emitter, ARGUMENT_REGISTERS[i]);
    if (callee->kind == FUNCTION_BUILTIN) {
        call_c(emitter, callee->entry);
        return;
    }
    int32_t padding = call_padding(emitter);
    move_stack(emitter, padding);
    if (callee->entry)
        call_within_arena(emitter, callee->entry);
    else
        call_lazily(emitter, callee, compile_stub);
    move_stack(emitter, -padding);
}

/* The callee arrives in rax, and stays there. */
void emit_compile_stub(struct emitter *emitter)
{
    for (int i = 0; i < MAX_PARAMETERS; i++)
        push(emitter, ARGUMENT_REGISTERS[i]);
    push(emitter, RAX);
    move(emitter, RDI, RAX);
    call_c(emitter, (uintptr_t)runtime_entry);
    pop(emitter, RAX);
    for (int i = MAX_PARAMETERS - 1; i >= 0; i--)
        pop(emitter, ARGUMENT_REGISTERS[i]);
    EMIT(emitter, 0xc3); /* ret */
}

static void fail_unless(struct emitter *emitter, enum condition condition,
                        const struct position *position, const char *cause)
{
    uint32_t passed = jump_if(emitter, condition);
    move_constant(emitter, RDI, (uintptr_t)position);
    move_constant(emitter, RSI, (uintptr_t)cause);
    call_c(emitter, (uintptr_t)runtime_fail);
    land(emitter, passed);
}

/* Frames and slots ----------------------------------------------------------------------------- */

static int register_slot_count(const struct emitter *emitter)
{
    return emitter->slot_count < SLOT_REGISTER_COUNT ? emitter->slot_count : SLOT_REGISTER_COUNT;
}

static int32_t stack_slot_bytes(const struct emitter *emitter)
{
    return WORD_SIZE * (emitter->slot_count - register_slot_count(emitter));
}

/* Slot n is at this place from the CFA if it is on the stack. If it is a register, the caller's
 * value is. */
static int32_t slot_from_cfa(int slot)
{
    return -WORD_SIZE * (slot + 2);
}

static void describe_saved(struct emitter *emitter, int slot)
{
    jitsym_saved(emitter->description, current_offset(emitter), SLOT_REGISTERS[slot].dwarf_number,
                 slot_from_cfa(slot));
}

void emit_prologue(struct emitter *emitter, const struct function *function, uintptr_t stack_limit)
{
    emitter->slot_count = function->slot_count;
    for (int slot = 0; slot < register_slot_count(emitter); slot++) {
        push(emitter, SLOT_REGISTERS[slot].reg);
        describe_saved(emitter, slot);
    }
    move_stack(emitter, stack_slot_bytes(emitter));

    move_constant(emitter, RAX, stack_limit);
    EMIT(emitter, 0x48, 0x39, 0xc4); /* cmp rsp, rax */
    fail_unless(emitter, NOT_BELOW, &function->start, "stack overflow: recursion is too deep");

    _Static_assert((int)MAX_PARAMETERS <= SLOT_REGISTER_COUNT, "parameters must fit in registers");
    for (int slot = 0; slot < function->parameter_count; slot++)
        move(emitter, SLOT_REGISTERS[slot].reg, ARGUMENT_REGISTERS[slot]);
}

/* The parameters are in callee-saved registers by now, so nothing needs saving. */
void emit_count_call(struct emitter *emitter)
{
    EMIT(emitter, 0x48, 0x8b, 0xbc, 0x24); /* mov rdi, [rsp + disp32]: the return address */
    emit_int32(emitter, emitter->stack_used);
    EMIT(emitter, 0x48, 0xff, 0xcf); /* dec rdi, to point into the call */
    move_constant(emitter, RSI, (uintptr_t)emitter->start);
    call_c(emitter, (uintptr_t)jitsym_count_arc);
}

void emit_return(struct emitter *emitter)
{
    int32_t frame_size = emitter->stack_used;
    move_stack(emitter, -stack_slot_bytes(emitter));
    for (int slot = register_slot_count(emitter) - 1; slot >= 0; slot--) {
        pop(emitter, SLOT_REGISTERS[slot].reg);
        jitsym_restored(emitter->description, current_offset(emitter),
                        SLOT_REGISTERS[slot].dwarf_number);
    }
    EMIT(emitter, 0xc3); /* ret */

    /* Rules follow addresses, and what comes next is reached by a jump, with the frame intact. */
    describe_stack_growth(emitter, frame_size);
    for (int slot = 0; slot < register_slot_count(emitter); slot++)
        describe_saved(emitter, slot);
}

void describe_slot(struct emitter *emitter, jitsym_variable variable, int slot)
{
    if (slot < SLOT_REGISTER_COUNT)
        jitsym_in_register(emitter->description, current_offset(emitter), variable,
                           SLOT_REGISTERS[slot].dwarf_number);
    else
        jitsym_on_stack(emitter->description, current_offset(emitter), variable,
                        slot_from_cfa(slot));
}

void emit_load(struct emitter *emitter, int slot)
{
    if (slot < SLOT_REGISTER_COUNT) {
        move(emitter, RAX, SLOT_REGISTERS[slot].reg);
    } else {
        EMIT(emitter, 0x48, 0x8b, 0x84, 0x24); /* mov rax, [rsp + disp32] */
        emit_int32(emitter, cfa_distance(emitter) + slot_from_cfa(slot));
    }
}

void emit_store(struct emitter *emitter, int slot)
{
    if (slot < SLOT_REGISTER_COUNT) {
        move(emitter, SLOT_REGISTERS[slot].reg, RAX);
    } else {
        EMIT(emitter, 0x48, 0x89, 0x84, 0x24); /* mov [rsp + disp32], rax */
        emit_int32(emitter, cfa_distance(emitter) + slot_from_cfa(slot));
    }
}

/* Arithmetic ----------------------------------------------------------------------------------- */

void emit_constant(struct emitter *emitter, int64_t value)
{
    move_constant(emitter, RAX, (uint64_t)value);
}

void emit_push(struct emitter *emitter)
{
    push(emitter, RAX);
}

void emit_negate(struct emitter *emitter)
{
    EMIT(emitter, 0x48, 0xf7, 0xd8); /* neg rax */
}

void emit_not(struct emitter *emitter)
{
    test_accumulator(emitter);
    set_accumulator_if(emitter, EQUAL);
}

/* Divides rax by rcx, and leaves the remainder in rdx. */
static void divide(struct emitter *emitter, const struct position *position)
{
    EMIT(emitter, 0x48, 0x85, 0xc9); /* test rcx, rcx */
    fail_unless(emitter, NOT_EQUAL, position, "division by zero");

    /* idiv traps on INT64_MIN / -1, so x / -1 becomes -x / 1. */
    EMIT(emitter, 0x48, 0x83, 0xf9, 0xff); /* cmp rcx, -1 */
    uint32_t safe = jump_if(emitter, NOT_EQUAL);
    emit_negate(emitter);
    move_constant(emitter, RCX, 1);
    land(emitter, safe);

    EMIT(emitter, 0x48, 0x99);       /* cqo */
    EMIT(emitter, 0x48, 0xf7, 0xf9); /* idiv rcx */
}

void emit_operation(struct emitter *emitter, const struct operation *operation)
{
    move(emitter, RCX, RAX);
    pop(emitter, RAX);
    switch (operation->symbol) {
    case TOKEN_PLUS:
        EMIT(emitter, 0x48, 0x01, 0xc8); /* add rax, rcx */
        break;
    case TOKEN_MINUS:
        EMIT(emitter, 0x48, 0x29, 0xc8); /* sub rax, rcx */
        break;
    case TOKEN_STAR:
        EMIT(emitter, 0x48, 0x0f, 0xaf, 0xc1); /* imul rax, rcx */
        break;
    case TOKEN_SLASH:
        divide(emitter, &operation->position);
        break;
    case TOKEN_PERCENT:
        divide(emitter, &operation->position);
        move(emitter, RAX, RDX);
        break;
    default:
        EMIT(emitter, 0x48, 0x39, 0xc8); /* cmp rax, rcx */
        set_accumulator_if(emitter, condition_for(operation->symbol));
        break;
    }
}
