#include "format/cfi.h"

enum { CFI_OPERAND = 0x3f, AARCH64_RA_SIGN_STATE = 34 };

static void stop_machine(struct jsym_cfi_machine *m, enum jsym_cfi_status status)
{
    if (!m->status)
        m->status = m->code.failed ? JSYM_CFI_DAMAGED : status;
}

static int32_t scale_operand(struct jsym_cfi_machine *m, int64_t value, int64_t factor)
{
    int32_t product;

    if (__builtin_mul_overflow(value, factor, &product))
        stop_machine(m, JSYM_CFI_UNSUPPORTED);
    return product;
}

static int32_t get_unsigned_operand(struct jsym_cfi_machine *m, int64_t factor)
{
    return scale_operand(m, jsym_get_uleb(&m->code), factor);
}

static int32_t get_signed_operand(struct jsym_cfi_machine *m, int64_t factor)
{
    return scale_operand(m, jsym_get_sleb(&m->code), factor);
}

/* Returns its position. */
static int32_t skip_expression(struct jsym_cfi_machine *m)
{
    int32_t position = (int32_t)(m->code.at - m->table->bytes);

    jsym_get_span(&m->code, jsym_get_uleb(&m->code));
    return position;
}

struct jsym_cursor jsym_cfi_expression(const struct jsym_eh_frame *table, int32_t position)
{
    struct jsym_cursor rest = jsym_cursor_over(table->bytes, table->length);

    jsym_get_span(&rest, (size_t)position);
    return jsym_get_span(&rest, jsym_get_uleb(&rest));
}

/* Registers ------------------------------------------------------------------------------------ */

/* Cranelift sets the state with an expression, where compilers negate it. */
static void set_sign_state(struct jsym_cfi_machine *m, unsigned kind, int32_t value)
{
    if (kind != JSYM_CFI_VAL_EXPRESSION) {
        stop_machine(m, JSYM_CFI_UNSUPPORTED);
        return;
    }
    struct jsym_cursor expression = jsym_cfi_expression(m->table, value);
    unsigned state = (unsigned)jsym_get_u8(&expression) - DW_OP_lit0;
    if (state > 1 || jsym_left(&expression))
        stop_machine(m, JSYM_CFI_UNSUPPORTED);
    m->row.return_address_is_signed = state;
}

static void set_column(struct jsym_cfi_machine *m, uint32_t reg, unsigned kind, int32_t value)
{
    if (m->arch->elf_machine == EM_AARCH64 && reg == AARCH64_RA_SIGN_STATE) {
        set_sign_state(m, kind, value);
    } else if (reg < JSYM_CFI_REGISTERS) {
        m->row.kinds[reg] = (uint8_t)kind;
        m->row.values[reg] = value;
        m->row.columns_set |= (uint64_t)(reg < 64) << reg % 64;
    } else if (kind != JSYM_CFI_SAME_VALUE) {
        m->row.omits_registers = true;
    }
}

static void restore_column(struct jsym_cfi_machine *m, uint32_t reg)
{
    if (reg < JSYM_CFI_REGISTERS)
        set_column(m, reg, m->initial.kinds[reg], m->initial.values[reg]);
}

static void run_column_instruction(struct jsym_cfi_machine *m, unsigned opcode)
{
    int64_t factor = m->fde->cie.data_factor;
    uint32_t reg = jsym_get_uleb(&m->code);

    switch (opcode) {
    case DW_CFA_offset_extended:
        set_column(m, reg, JSYM_CFI_OFFSET, get_unsigned_operand(m, factor));
        break;
    case DW_CFA_offset_extended_sf:
        set_column(m, reg, JSYM_CFI_OFFSET, get_signed_operand(m, factor));
        break;
    case DW_CFA_val_offset:
        set_column(m, reg, JSYM_CFI_VAL_OFFSET, get_unsigned_operand(m, factor));
        break;
    case DW_CFA_val_offset_sf:
        set_column(m, reg, JSYM_CFI_VAL_OFFSET, get_signed_operand(m, factor));
        break;
    case DW_CFA_register:
        set_column(m, reg, JSYM_CFI_REGISTER, get_unsigned_operand(m, 1));
        break;
    case DW_CFA_expression:
        set_column(m, reg, JSYM_CFI_EXPRESSION, skip_expression(m));
        break;
    case DW_CFA_val_expression:
        set_column(m, reg, JSYM_CFI_VAL_EXPRESSION, skip_expression(m));
        break;
    case DW_CFA_undefined:
        set_column(m, reg, JSYM_CFI_UNDEFINED, 0);
        break;
    case DW_CFA_same_value:
        set_column(m, reg, JSYM_CFI_SAME_VALUE, 0);
        break;
    default: /* DW_CFA_restore_extended */
        restore_column(m, reg);
    }
}

/* Instructions --------------------------------------------------------------------------------- */

static void get_cfa_register(struct jsym_cfi_machine *m)
{
    m->row.cfa_kind = JSYM_CFI_REGISTER;
    m->row.cfa_reg = jsym_get_uleb(&m->code);
}

/* Both factors have 32 bits, so the product fits. */
static void advance_location(struct jsym_cfi_machine *m, uint64_t steps)
{
    if (__builtin_add_overflow(m->end, steps * m->fde->cie.code_factor, &m->end))
        stop_machine(m, JSYM_CFI_DAMAGED);
}

static void run_cfi_instruction(struct jsym_cfi_machine *m)
{
    const struct jsym_cie *cie = &m->fde->cie;
    unsigned opcode = jsym_get_u8(&m->code);

    switch (opcode > CFI_OPERAND ? opcode & ~CFI_OPERAND : opcode) {
    case DW_CFA_nop:
        break;
    case DW_CFA_advance_loc:
        advance_location(m, opcode & CFI_OPERAND);
        break;
    case DW_CFA_advance_loc1:
    case DW_CFA_advance_loc2:
    case DW_CFA_advance_loc4:
        advance_location(m, jsym_get_fixed(&m->code, 1u << (opcode - DW_CFA_advance_loc1)));
        break;
    case DW_CFA_set_loc:
        m->end = jsym_get_code_address(m->table, cie, &m->code);
        if (m->end < m->start)
            stop_machine(m, JSYM_CFI_DAMAGED);
        break;
    case DW_CFA_def_cfa:
        get_cfa_register(m);
        m->row.cfa_distance = get_unsigned_operand(m, 1);
        break;
    case DW_CFA_def_cfa_sf:
        get_cfa_register(m);
        m->row.cfa_distance = get_signed_operand(m, cie->data_factor);
        break;
    case DW_CFA_def_cfa_register:
        get_cfa_register(m);
        break;
    case DW_CFA_def_cfa_offset:
        m->row.cfa_distance = get_unsigned_operand(m, 1);
        break;
    case DW_CFA_def_cfa_offset_sf:
        m->row.cfa_distance = get_signed_operand(m, cie->data_factor);
        break;
    case DW_CFA_def_cfa_expression:
        m->row.cfa_kind = JSYM_CFI_VAL_EXPRESSION;
        m->row.cfa_expression = skip_expression(m);
        break;
    case DW_CFA_offset:
        set_column(m, opcode & CFI_OPERAND, JSYM_CFI_OFFSET,
                   get_unsigned_operand(m, cie->data_factor));
        break;
    case DW_CFA_restore:
        restore_column(m, opcode & CFI_OPERAND);
        break;
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
    case DW_CFA_register:
    case DW_CFA_expression:
    case DW_CFA_val_expression:
    case DW_CFA_undefined:
    case DW_CFA_same_value:
    case DW_CFA_restore_extended:
        run_column_instruction(m, opcode);
        break;
    case DW_CFA_remember_state: /* with the CFA, as compilers expect */
        if (m->depth < JSYM_CFI_DEEPEST_STATE)
            m->remembered[m->depth++] = m->row;
        else
            stop_machine(m, JSYM_CFI_UNSUPPORTED);
        break;
    case DW_CFA_restore_state:
        if (m->depth)
            m->row = m->remembered[--m->depth];
        else
            stop_machine(m, JSYM_CFI_DAMAGED);
        break;
    case DW_CFA_GNU_args_size:
        m->args_size = jsym_get_uleb(&m->code);
        break;
    case DW_CFA_AARCH64_negate_ra_state:
        if (m->arch->elf_machine == EM_AARCH64)
            m->row.return_address_is_signed = !m->row.return_address_is_signed;
        else
            stop_machine(m, JSYM_CFI_UNSUPPORTED);
        break;
    default:
        stop_machine(m, JSYM_CFI_UNSUPPORTED);
    }
}

/* Nearly every prologue is made of three instructions with short operands. This runs them more
 * quickly, where nothing can overflow, and stops at anything else. */
static void run_usual_instructions(struct jsym_cfi_machine *m, uint64_t address)
{
    enum { SHORT_OPERAND = 0x80, USUAL_COLUMNS = 32, USUAL_FACTOR = 16 };
    const uint8_t *at = m->code.at, *stop = m->code.end;
    const struct jsym_cie *cie = &m->fde->cie;
    uint64_t end = m->end;

    if (m->status || cie->code_factor > USUAL_FACTOR || address > INT64_MAX ||
        (uint64_t)-cie->data_factor > USUAL_FACTOR)
        return;
    while (stop - at >= 2 && end <= address) {
        unsigned reg = (unsigned)at[0] - DW_CFA_offset;
        if ((at[0] & ~CFI_OPERAND) == DW_CFA_advance_loc) {
            end += (uint64_t)(*at++ & CFI_OPERAND) * cie->code_factor;
            continue;
        }
        if (at[0] == DW_CFA_def_cfa_offset && at[1] < SHORT_OPERAND)
            m->row.cfa_distance = at[1];
        else if (reg < USUAL_COLUMNS && at[1] < SHORT_OPERAND)
            set_column(m, reg, JSYM_CFI_OFFSET, at[1] * (int32_t)cie->data_factor);
        else
            break;
        at += 2;
    }
    m->code.at = at;
    m->end = end;
}

bool jsym_cfi_run_to(struct jsym_cfi_machine *m, uint64_t address)
{
    run_usual_instructions(m, address);
    while (jsym_left(&m->code) && !m->status && m->end <= address)
        run_cfi_instruction(m);
    if (m->code.failed)
        stop_machine(m, JSYM_CFI_DAMAGED);
    return !m->status;
}

void jsym_cfi_start(struct jsym_cfi_machine *m, const struct jsym_arch *arch,
                    const struct jsym_eh_frame *table, const struct jsym_fde *fde)
{
    memset(m, 0, offsetof(struct jsym_cfi_machine, remembered));
    m->arch = arch;
    m->table = table;
    m->fde = fde;
    m->start = m->end = fde->start;
    m->row.cfa_kind = JSYM_CFI_UNDEFINED;
    m->code = fde->cie.instructions;
    jsym_cfi_run_to(m, m->start);
    if (m->end != m->start) /* a CIE has no addresses */
        stop_machine(m, JSYM_CFI_DAMAGED);
    m->initial = m->row;
    m->code = fde->instructions;
}

void jsym_cfi_restart(struct jsym_cfi_machine *m)
{
    const struct jsym_cfi_row *initial = &m->initial;

    m->status = JSYM_CFI_OK;
    m->start = m->end = m->fde->start;
    m->args_size = m->depth = 0;
    m->code = m->fde->instructions;
    memcpy(&m->row, initial, offsetof(struct jsym_cfi_row, values));
    for (unsigned first = 0; first < JSYM_CFI_REGISTERS;
         first += 32) /* too short for a slow rep movs */
        memcpy(m->row.values + first, initial->values + first, 32 * sizeof *initial->values);
}

bool jsym_cfi_next_row(struct jsym_cfi_machine *m)
{
    uint64_t limit = m->fde->start + m->fde->size;

    if (m->end == limit)
        return false;
    m->start = m->end;
    jsym_cfi_run_to(m, m->start);
    if (m->end == m->start || m->end > limit)
        m->end = limit;
    return !m->status;
}
