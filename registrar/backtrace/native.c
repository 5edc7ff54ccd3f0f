#include "registrar/backtrace/native.h"

#include "registrar/backtrace/evaluate.h"
#include "registrar/backtrace/known_code.h"
#include "registrar/backtrace/objects.h"

/* .eh_frame_hdr, in the one form that linkers write. */
struct eh_frame_index {
    uint8_t version, pointer_encoding, count_encoding, row_encoding;
    int32_t eh_frame; /* from this field */
    uint32_t count;
    struct {
        int32_t start, fde; /* from `version` */
    } rows[];
};

static bool find_native_fde(const uint8_t *eh_frame_hdr, uintptr_t pc, struct jsym_eh_frame *table,
                            struct jsym_fde *fde)
{
    const struct eh_frame_index *index = (const struct eh_frame_index *)eh_frame_hdr;
    intptr_t wanted = (intptr_t)(pc - (uintptr_t)eh_frame_hdr);
    size_t low = 0;
    uint32_t length;

    if (!index || index->version != 1 ||
        index->pointer_encoding != (DW_EH_PE_pcrel | DW_EH_PE_sdata4) ||
        index->count_encoding != DW_EH_PE_udata4 ||
        index->row_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4) || !index->count)
        return false;
    for (size_t left = index->count; left > 1; left -= left / 2)
        low += index->rows[low + left / 2].start <= wanted ? left / 2 : 0;

    /* Nothing says where the table ends, but a CIE comes before its FDEs. */
    uintptr_t start = (uintptr_t)&index->eh_frame + (uintptr_t)index->eh_frame;
    uintptr_t entry = (uintptr_t)eh_frame_hdr + (uintptr_t)index->rows[low].fde;
    memcpy(&length, (const void *)entry, sizeof length);
    *table = (struct jsym_eh_frame){(const uint8_t *)start, entry - start + sizeof length + length,
                                    start};
    return table->length <= INT32_MAX && !jsym_read_fde(table, entry - start, pc, fde);
}

static jitsym_status evaluate_at(struct jsym_walk *walk, int32_t position, uintptr_t *value)
{
    return jsym_evaluate(jsym_cfi_expression(walk->machine.table, position), &walk->frame,
                         &walk->pages, value);
}

static jitsym_status compute_cfa(struct jsym_walk *walk, uintptr_t *cfa)
{
    const struct jsym_cfi_row *row = &walk->machine.row;

    if (row->cfa_kind == JSYM_CFI_VAL_EXPRESSION)
        return evaluate_at(walk, row->cfa_expression, cfa);
    if (row->cfa_kind != JSYM_CFI_REGISTER || row->cfa_reg >= JSYM_FRAME_REGISTERS)
        return JITSYM_ERROR_NO_UNWIND_RULES;
    *cfa = walk->frame.registers[row->cfa_reg] + (uintptr_t)row->cfa_distance;
    return JITSYM_OK;
}

static jitsym_status recover_register(struct jsym_walk *walk, unsigned reg, uintptr_t cfa,
                                      uintptr_t *value)
{
    unsigned kind = walk->machine.row.kinds[reg];
    int32_t operand = walk->machine.row.values[reg];
    jitsym_status status = JITSYM_OK;

    *value = cfa;
    if (kind == JSYM_CFI_OFFSET || kind == JSYM_CFI_VAL_OFFSET)
        *value += (uintptr_t)operand;
    else if (kind == JSYM_CFI_EXPRESSION || kind == JSYM_CFI_VAL_EXPRESSION)
        status = evaluate_at(walk, operand, value);
    else if (kind == JSYM_CFI_SAME_VALUE)
        *value = walk->frame.registers[reg];
    else if (kind == JSYM_CFI_REGISTER && (uint32_t)operand < JSYM_FRAME_REGISTERS)
        *value = walk->frame.registers[operand];
    else
        *value = 0;
    if (!status && (kind == JSYM_CFI_OFFSET || kind == JSYM_CFI_EXPRESSION) &&
        !jsym_read_word(&walk->pages, *value, value))
        return JITSYM_ERROR_BAD_FRAME;
    return status;
}

static jitsym_status follow_row(struct jsym_walk *walk, const struct jsym_cie *cie)
{
    const struct jsym_arch *arch = jsym_host_arch;
    const struct jsym_cfi_row *row = &walk->machine.row;
    jitsym_frame *frame = &walk->frame;
    uintptr_t caller[JSYM_FRAME_REGISTERS];
    uintptr_t cfa = 0;

    if (cie->return_column >= JSYM_FRAME_REGISTERS)
        return JITSYM_ERROR_NO_UNWIND_RULES;
    if (row->kinds[cie->return_column] == JSYM_CFI_UNDEFINED)
        return JITSYM_ERROR_NO_CALLER;
    if (arch->program_counter < JSYM_FRAME_REGISTERS) /* the rules of a PLT read it */
        frame->registers[arch->program_counter % JSYM_FRAME_REGISTERS] =
            (uintptr_t)frame->pc + !walk->is_interrupted;
    jitsym_status status = compute_cfa(walk, &cfa);
    for (uint32_t left = (uint32_t)row->columns_set; left && !status; left &= left - 1) {
        unsigned reg = (unsigned)__builtin_ctz(left);
        status = recover_register(walk, reg, cfa, &caller[reg]);
    }
    if (status)
        return status;
    for (uint32_t left = (uint32_t)row->columns_set; left; left &= left - 1)
        frame->registers[__builtin_ctz(left)] = caller[__builtin_ctz(left)];
    if (row->kinds[arch->stack_pointer] == JSYM_CFI_SAME_VALUE)
        frame->registers[arch->stack_pointer] = cfa;

    uintptr_t return_address = jsym_without_signature(frame->registers[cie->return_column]);
    if (return_address - 1 == (uintptr_t)frame->pc &&
        row->kinds[cie->return_column] != JSYM_CFI_OFFSET && !cie->is_signal_frame)
        return JITSYM_ERROR_BAD_FRAME; /* it would be its own caller for ever */
    walk->is_interrupted = cie->is_signal_frame;
    frame->pc = (const void *)(return_address - !cie->is_signal_frame);
    return return_address || cie->is_signal_frame ? JITSYM_OK : JITSYM_ERROR_NO_CALLER;
}

jitsym_status jsym_step_native(struct jsym_walk *walk)
{
    uintptr_t pc = (uintptr_t)walk->frame.pc;
    struct jsym_loaded_object object;
    const struct jsym_cie *cie = &walk->fde.cie;

    /* A caller is mostly in the same object as its callee. */
    if (!find_native_fde(walk->eh_frame_hdr, pc, &walk->table, &walk->fde)) {
        if (!jsym_find_loaded_object(pc, &walk->pages, &object))
            return jsym_step_without_rules(walk);
        walk->eh_frame_hdr = object.eh_frame_hdr;
        if (!find_native_fde(walk->eh_frame_hdr, pc, &walk->table, &walk->fde)) {
            pc = walk->is_interrupted ? jsym_skip_nops(pc, &walk->pages) : pc;
            if (!find_native_fde(walk->eh_frame_hdr, pc, &walk->table, &walk->fde))
                return jsym_step_in_object_without_rules(walk);
        }
    }
    /* Elsewhere, a signal frame's rules give only some of the registers. */
    if (cie->is_signal_frame && jsym_host_arch->elf_machine != EM_X86_64)
        return jsym_step_without_rules(walk);
    if (cie->entry == walk->started_cie) {
        jsym_cfi_restart(&walk->machine);
    } else {
        jsym_cfi_start(&walk->machine, jsym_host_arch, &walk->table, &walk->fde);
        walk->started_cie = walk->machine.status ? NULL : cie->entry;
    }
    return jsym_cfi_run_to(&walk->machine, pc) ? follow_row(walk, cie)
                                               : JITSYM_ERROR_NO_UNWIND_RULES;
}
