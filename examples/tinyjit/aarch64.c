/* The AArch64 back end. Generated functions follow the standard calling convention.
 *
 * x0 is the accumulator. The first slots are callee-saved registers, and the rest are on the stack.
 * Every function has the standard frame, so the CFA counts from x29 and sp moves without any rule.
 *
 *     CFA - 8    return address
 *     x29        the caller's x29
 *                the caller's values of the slot registers in use
 *                stack slots
 *     sp         pending operands, 16 bytes each
 */
#include "backend.h"

#include "runtime.h"

#include <jitsym/profile.h>
#include <string.h>

/* Numbered as in instructions, which is also how DWARF numbers them. */
enum reg { X0, X1, X2, CALLEE = 9, SCRATCH = 16, FIRST_SLOT = 19, FP = 29 };

enum { WORD_SIZE = 8, STACK_ALIGNMENT = 16, FRAME_RECORD_SIZE = 16, SLOT_REGISTER_COUNT = 10 };
enum { INSTRUCTION_SIZE = 4, BRANCH_REACH = 1 << 27 };

/* Flipping the low bit gives the opposite condition. */
static const uint32_t CONDITION_CODES[] = {
    [EQUAL] = 0x0,   [NOT_EQUAL] = 0x1,        [LESS] = 0xb,     [LESS_OR_EQUAL] = 0xd,
    [GREATER] = 0xc, [GREATER_OR_EQUAL] = 0xa, [NOT_BELOW] = 0x2};

size_t backend_arena_capacity(size_t token_count)
{
    /* The densest code is a chain of divisions, at under 128 bytes for two tokens. */
    const size_t bytes_per_token = 64;
    const size_t bytes_for_stub = 128;
    size_t capacity = bytes_for_stub + token_count * bytes_per_token;
    return capacity < BRANCH_REACH ? capacity : BRANCH_REACH;
}

/* Instructions --------------------------------------------------------------------------------- */

static void emit(struct emitter *emitter, uint32_t instruction)
{
    code_arena_append(emitter->arena, &instruction, sizeof instruction);
}

static void move(struct emitter *emitter, enum reg to, enum reg from)
{
    emit(emitter, 0xaa0003e0 | from << 16 | to);
}

static void move_constant(struct emitter *emitter, enum reg to, uint64_t value)
{
    emit(emitter, 0xd2800000 | (uint32_t)(value & 0xffff) << 5 | to); /* movz */
    for (uint32_t part = 1; part < 4; part++) {
        uint32_t bits = (uint16_t)(value >> 16 * part);
        if (bits)
            emit(emitter, 0xf2800000 | part << 21 | bits << 5 | to); /* movk */
    }
}

static void set_accumulator_if(struct emitter *emitter, enum condition condition)
{
    emit(emitter, 0x9a9f07e0 | (CONDITION_CODES[condition] ^ 1) << 12); /* cset x0 */
}

static void compare_with_zero(struct emitter *emitter, enum reg reg)
{
    emit(emitter, 0xf100001f | reg << 5);
}

/* The operand of b and bl. */
static uint32_t branch_field(int64_t displacement)
{
    return (uint32_t)(displacement / INSTRUCTION_SIZE) & 0x03ffffff;
}

/* A jump's handle is its offset. It is left blank until set_jump_target. */
static uint32_t jump(struct emitter *emitter)
{
    emit(emitter, 0);
    return current_offset(emitter) - INSTRUCTION_SIZE;
}

/* A conditional branch reaches only 1 MB, so it skips an unconditional one. */
static uint32_t jump_if(struct emitter *emitter, enum condition condition)
{
    emit(emitter, 0x54000040 | (CONDITION_CODES[condition] ^ 1)); /* b.cond .+8 */
    return jump(emitter);
}

uint32_t emit_jump(struct emitter *emitter, enum jump_condition condition)
{
    if (condition == JUMP_ALWAYS)
        return jump(emitter);
    compare_with_zero(emitter, X0);
    return jump_if(emitter, condition == JUMP_IF_ZERO ? EQUAL : NOT_EQUAL);
}

void set_jump_target(struct emitter *emitter, uint32_t jump, uint32_t target_offset)
{
    uint32_t instruction = 0x14000000 | branch_field((int64_t)target_offset - jump); /* b */
    memcpy(emitter->start + jump, &instruction, sizeof instruction);
}

static void land(struct emitter *emitter, uint32_t jump)
{
    set_jump_target(emitter, jump, current_offset(emitter));
}

/* The stack, and its unwind rules -------------------------------------------------------------- */

static void push(struct emitter *emitter, enum reg reg)
{
    emit(emitter, 0xf81f0fe0 | reg); /* str reg, [sp, #-16]! */
}

static void pop(struct emitter *emitter, enum reg reg)
{
    emit(emitter, 0xf84107e0 | reg); /* ldr reg, [sp], #16 */
}

static void enter_frame(struct emitter *emitter)
{
    jitsym_frame_prologue(emitter->description, current_offset(emitter));
    emit(emitter, 0xa9bf7bfd); /* stp x29, x30, [sp, #-16]! */
    emit(emitter, 0x910003fd); /* mov x29, sp */
}

static void leave_frame(struct emitter *emitter)
{
    emit(emitter, 0x910003bf); /* mov sp, x29 */
    uint32_t epilogue = current_offset(emitter);
    emit(emitter, 0xa8c17bfd); /* ldp x29, x30, [sp], #16 */
    emit(emitter, 0xd65f03c0); /* ret */
    jitsym_frame_epilogue(emitter->description, epilogue, current_offset(emitter));
}

/* Calls ---------------------------------------------------------------------------------------- */

static void call_c(struct emitter *emitter, uintptr_t address)
{
    move_constant(emitter, SCRATCH, address);
    emit(emitter, 0xd63f0000 | SCRATCH << 5); /* blr */
}

static void call_within_arena(struct emitter *emitter, uintptr_t address)
{
    emit(emitter, 0x94000000 | branch_field((intptr_t)address - (intptr_t)emitter->arena->next));
}

static void load_entry(struct emitter *emitter)
{
    _Static_assert(offsetof(struct function, entry) == 0, "[CALLEE] must be the entry");
    emit(emitter, 0xf9400000 | CALLEE << 5 | SCRATCH); /* ldr */
}

/* The stub returns here and does not jump to the new code. A debugger steps over the stub, as it
 * has no lines, so a jump would make `step` skip the callee's whole first run. */
static void call_lazily(struct emitter *emitter, const struct function *callee,
                        uintptr_t compile_stub)
{
    move_constant(emitter, CALLEE, (uintptr_t)callee);
    load_entry(emitter);
    compare_with_zero(emitter, SCRATCH);
    uint32_t compiled = jump_if(emitter, NOT_EQUAL);
    call_within_arena(emitter, compile_stub);
    load_entry(emitter);
    land(emitter, compiled);
    emit(emitter, 0xd63f0000 | SCRATCH << 5); /* blr */
}

void emit_call(struct emitter *emitter, const struct function *callee, uintptr_t compile_stub)
{
    for (int i = callee->parameter_count - 1; i >= 0; i--)
        pop(emitter, X0 + i);
    if (callee->kind == FUNCTION_BUILTIN)
        call_c(emitter, callee->entry);
    else if (callee->entry)
        call_within_arena(emitter, callee->entry);
    else
        call_lazily(emitter, callee, compile_stub);
}

/* The callee arrives in CALLEE, and stays there. */
void emit_compile_stub(struct emitter *emitter)
{
    enter_frame(emitter);
    for (int i = 0; i < MAX_PARAMETERS; i++)
        push(emitter, X0 + i);
    push(emitter, CALLEE);
    move(emitter, X0, CALLEE);
    call_c(emitter, (uintptr_t)runtime_entry);
    pop(emitter, CALLEE);
    for (int i = MAX_PARAMETERS - 1; i >= 0; i--)
        pop(emitter, X0 + i);
    leave_frame(emitter);
}

static void fail_unless(struct emitter *emitter, enum condition condition,
                        const struct position *position, const char *cause)
{
    uint32_t passed = jump_if(emitter, condition);
    move_constant(emitter, X0, (uintptr_t)position);
    move_constant(emitter, X1, (uintptr_t)cause);
    call_c(emitter, (uintptr_t)runtime_fail);
    land(emitter, passed);
}

/* Frames and slots ----------------------------------------------------------------------------- */

static int register_slot_count(const struct emitter *emitter)
{
    return emitter->slot_count < SLOT_REGISTER_COUNT ? emitter->slot_count : SLOT_REGISTER_COUNT;
}

/* Slot n is at this place from the CFA if it is on the stack. If it is a register, the caller's
 * value is. */
static int32_t slot_from_cfa(int slot)
{
    return -FRAME_RECORD_SIZE - WORD_SIZE * (slot + 1);
}

enum direction { STORE = 0, LOAD = 1 << 22 };

static void access_slot(struct emitter *emitter, enum direction direction, enum reg reg, int slot)
{
    int32_t from_fp = FRAME_RECORD_SIZE + slot_from_cfa(slot);

    if (from_fp >= -256) { /* stur or ldur */
        emit(emitter, 0xf8000000 | direction | ((uint32_t)from_fp & 0x1ff) << 12 | FP << 5 | reg);
    } else { /* str or ldr, at [x29, SCRATCH] */
        move_constant(emitter, SCRATCH, (uint64_t)from_fp);
        emit(emitter, 0xf8206800 | direction | SCRATCH << 16 | FP << 5 | reg);
    }
}

static void describe_saved(struct emitter *emitter, int slot)
{
    jitsym_saved(emitter->description, current_offset(emitter), FIRST_SLOT + slot,
                 slot_from_cfa(slot));
}

void emit_prologue(struct emitter *emitter, const struct function *function, uintptr_t stack_limit)
{
    emitter->slot_count = function->slot_count;
    enter_frame(emitter);
    move_constant(emitter, SCRATCH, (uint64_t)(emitter->slot_count + 1) / 2 * STACK_ALIGNMENT);
    emit(emitter, 0xcb2063ff | SCRATCH << 16); /* sub sp, sp, SCRATCH */
    for (int slot = 0; slot < register_slot_count(emitter); slot++) {
        access_slot(emitter, STORE, FIRST_SLOT + slot, slot);
        describe_saved(emitter, slot);
    }

    move_constant(emitter, SCRATCH, stack_limit);
    emit(emitter, 0xeb2063ff | SCRATCH << 16); /* cmp sp, SCRATCH */
    fail_unless(emitter, NOT_BELOW, &function->start, "stack overflow: recursion is too deep");

    _Static_assert((int)MAX_PARAMETERS <= SLOT_REGISTER_COUNT, "parameters must fit in registers");
    for (int slot = 0; slot < function->parameter_count; slot++)
        move(emitter, FIRST_SLOT + slot, X0 + slot);
}

/* The parameters are in callee-saved registers by now, so nothing needs saving. */
void emit_count_call(struct emitter *emitter)
{
    emit(emitter, 0xd10007c0); /* sub x0, x30, #1, to point into the call */
    move_constant(emitter, X1, (uintptr_t)emitter->start);
    call_c(emitter, (uintptr_t)jitsym_count_arc);
}

void emit_return(struct emitter *emitter)
{
    for (int slot = 0; slot < register_slot_count(emitter); slot++) {
        access_slot(emitter, LOAD, FIRST_SLOT + slot, slot);
        jitsym_restored(emitter->description, current_offset(emitter), FIRST_SLOT + slot);
    }
    leave_frame(emitter);

    /* Rules follow addresses, and what comes next is reached by a jump, with the frame intact. */
    for (int slot = 0; slot < register_slot_count(emitter); slot++)
        describe_saved(emitter, slot);
}

void describe_slot(struct emitter *emitter, jitsym_variable variable, int slot)
{
    if (slot < SLOT_REGISTER_COUNT)
        jitsym_in_register(emitter->description, current_offset(emitter), variable,
                           FIRST_SLOT + slot);
    else
        jitsym_on_stack(emitter->description, current_offset(emitter), variable,
                        slot_from_cfa(slot));
}

void emit_load(struct emitter *emitter, int slot)
{
    if (slot < SLOT_REGISTER_COUNT)
        move(emitter, X0, FIRST_SLOT + slot);
    else
        access_slot(emitter, LOAD, X0, slot);
}

void emit_store(struct emitter *emitter, int slot)
{
    if (slot < SLOT_REGISTER_COUNT)
        move(emitter, FIRST_SLOT + slot, X0);
    else
        access_slot(emitter, STORE, X0, slot);
}

/* Arithmetic ----------------------------------------------------------------------------------- */

void emit_constant(struct emitter *emitter, int64_t value)
{
    move_constant(emitter, X0, (uint64_t)value);
}

void emit_push(struct emitter *emitter)
{
    push(emitter, X0);
}

void emit_negate(struct emitter *emitter)
{
    emit(emitter, 0xcb0003e0); /* neg x0, x0 */
}

void emit_not(struct emitter *emitter)
{
    compare_with_zero(emitter, X0);
    set_accumulator_if(emitter, EQUAL);
}

static void divide(struct emitter *emitter, enum reg quotient, const struct position *position)
{
    compare_with_zero(emitter, X1);
    fail_unless(emitter, NOT_EQUAL, position, "division by zero");
    emit(emitter, 0x9ac10c00 | quotient); /* sdiv quotient, x0, x1 */
}

void emit_operation(struct emitter *emitter, const struct operation *operation)
{
    move(emitter, X1, X0);
    pop(emitter, X0);
    switch (operation->symbol) {
    case TOKEN_PLUS:
        emit(emitter, 0x8b010000); /* add x0, x0, x1 */
        break;
    case TOKEN_MINUS:
        emit(emitter, 0xcb010000); /* sub x0, x0, x1 */
        break;
    case TOKEN_STAR:
        emit(emitter, 0x9b017c00); /* mul x0, x0, x1 */
        break;
    case TOKEN_SLASH:
        divide(emitter, X0, &operation->position);
        break;
    case TOKEN_PERCENT:
        divide(emitter, X2, &operation->position);
        emit(emitter, 0x9b018040); /* msub x0, x2, x1, x0 */
        break;
    default:
        emit(emitter, 0xeb01001f); /* cmp x0, x1 */
        set_accumulator_if(emitter, condition_for(operation->symbol));
        break;
    }
}
