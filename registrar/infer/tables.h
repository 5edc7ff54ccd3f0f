/* Finds out where an indirect jump takes its target from. What it says is only a lead: each target
 * must still prove to fit the jump's frame. */
#ifndef JSYM_INFER_TABLES_H
#define JSYM_INFER_TABLES_H

#include "registrar/infer/machine.h"

enum jsym_origin_kind { JSYM_OPAQUE, JSYM_LABEL, JSYM_COMPUTED, JSYM_FROM_TABLE };

struct jsym_origin {
    uint32_t place; /* the offset of the label, or of the table's next entry */
    uint32_t base;  /* what entries count from; JSYM_OUTSIDE if they are addresses */
    uint8_t kind, width, shift;
    bool is_signed;
};

/* Starts out zeroed. */
struct jsym_origins {
    uint64_t written;  /* in this run of instructions; zero it for the next */
    uint64_t labelled; /* at any time: a table's address is often loaded far ahead */
    uint32_t last_label[JSYM_TRACKED_REGISTERS];
    struct jsym_origin of[JSYM_TRACKED_REGISTERS];
};

void jsym_track_origins(struct jsym_origins *origins, const struct jsym_instruction *instruction);
struct jsym_origin jsym_origin_of(const struct jsym_origins *origins, unsigned reg);

/* The offset that the table's next entry leads to, or JSYM_OUTSIDE. */
uint32_t jsym_read_entry(const struct jsym_code *code, const struct jsym_origin *table);

#endif
