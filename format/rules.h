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
enum jsym_rule_kind {
    JSYM_RULE_CFA,
    JSYM_RULE_SAVED,
    JSYM_RULE_RESTORED,
    JSYM_RULE_HELD,
    JSYM_RULE_UNDEFINED,
    JSYM_RULE_CFA_LOADED,
    JSYM_RULE_AS_AT_ENTRY
};

struct jsym_rule {
    uint32_t offset;
    int32_t value;
    uint8_t kind;
    uint8_t reg;
    uint16_t addend;
};

enum {
    /* The instructions' factored offsets are multiplied by this, so any slot can be named. */
    JSYM_RULE_DATA_ALIGNMENT = -1,
    /* A phrase's length or an advance, then a loaded CFA: five single bytes and two operands. */
    JSYM_MAX_RULE_BYTES = 1 + 5 + JSYM_MAX_LEB + 3,
    JSYM_MAX_RULES_IN_PHRASE = UINT8_MAX / JSYM_MAX_RULE_BYTES,
    /* A rule further than this from the one before starts a phrase. No instruction of an ordinary
     * prologue or epilogue is longer. */
    JSYM_MAX_ADVANCE_IN_PHRASE = 8,
    JSYM_STARTS_PHRASE = UINT8_MAX
};

/* A *step* is a rule without its offset, in one word: from the low byte up, the advance from the
 * rule before or JSYM_STARTS_PHRASE, the kind, the register, a zero, and the value. Equal steps
 * make equal shapes, so a known shape can be found without encoding it. */
static inline uint64_t jsym_step(enum jsym_rule_kind kind, unsigned reg, int32_t value)
{
    return (uint64_t)(uint32_t)value << 32 | reg << 16 | (unsigned)kind << 8;
}

/* A loaded CFA needs more room: this flag and the register in place of the kind, then the addend.
 */
enum { JSYM_STEP_LOADS_CFA = 0x80 };

static inline uint64_t jsym_loaded_cfa_step(unsigned reg, int32_t distance, uint16_t addend)
{
    return (uint64_t)(uint32_t)distance << 32 | (uint32_t)addend << 16 |
           (JSYM_STEP_LOADS_CFA | reg) << 8;
}

/* The rule of one step, with its advance in place of the offset. */
struct jsym_rule jsym_rule_of_step(const void *steps, size_t index);

/* `steps` need not be aligned. Writes at most JSYM_MAX_RULE_BYTES for each. */
uint8_t *jsym_put_shape(uint8_t *out, const struct jsym_arch *arch, const void *steps,
                        size_t count);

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

/* The rules in force at one instruction. A register is in at most one of the three sets, and is
 * unchanged if it is in none. The frame is outermost if the return column is `undefined`. */
struct jsym_frame_rules {
    unsigned cfa_reg;
    int32_t cfa_distance;
    bool cfa_is_loaded; /* CFA = the word at cfa_reg + cfa_distance, plus cfa_addend */
    uint16_t cfa_addend;
    uint64_t saved; /* in memory, at CFA + from_cfa[reg] */
    uint64_t held;  /* in the general register holder[reg] */
    uint64_t undefined;
    int32_t from_cfa[JSYM_MAX_REGISTERS];
    uint8_t holder[JSYM_MAX_REGISTERS];
};

/* The rules of a function just called. */
void jsym_entry_rules(const struct jsym_arch *arch, struct jsym_frame_rules *frame);

/* Returns false if the rule names a register that the architecture lacks. */
bool jsym_apply_rule(const struct jsym_arch *arch, struct jsym_frame_rules *frame,
                     struct jsym_rule rule);

/* jsym_rules_at, for a reader whose rules so far are in `frame`. */
bool jsym_advance_rules(const struct jsym_arch *arch, struct jsym_rule_reader reader,
                        uint32_t offset, struct jsym_frame_rules *frame);

/* Returns false if the rules are damaged. */
bool jsym_rules_at(const struct jsym_arch *arch, struct jsym_rule_reader reader, uint32_t offset,
                   struct jsym_frame_rules *frame);

#endif
