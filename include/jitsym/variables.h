/* Variables, their types, lexical blocks and inlined calls. The rules at the top of <jitsym.h> and
 * those of its builder hold here too.
 *
 *     jitsym_types *types = jitsym_types_create();                  once
 *     jitsym_type *int64 = jitsym_signed_type(types, "int64", 8);
 *
 *     jitsym_variable n = jitsym_parameter(b, JITSYM_FUNCTION_SCOPE, "n", int64);
 *     jitsym_in_register(b, 0, n, JITSYM_X86_64_RDI);
 *     jitsym_on_stack(b, 9, n, -24);                                after the spill
 *
 * Debuggers get all this through the "gdb" output. Through "gdb-reader" a function still has its
 * name, lines and callers, but no variables and no inlined frames. VTune and listeners get only
 * the inlined calls.
 */
#ifndef JITSYM_VARIABLES_H
#define JITSYM_VARIABLES_H

#include <jitsym.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Names are limited as those of functions are, and in all by JITSYM_MAX_TOTAL_NAMES.
 * JITSYM_MAX_ROWS limits each of these: a function's scopes (itself included), their unbroken
 * stretches of code, its variables, jitsym_enter_scope calls, statements and locations; a set's
 * types, and all their members and enumerators. A pointer member restarts the count of a type's
 * nesting. */
#define JITSYM_MAX_NESTING 128 /* of scopes, and of types; JITSYM_ERROR_NESTED_TOO_DEEPLY */

/* Types ---------------------------------------------------------------------------------------- *
 *
 * Types belong to a set. Make each once, and use it in any number of functions, on any thread. A
 * type can refer only to others of its set, and all types of one function must come from one set;
 * otherwise the status is JITSYM_ERROR_BAD_TYPE.
 *
 * A call that makes a type never returns NULL. If it fails, it returns an error type that carries
 * the status on to any type or builder that it is given to, so it is enough to check jitsym_commit.
 * From a listener's callback, such calls fail with JITSYM_ERROR_IN_CALLBACK.
 *
 * Each symfile gets every type that its functions can reach. That is cheap while successive
 * functions reach the same types, up to 128 KiB of them. Point to void where more types add
 * nothing. */

typedef struct jitsym_types jitsym_types;
typedef struct jitsym_type jitsym_type;

/* Returns NULL when memory has run out; every call accepts that NULL. */
JITSYM_API jitsym_types *jitsym_types_create(void);

/* Ends your use of the set and its types. Its memory goes with the last function or builder that
 * uses it. */
JITSYM_API void jitsym_types_release(jitsym_types *types);

/* JITSYM_OK, or why the type could not be made. */
JITSYM_API jitsym_status jitsym_type_status(const jitsym_type *type);

/* Sizes are in bytes: 1, 2, 4, 8 or 16, but 4 or 8 for a float. */
JITSYM_API jitsym_type *jitsym_signed_type(jitsym_types *types, const char *name, uint32_t size);
JITSYM_API jitsym_type *jitsym_unsigned_type(jitsym_types *types, const char *name, uint32_t size);
JITSYM_API jitsym_type *jitsym_bool_type(jitsym_types *types, const char *name, uint32_t size);
JITSYM_API jitsym_type *jitsym_float_type(jitsym_types *types, const char *name, uint32_t size);

/* A NULL `target` gives a pointer to void. */
JITSYM_API jitsym_type *jitsym_pointer_type(jitsym_types *types, jitsym_type *target);

/* The whole must be under 4 GiB, or the status is JITSYM_ERROR_BAD_TYPE. */
JITSYM_API jitsym_type *jitsym_array_type(jitsym_types *types, jitsym_type *element,
                                          uint32_t count);

/* Another name for `type`, as by typedef: what a debugger's pretty-printer can match. */
JITSYM_API jitsym_type *jitsym_named_type(jitsym_types *types, const char *name, jitsym_type *type);

/* A structure with no members yet. A pointer to it can be made at once, and be one of them. */
JITSYM_API jitsym_type *jitsym_struct_type(jitsym_types *types, const char *name, uint32_t size);

/* Members must lie inside the structure, and may overlap as in a union. Add them before a function
 * uses it. Once it is itself a member or an array's element, it takes no more. */
JITSYM_API jitsym_status jitsym_add_member(jitsym_type *structure, const char *name,
                                           jitsym_type *type, uint32_t offset);

/* An enumeration with no values yet, stored as `integer`: signed or unsigned, of up to 8 bytes. */
JITSYM_API jitsym_type *jitsym_enum_type(jitsym_types *types, const char *name,
                                         jitsym_type *integer);
JITSYM_API jitsym_status jitsym_add_enumerator(jitsym_type *enumeration, const char *name,
                                               int64_t value);

/* Scopes --------------------------------------------------------------------------------------- *
 *
 * Scopes and variables are numbers that mean something only to the builder that returned them. One
 * that it did not return gives JITSYM_ERROR_INVALID_ARGUMENT. */

typedef uint32_t jitsym_scope;

#define JITSYM_FUNCTION_SCOPE 0u

/* A lexical block inside `parent`. */
JITSYM_API jitsym_scope jitsym_block(jitsym_builder *b, jitsym_scope parent);

/* A call of `name` that was inlined into `parent`. The position is that of the call, and its line
 * must not be 0. Give the inlined code the callee's own lines, with jitsym_line. GDB's `finish`
 * shows no result for such a call. */
JITSYM_API jitsym_scope jitsym_inlined_call(jitsym_builder *b, jitsym_scope parent,
                                            const char *name, const char *file, uint32_t line,
                                            uint32_t column);

/* Where the definition of an inlined call's function begins. */
JITSYM_API void jitsym_inlined_declared_at(jitsym_builder *b, jitsym_scope call, const char *file,
                                           uint32_t line);

/* The code from `offset` on belongs to `scope`, and so to those around it. To leave a scope, enter
 * its parent. A scope may be entered many times; one that gets no code is dropped. Code starts out
 * in JITSYM_FUNCTION_SCOPE. */
JITSYM_API void jitsym_enter_scope(jitsym_builder *b, uint32_t offset, jitsym_scope scope);

/* For optimised code, in which the instructions of several lines mix: a statement begins at
 * `offset`, as with DWARF's is_stmt. If a function has any, breakpoints and steps stop only at
 * those, and no longer at each jitsym_line row or inlined call. Several may begin at one offset,
 * in the order of the calls. The line must not be 0. Give the code its lines with jitsym_line as
 * well: listeners and lookup see only those. Both "gdb" and "gdb-reader" take statements. */
JITSYM_API void jitsym_statement(jitsym_builder *b, uint32_t offset, const char *file,
                                 uint32_t line, uint32_t column);

/* Variables ------------------------------------------------------------------------------------ */

typedef uint32_t jitsym_variable;

/* What the function returns; NULL means nothing. A debugger looks for the value where the C
 * convention puts it. Without this call, it takes the result for a 64-bit integer. */
JITSYM_API void jitsym_returns(jitsym_builder *b, jitsym_type *type);

/* The next parameter of the function or of an inlined call. `scope` must not be a block. */
JITSYM_API jitsym_variable jitsym_parameter(jitsym_builder *b, jitsym_scope scope, const char *name,
                                            jitsym_type *type);
JITSYM_API jitsym_variable jitsym_local(jitsym_builder *b, jitsym_scope scope, const char *name,
                                        jitsym_type *type);

/* Where a variable is from `offset` on, which is the end of the instruction that put it there.
 * Before its first location it is dead. Like rules, locations follow addresses, not jumps.
 *
 * End a register location at any call that may overwrite the register. If parameters have locations
 * only after the prologue, start a line row there, so that `break f` stops where they are readable.
 *
 * To detect watchpoints, jitsym adds a memory read to each location, so GDB's `info address` shows
 * a complex expression. */

/* Any register that <jitsym.h> names. A type that is too large gives JITSYM_ERROR_BAD_TYPE. */
JITSYM_API void jitsym_in_register(jitsym_builder *b, uint32_t offset, jitsym_variable variable,
                                   unsigned reg);

/* In memory at CFA + `from_cfa`. The function needs unwind rules. */
JITSYM_API void jitsym_on_stack(jitsym_builder *b, uint32_t offset, jitsym_variable variable,
                                int32_t from_cfa);

/* In memory at `reg` + `distance`, for a general register. */
JITSYM_API void jitsym_in_memory(jitsym_builder *b, uint32_t offset, jitsym_variable variable,
                                 unsigned reg, int32_t distance);

/* Stored nowhere, but known: the low bytes of `bits`. For types of up to 8 bytes. */
JITSYM_API void jitsym_constant(jitsym_builder *b, uint32_t offset, jitsym_variable variable,
                                uint64_t bits);

/* A location that takes several loads or arithmetic is a program for a stack of 64-bit words, and
 * must leave exactly one. This is an integer that is shifted left by 1, in slot 2 of a frame that
 * the word at CFA - 24 points to:
 *
 *     const jitsym_operation slot[] = {{JITSYM_OP_CFA, -24}, {JITSYM_OP_LOAD, 8},
 *                                      {JITSYM_OP_CONSTANT, 16}, {JITSYM_OP_ADD, 0},
 *                                      {JITSYM_OP_LOAD, 8},
 *                                      {JITSYM_OP_CONSTANT, 1}, {JITSYM_OP_SHIFT_RIGHT_SIGNED, 0}};
 *     jitsym_computed_value(b, 0, n, slot, 7);
 *
 * Later releases may add kinds. Any fault in the program is JITSYM_ERROR_BAD_EXPRESSION. */
typedef enum jitsym_operation_kind {
    JITSYM_OP_CONSTANT = 1, /* push the operand */
    JITSYM_OP_REGISTER = 2, /* push the general register with that number */
    JITSYM_OP_CFA = 3,      /* push the CFA plus the operand, which fits 32 bits */
    JITSYM_OP_LOAD = 4,     /* replace an address with its 1, 2, 4 or 8 bytes, zero-extended */
    /* These pop y and then x, and push x OP y. Their operand must be 0. */
    JITSYM_OP_ADD = 5,
    JITSYM_OP_SUBTRACT = 6,
    JITSYM_OP_MULTIPLY = 7,
    JITSYM_OP_AND = 8,
    JITSYM_OP_OR = 9,
    JITSYM_OP_XOR = 10,
    JITSYM_OP_SHIFT_LEFT = 11,
    JITSYM_OP_SHIFT_RIGHT = 12,
    JITSYM_OP_SHIFT_RIGHT_SIGNED = 13,
    /* Only for <jitsym/interpreter.h>: push the guest frame's address plus the operand. */
    JITSYM_OP_GUEST_FRAME = 14
} jitsym_operation_kind;

/* This will never grow. */
typedef struct jitsym_operation {
    jitsym_operation_kind kind;
    int64_t operand;
} jitsym_operation;

#define JITSYM_MAX_OPERATIONS 24 /* in one location; JITSYM_ERROR_OUT_OF_RANGE */

/* In memory at the address that the operations compute. They are copied. */
JITSYM_API void jitsym_computed_address(jitsym_builder *b, uint32_t offset,
                                        jitsym_variable variable,
                                        const jitsym_operation *operations, size_t count);

/* The low bytes of what they compute, for types of up to 8 bytes. A debugger cannot assign to it.
 */
JITSYM_API void jitsym_computed_value(jitsym_builder *b, uint32_t offset, jitsym_variable variable,
                                      const jitsym_operation *operations, size_t count);

/* Debuggers show it as optimised out. */
JITSYM_API void jitsym_dead(jitsym_builder *b, uint32_t offset, jitsym_variable variable);

#ifdef __cplusplus
}
#endif

#endif
