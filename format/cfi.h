/* Runs an FDE's call frame instructions (DWARF 4, section 6.4), one row of its table at a time.
 * Everything here is async-signal-safe, and reads only the table. */
#ifndef JSYM_CFI_H
#define JSYM_CFI_H

#include "format/arch.h"
#include "format/eh_frame.h"

enum { JSYM_CFI_REGISTERS = 96, JSYM_CFI_DEEPEST_STATE = 8 };

/* DWARF's rules. The value of an expression is its position, for jsym_cfi_expression. */
enum jsym_cfi_kind {
    JSYM_CFI_SAME_VALUE, /* or none has been given */
    JSYM_CFI_UNDEFINED,
    JSYM_CFI_OFFSET,
    JSYM_CFI_VAL_OFFSET,
    JSYM_CFI_REGISTER,
    JSYM_CFI_EXPRESSION,
    JSYM_CFI_VAL_EXPRESSION
};

struct jsym_cfi_row {
    uint8_t cfa_kind; /* JSYM_CFI_UNDEFINED, JSYM_CFI_REGISTER or JSYM_CFI_VAL_EXPRESSION */
    bool return_address_is_signed;
    bool omits_registers; /* some from JSYM_CFI_REGISTERS on have had a rule */
    uint32_t cfa_reg;
    int32_t cfa_distance;
    int32_t cfa_expression;
    uint64_t columns_set; /* of those below 64, one bit for each that has had a rule */
    uint8_t kinds[JSYM_CFI_REGISTERS];
    int32_t values[JSYM_CFI_REGISTERS];
};

/* `row` holds for the addresses in [start, end). */
struct jsym_cfi_machine {
    enum jsym_cfi_status status;
    uint64_t start, end;
    struct jsym_cfi_row row;
    uint32_t args_size; /* what a landing pad expects to have been popped */

    const struct jsym_arch *arch;
    const struct jsym_eh_frame *table;
    const struct jsym_fde *fde;
    struct jsym_cursor code;
    unsigned depth;
    struct jsym_cfi_row initial, remembered[JSYM_CFI_DEEPEST_STATE];
};

/* Runs the CIE's instructions. The machine keeps the pointers. */
void jsym_cfi_start(struct jsym_cfi_machine *m, const struct jsym_arch *arch,
                    const struct jsym_eh_frame *table, const struct jsym_fde *fde);

/* The same, but quicker, after its FDE has been overwritten with another of the same CIE. The first
 * start must have succeeded. */
void jsym_cfi_restart(struct jsym_cfi_machine *m);

/* In place of jsym_cfi_next_row: moves `row` to an address of the FDE. False on an error. */
bool jsym_cfi_run_to(struct jsym_cfi_machine *m, uint64_t address);

/* Moves to the next row, which is never empty. Returns false at the FDE's end, and on an error,
 * which sets `status`. */
bool jsym_cfi_next_row(struct jsym_cfi_machine *m);

struct jsym_cursor jsym_cfi_expression(const struct jsym_eh_frame *table, int32_t position);

#endif
