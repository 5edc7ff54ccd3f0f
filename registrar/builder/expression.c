/* Computed locations: from operations to a DWARF expression. */
#include "format/dwarf.h"
#include "registrar/builder/draft.h"

enum { LONGEST_OPERATION = 9 };
_Static_assert(JITSYM_MAX_OPERATIONS *LONGEST_OPERATION < UINT8_MAX, "a length is one byte");

/* Returns NULL if the operation is wrong. `depth` is that of the stack. */
static uint8_t *put_operation(uint8_t *out, jitsym_operation operation, unsigned *depth)
{
    static const uint8_t arithmetic[] = {DW_OP_plus, DW_OP_minus, DW_OP_mul, DW_OP_and, DW_OP_or,
                                         DW_OP_xor,  DW_OP_shl,   DW_OP_shr, DW_OP_shra};
    uint64_t operand = (uint64_t)operation.operand;
    unsigned index = (unsigned)operation.kind - JITSYM_OP_ADD;

    switch (operation.kind) {
    case JITSYM_OP_CONSTANT:
        ++*depth;
        *out = DW_OP_const8u;
        return jsym_put_u64(out + 1, operand);
    case JITSYM_OP_REGISTER:
        if (operand >= JSYM_MAX_REGISTERS ||
            !jsym_register_in(jsym_host_arch->general_registers, (unsigned)operand))
            return NULL;
        ++*depth;
        *out = DW_OP_bregx;
        return jsym_put_sleb(jsym_put_uleb(out + 1, operand), 0);
    case JITSYM_OP_CFA:
        if (operation.operand < INT32_MIN || operation.operand > INT32_MAX)
            return NULL;
        ++*depth;
        *out = DW_OP_fbreg;
        return jsym_put_sleb(out + 1, operation.operand);
    case JITSYM_OP_LOAD:
        if (!*depth || operand - 1 >= sizeof operand || operand & (operand - 1))
            return NULL;
        *out++ = DW_OP_deref_size;
        *out++ = (uint8_t)operand;
        return out;
    default:
        if (index >= sizeof arithmetic || operand || *depth < 2)
            return NULL;
        --*depth;
        *out++ = arithmetic[index];
        return out;
    }
}

static void add_computed(jitsym_builder *b, struct jsym_location location,
                         const jitsym_operation *operations, size_t count, bool is_value)
{
    uint8_t expression[JITSYM_MAX_OPERATIONS * LONGEST_OPERATION + 1];
    uint8_t *out = operations ? expression : NULL;
    unsigned depth = 0;

    if (!b || b->closed)
        return;
    if (count > JITSYM_MAX_OPERATIONS) {
        jsym_builder_fail(b, JITSYM_ERROR_OUT_OF_RANGE);
        return;
    }
    for (size_t i = 0; i < count && out; i++)
        out = put_operation(out, operations[i], &depth);
    if (!out || depth != 1) {
        jsym_builder_fail(b, JITSYM_ERROR_BAD_EXPRESSION);
        return;
    }
    if (is_value)
        *out++ = DW_OP_stack_value;
    jsym_add_expression(b, location, (struct jsym_cursor){expression, out, false},
                        is_value ? sizeof(uint64_t) : UINT32_MAX);
}

void jitsym_computed_address(jitsym_builder *b, uint32_t offset, jitsym_variable variable,
                             const jitsym_operation *operations, size_t count)
{
    add_computed(b, (struct jsym_location){.offset = offset, .variable = variable}, operations,
                 count, false);
}

void jitsym_computed_value(jitsym_builder *b, uint32_t offset, jitsym_variable variable,
                           const jitsym_operation *operations, size_t count)
{
    add_computed(b, (struct jsym_location){.offset = offset, .variable = variable}, operations,
                 count, true);
}
