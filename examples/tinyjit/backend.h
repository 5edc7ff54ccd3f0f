/* What the compiler needs from an architecture: a machine with one accumulator, numbered slots for
 * variables, and a stack for pending operands. A back end writes the instructions and their unwind
 * rules. Names and lines are the compiler's job. */
#ifndef TINY_BACKEND_H
#define TINY_BACKEND_H

#include "code_arena.h"
#include "program.h"

#include <jitsym/variables.h>

/* The state of one function while it is being written. */
struct emitter {
    struct code_arena *arena;
    uint8_t *start;
    jitsym_builder *description;
    int slot_count;
    int32_t stack_used; /* bytes by which the stack pointer has moved since entry */
};

/* Where the next instruction goes, counted from the function's first byte. */
static inline uint32_t current_offset(const struct emitter *emitter)
{
    return (uint32_t)(emitter->arena->next - emitter->start);
}

/* What a back end can test after it has compared two values. Only NOT_BELOW is unsigned. */
enum condition { EQUAL, NOT_EQUAL, LESS, LESS_OR_EQUAL, GREATER, GREATER_OR_EQUAL, NOT_BELOW };

static inline enum condition condition_for(enum token_kind comparison)
{
    static const enum condition CONDITIONS[TOKEN_KIND_COUNT] = {
        [TOKEN_EQUAL] = EQUAL,     [TOKEN_NOT_EQUAL] = NOT_EQUAL,
        [TOKEN_LESS] = LESS,       [TOKEN_LESS_EQUAL] = LESS_OR_EQUAL,
        [TOKEN_GREATER] = GREATER, [TOKEN_GREATER_EQUAL] = GREATER_OR_EQUAL,
    };
    return CONDITIONS[comparison];
}

/* Room enough for the code of a program of this many tokens, within the reach of a direct call. */
size_t backend_arena_capacity(size_t token_count);

/* Builds the frame, fails if it lies below `stack_limit`, and puts parameters into their slots. */
void emit_prologue(struct emitter *emitter, const struct function *function, uintptr_t stack_limit);

/* Has jitsym count the call into this function. Goes right after the prologue. */
void emit_count_call(struct emitter *emitter);

/* Returns the accumulator, with an epilogue of its own. */
void emit_return(struct emitter *emitter);

/* Tells jitsym that `variable` is in this slot from here on. */
void describe_slot(struct emitter *emitter, jitsym_variable variable, int slot);

void emit_constant(struct emitter *emitter, int64_t value);
void emit_load(struct emitter *emitter, int slot);
void emit_store(struct emitter *emitter, int slot);
void emit_push(struct emitter *emitter);
void emit_negate(struct emitter *emitter);
void emit_not(struct emitter *emitter);

/* Arithmetic or a comparison. Pops the left operand; the right one is in the accumulator. */
void emit_operation(struct emitter *emitter, const struct operation *operation);

enum jump_condition { JUMP_ALWAYS, JUMP_IF_ZERO, JUMP_IF_NOT_ZERO };

/* Returns a handle, which set_jump_target must be given before the function is committed. */
uint32_t emit_jump(struct emitter *emitter, enum jump_condition condition);
void set_jump_target(struct emitter *emitter, uint32_t jump, uint32_t target_offset);

/* Pops the arguments, which were pushed from left to right. If the callee has no code yet, the
 * call site checks for that each time and has `compile_stub` make it. */
void emit_call(struct emitter *emitter, const struct function *callee, uintptr_t compile_stub);

/* The whole body of the stub: calls runtime_entry for the callee, and keeps the arguments. */
void emit_compile_stub(struct emitter *emitter);

#endif
