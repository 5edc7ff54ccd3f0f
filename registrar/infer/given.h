/* The rules that a JIT has given, and the frames that they state at its entries. */
#ifndef JSYM_INFER_GIVEN_H
#define JSYM_INFER_GIVEN_H

#include "registrar/infer/analysis.h"
#include "registrar/support/buffer.h"

/* Plays a builder's rules, by rising offset. */
struct jsym_given {
    const struct jsym_machine *machine;
    const jitsym_rule_row *next, *end;
    struct jsym_row entry, row;
    uint32_t given_at[JSYM_TRACKED_REGISTERS]; /* the stack pointer stands for the CFA */
};

/* Copies the rules into `rules`, which the caller frees either way. */
jitsym_status jsym_copy_rules(jitsym_builder *b, struct jsym_buffer *rules);

void jsym_start_given(struct jsym_given *given, const struct jsym_machine *machine,
                      const struct jsym_buffer *rules);

/* Makes `row` the rules in force at `offset`. */
void jsym_advance_given(struct jsym_given *given, uint32_t offset);

/* Checks the offsets, and adds a jsym_entry for each to `entries`. */
jitsym_status jsym_state_entries(struct jsym_buffer *entries, const struct jsym_machine *machine,
                                 const struct jsym_buffer *rules, const uint32_t *offsets,
                                 size_t count, size_t code_size);

#endif
