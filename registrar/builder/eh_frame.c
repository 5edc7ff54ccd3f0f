/* From the rows of an FDE to a builder's rules. */
#include "format/cfi.h"
#include "registrar/builder/builder.h"
#include "registrar/support/sized_result.h"

#include <jitsym/eh_frame.h>

static jitsym_status status_of_cfi(enum jsym_cfi_status status)
{
    static const jitsym_status statuses[] = {[JSYM_CFI_OK] = JITSYM_OK,
                                             [JSYM_CFI_NO_FDE] = JITSYM_ERROR_NO_FDE,
                                             [JSYM_CFI_DAMAGED] = JITSYM_ERROR_BAD_DEBUG_DATA,
                                             [JSYM_CFI_UNSUPPORTED] = JITSYM_ERROR_UNSUPPORTED_CFI};
    return statuses[status];
}

/* The row of a function just called. */
static struct jsym_cfi_row entry_row(void)
{
    const struct jsym_arch *arch = jsym_host_arch;
    struct jsym_cfi_row row = {.cfa_kind = JSYM_CFI_REGISTER,
                               .cfa_reg = arch->stack_pointer,
                               .cfa_distance = (int32_t)arch->entry_cfa_distance};

    if (arch->entry_return_slot) {
        row.kinds[arch->return_column] = JSYM_CFI_OFFSET;
        row.values[arch->return_column] = (int32_t)arch->entry_return_slot;
    }
    return row;
}

/* The pass_ functions return false, and do not fail the builder, if it has no such rule. */

static bool pass_loaded_cfa(jitsym_builder *b, uint32_t offset, struct jsym_cursor expression)
{
    unsigned reg = (unsigned)jsym_get_u8(&expression) - DW_OP_breg0;
    int64_t distance = jsym_get_sleb(&expression);
    uint32_t addend = 0;

    if (jsym_get_u8(&expression) != DW_OP_deref)
        return false;
    if (jsym_left(&expression)) {
        if (jsym_get_u8(&expression) != DW_OP_plus_uconst)
            return false;
        addend = jsym_get_uleb(&expression);
    }
    if (expression.failed || jsym_left(&expression) || distance != (int32_t)distance ||
        addend > JITSYM_MAX_CFA_ADDEND || !jsym_register_in(jsym_host_arch->general_registers, reg))
        return false;
    jitsym_cfa_loaded(b, offset, reg, (int32_t)distance, addend);
    return true;
}

static bool pass_cfa(jitsym_builder *b, uint32_t offset, const struct jsym_eh_frame *table,
                     const struct jsym_cfi_row *row)
{
    if (row->cfa_kind == JSYM_CFI_VAL_EXPRESSION)
        return pass_loaded_cfa(b, offset, jsym_cfi_expression(table, row->cfa_expression));
    if (!jsym_register_in(jsym_host_arch->general_registers, row->cfa_reg))
        return false;
    jitsym_cfa(b, offset, row->cfa_reg, row->cfa_distance);
    return true;
}

static bool pass_column(jitsym_builder *b, uint32_t offset, unsigned reg, unsigned kind,
                        int32_t value)
{
    const struct jsym_arch *arch = jsym_host_arch;
    bool has_entry_slot = reg == arch->return_column && arch->entry_return_slot;

    /* The caller's stack pointer is always the CFA. */
    if (reg == arch->stack_pointer)
        return kind == JSYM_CFI_SAME_VALUE || (kind == JSYM_CFI_VAL_OFFSET && !value);
    if (!jsym_is_savable(arch, reg))
        return false;
    if (has_entry_slot ? kind == JSYM_CFI_OFFSET && value == arch->entry_return_slot
                       : kind == JSYM_CFI_SAME_VALUE)
        jitsym_restored(b, offset, reg);
    else if (kind == JSYM_CFI_OFFSET)
        jitsym_saved(b, offset, reg, value);
    else if (kind == JSYM_CFI_UNDEFINED)
        jitsym_undefined(b, offset, reg);
    else if (kind == JSYM_CFI_REGISTER && jsym_can_be_held_in(arch, reg, (unsigned)value))
        jitsym_held_in(b, offset, reg, (unsigned)value);
    else
        return false;
    return true;
}

static bool have_same_cfa(const struct jsym_cfi_row *a, const struct jsym_cfi_row *b)
{
    return a->cfa_kind == b->cfa_kind &&
           (a->cfa_kind == JSYM_CFI_VAL_EXPRESSION
                ? a->cfa_expression == b->cfa_expression
                : a->cfa_reg == b->cfa_reg && a->cfa_distance == b->cfa_distance);
}

/* Passes what differs from `passed`, and brings that up to date. */
static bool pass_row(jitsym_builder *b, uint32_t offset, const struct jsym_eh_frame *table,
                     const struct jsym_cfi_row *row, struct jsym_cfi_row *passed)
{
    struct jsym_cfi_row outermost;

    if (row->return_address_is_signed || row->omits_registers)
        return false;
    /* LuaJIT's FDE for a code area exists only to name a personality routine. */
    if (row->cfa_kind == JSYM_CFI_UNDEFINED) {
        outermost = entry_row();
        outermost.kinds[jsym_host_arch->return_column] = JSYM_CFI_UNDEFINED;
        row = &outermost;
    }
    /* Even a leaf gets one rule, since a function with none is not unwound. */
    if ((!offset || !have_same_cfa(row, passed)) && !pass_cfa(b, offset, table, row))
        return false;
    for (unsigned reg = 0; reg < JSYM_CFI_REGISTERS; reg++)
        if ((row->kinds[reg] != passed->kinds[reg] || row->values[reg] != passed->values[reg]) &&
            !pass_column(b, offset, reg, row->kinds[reg], row->values[reg]))
            return false;
    *passed = *row;
    return true;
}

static jitsym_status pass_rows(jitsym_builder *b, const struct jsym_eh_frame *table,
                               const struct jsym_fde *fde, uint64_t start, uint64_t size)
{
    struct jsym_cfi_row passed = entry_row();
    struct jsym_cfi_machine m;

    if (b->rules.count)
        jitsym_as_at_entry(b, 0);
    jsym_cfi_start(&m, jsym_host_arch, table, fde);
    while (!b->closed && m.end < start + size && jsym_cfi_next_row(&m)) {
        if (m.end <= start)
            continue;
        uint32_t offset = m.start > start ? (uint32_t)(m.start - start) : 0;
        /* A landing pad would start with the arguments still on the stack. */
        if ((m.args_size && fde->cie.personality) || !pass_row(b, offset, table, &m.row, &passed))
            return JITSYM_ERROR_UNSUPPORTED_CFI;
    }
    return status_of_cfi(m.status);
}

static jitsym_status pass_fde(jitsym_builder *b, const struct jsym_eh_frame *table,
                              const struct jsym_fde *fde, uint64_t start, uint64_t size,
                              void (*indirect_personality)(void))
{
    const struct jsym_cie *cie = &fde->cie;
    void (*routine)(void) = (void (*)(void))cie->personality;
    uint32_t rule_count = b->rules.count;

    /* An LSDA counts from the FDE's start, and unwinders will be told the function's. */
    if (cie->is_signal_frame || cie->return_column != jsym_host_arch->return_column ||
        (routine && fde->lsda && fde->start != start))
        return JITSYM_ERROR_UNSUPPORTED_CFI;
    if (routine && cie->personality_encoding & DW_EH_PE_indirect) {
        routine = indirect_personality;
        if (!routine)
            return JITSYM_ERROR_INDIRECT_PERSONALITY;
    }
    jitsym_status status = pass_rows(b, table, fde, start, size);
    if (!status && routine)
        jitsym_personality(b, routine, (const void *)fde->lsda);
    if (b->closed)
        return b->status;
    if (status)
        b->rules.count = rule_count;
    return status;
}

jitsym_status jitsym_read_eh_frame(jitsym_builder *b, jitsym_eh_frame *table, const void *code,
                                   size_t size)
{
    if (!b || b->closed)
        return b ? b->status : JITSYM_ERROR_NO_MEMORY;
    if (!jsym_is_understood(table, sizeof *table) || !table->bytes ||
        table->position > table->length)
        return JITSYM_ERROR_INVALID_ARGUMENT;
    if (table->length > JITSYM_MAX_EH_FRAME_LENGTH)
        return JITSYM_ERROR_OUT_OF_RANGE;
    if (!size || size > JITSYM_MAX_CODE_SIZE)
        return size ? JITSYM_ERROR_CODE_TOO_LARGE : JITSYM_ERROR_ZERO_SIZE;

    struct jsym_eh_frame data = {table->bytes, table->length,
                                 (uintptr_t)(table->base ? table->base : table->bytes)};
    struct jsym_fde fde;
    jitsym_status status =
        status_of_cfi(jsym_find_fde(&data, table->position, (uintptr_t)code, size, &fde));
    if (status)
        return status;
    table->position = fde.position;
    return pass_fde(b, &data, &fde, (uintptr_t)code, size, table->indirect_personality);
}
