#include "registrar/backtrace/evaluate.h"

enum { DEEPEST_OPERANDS = 16, NUMBERED_OPERATIONS = 32 };

struct evaluation {
    struct jsym_cursor code; /* any fault in the expression fails it */
    unsigned depth;
    uintptr_t stack[DEEPEST_OPERANDS];
};

static void push_operand(struct evaluation *e, uintptr_t value)
{
    if (e->depth < DEEPEST_OPERANDS)
        e->stack[e->depth++] = value;
    else
        jsym_fail(&e->code);
}

static uintptr_t pop_operand(struct evaluation *e)
{
    if (e->depth)
        return e->stack[--e->depth];
    jsym_fail(&e->code);
    return 0;
}

/* The opcodes go by size, and each unsigned one is followed by the signed. */
static uintptr_t get_sized_constant(struct jsym_cursor *code, unsigned opcode)
{
    size_t size = (size_t)1 << (opcode - DW_OP_const1u) / 2;
    uint64_t sign = (opcode - DW_OP_const1u) % 2 ? UINT64_C(1) << (8 * size - 1) : 0;

    return (jsym_get_fixed(code, size) ^ sign) - sign;
}

static uintptr_t combine_operands(struct evaluation *e, unsigned opcode)
{
    uintptr_t y = pop_operand(e);
    uintptr_t x = pop_operand(e);

    switch (opcode) {
    case DW_OP_plus:
        return x + y;
    case DW_OP_minus:
        return x - y;
    case DW_OP_mul:
        return x * y;
    case DW_OP_and:
        return x & y;
    case DW_OP_or:
        return x | y;
    case DW_OP_shl:
        return y < 64 ? x << y : 0;
    case DW_OP_shr:
        return y < 64 ? x >> y : 0;
    case DW_OP_ge:
        return (intptr_t)x >= (intptr_t)y;
    default:
        jsym_fail(&e->code);
        return 0;
    }
}

jitsym_status jsym_evaluate(struct jsym_cursor code, const jitsym_frame *frame,
                            struct jsym_pages *pages, uintptr_t *value)
{
    struct evaluation e = {.code = code, .depth = 1, .stack = {*value}};

    while (jsym_left(&e.code)) {
        unsigned opcode = jsym_get_u8(&e.code);
        uintptr_t result;

        if (opcode == DW_OP_drop) {
            pop_operand(&e);
            continue;
        }
        if (opcode - DW_OP_lit0 < NUMBERED_OPERATIONS)
            result = opcode - DW_OP_lit0;
        else if (opcode - DW_OP_breg0 < NUMBERED_OPERATIONS)
            result = frame->registers[opcode - DW_OP_breg0] + (uintptr_t)jsym_get_sleb(&e.code);
        else if (DW_OP_const1u <= opcode && opcode < DW_OP_constu)
            result = get_sized_constant(&e.code, opcode);
        else if (opcode == DW_OP_constu)
            result = jsym_get_uleb(&e.code);
        else if (opcode == DW_OP_consts)
            result = (uintptr_t)jsym_get_sleb(&e.code);
        else if (opcode == DW_OP_plus_uconst)
            result = pop_operand(&e) + jsym_get_uleb(&e.code);
        else if (opcode != DW_OP_deref)
            result = combine_operands(&e, opcode);
        else if (!jsym_read_word(pages, pop_operand(&e), &result))
            return JITSYM_ERROR_BAD_FRAME;
        push_operand(&e, result);
    }
    *value = pop_operand(&e);
    return e.code.failed ? JITSYM_ERROR_NO_UNWIND_RULES : JITSYM_OK;
}
