/* Unwind rules: their encoding and their evaluation.
 *
 * A JIT's functions have few different prologues and epilogues, but at ever different offsets. So
 * the rules are split in two. The *shape*, which functions share, is a series of phrases: a length
 * byte, then that many bytes of DWARF call frame instructions. The *gaps*, one for each phrase and
 * kept in the record, say how much code lies before it. */
#ifndef JSYM_RULES_H
#define JSYM_RULES_H

#include "format/arch.h"
#include "format/bytes.h"
#include "format/dwarf.h"

/* The values of the public jitsym_rule_kind. */
enum jsym_rule_kind { JSYM_RULE_CFA, JSYM_RULE_SAVED, JSYM_RULE_RESTORED };

struct jsym_rule {
    uint32_t offset;
    int32_t value;
    uint8_t kind;
    uint8_t reg;
};

enum {
    /* The instructions' factored offsets are multiplied by this, so any slot can be named. */
    JSYM_RULE_DATA_ALIGNMENT = -1,
    /* A phrase's length or an advance, an opcode, a register and a value. */
    JSYM_MAX_RULE_BYTES = 3 + JSYM_MAX_LEB,
    /* A rule further than this from the one before starts a phrase. No instruction of an ordinary
     * prologue or epilogue is longer. */
    JSYM_MAX_ADVANCE_IN_PHRASE = 8
};

/* Needs JSYM_MAX_RULE_BYTES at `shape` and JSYM_MAX_LEB at `gaps` for each rule. */
struct jsym_rule_writer {
    uint8_t *shape;
    uint8_t *gaps;
    uint8_t *phrase; /* the open phrase's length byte; NULL before the first rule */
    uint32_t offset;
    unsigned cfa_reg; /* starts as the stack pointer */
};

/* Rules must come by rising offset. */
static inline void jsym_put_rule(struct jsym_rule_writer *writer, const struct jsym_rule *rule)
{
    uint8_t *out = writer->shape;
    uint32_t advance = rule->offset - writer->offset;
    int64_t factored = (int64_t)rule->value * JSYM_RULE_DATA_ALIGNMENT;

    if (!writer->phrase || advance > JSYM_MAX_ADVANCE_IN_PHRASE ||
        out - writer->phrase > UINT8_MAX - JSYM_MAX_RULE_BYTES) {
        writer->gaps = jsym_put_uleb(writer->gaps, advance);
        writer->phrase = out++;
    } else if (advance) {
        *out++ = (uint8_t)(DW_CFA_advance_loc | advance);
    }

    if (rule->kind == JSYM_RULE_RESTORED) {
        *out++ = DW_CFA_restore | rule->reg;
    } else if (rule->kind == JSYM_RULE_SAVED && factored >= 0) {
        *out++ = DW_CFA_offset | rule->reg;
        out = jsym_put_uleb(out, (uint64_t)factored);
    } else if (rule->kind == JSYM_RULE_SAVED || rule->value < 0) {
        *out++ = rule->kind == JSYM_RULE_SAVED ? DW_CFA_offset_extended_sf : DW_CFA_def_cfa_sf;
        *out++ = rule->reg;
        out = jsym_put_sleb(out, factored);
    } else if (rule->reg == writer->cfa_reg) {
        *out++ = DW_CFA_def_cfa_offset;
        out = jsym_put_uleb(out, (uint64_t)rule->value);
    } else {
        *out++ = DW_CFA_def_cfa;
        *out++ = rule->reg;
        out = jsym_put_uleb(out, (uint64_t)rule->value);
    }

    if (rule->kind == JSYM_RULE_CFA)
        writer->cfa_reg = rule->reg;
    *writer->phrase = (uint8_t)(out - writer->phrase - 1);
    writer->shape = out;
    writer->offset = rule->offset;
}

struct jsym_rule_reader {
    struct jsym_cursor shape;
    struct jsym_cursor gaps;
    struct jsym_cursor phrase;
    unsigned cfa_reg;
    struct jsym_rule rule;
};

struct jsym_rule_reader jsym_read_rules(const struct jsym_arch *arch, struct jsym_cursor shape,
                                        struct jsym_cursor gaps);

/* Moves `rule` on. Returns false at the end, and on damage, which sets `shape.failed`. */
bool jsym_next_rule(struct jsym_rule_reader *reader);

/* The rules in force at one instruction. */
struct jsym_frame_rules {
    unsigned cfa_reg;
    int32_t cfa_distance;
    uint64_t saved; /* one bit for each register that is in memory; the others are unchanged */
    int32_t from_cfa[JSYM_MAX_REGISTERS];
};

/* Returns false if the rules are damaged. */
bool jsym_rules_at(const struct jsym_arch *arch, struct jsym_rule_reader reader, uint32_t offset,
                   struct jsym_frame_rules *frame);

#endif
