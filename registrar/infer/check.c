/* Holds a JIT's own rules against the analysis. */
#include "registrar/infer/host.h"
#include "registrar/support/buffer.h"
#include "registrar/support/sized_result.h"

#include <jitsym/extend.h>
#include <stdio.h>

enum { FIRST_RESULT_SIZE = JSYM_SIZE_THROUGH(jitsym_unwind_check, message) };

struct checker {
    const struct jsym_analysis *a;
    const jitsym_rule_row *next, *end;
    struct jsym_row entry, given;
    uint32_t given_at[JSYM_TRACKED_REGISTERS]; /* the stack pointer stands for the CFA */
    bool is_cfa_loaded;
    bool is_unchecked, disagrees;
    uint32_t offset; /* of the latest point */
    jitsym_unwind_check result;
};

static void take_rule(struct checker *c, const jitsym_rule_row *rule)
{
    const struct jsym_machine *machine = c->a->machine;
    unsigned reg = jsym_register_of(machine, rule->reg);

    if (rule->kind == JITSYM_RULE_AS_AT_ENTRY) {
        c->given = c->entry;
        c->is_cfa_loaded = false;
        for (unsigned i = 0; i < machine->register_count; i++)
            c->given_at[i] = rule->offset;
    } else if (rule->kind == JITSYM_RULE_CFA || rule->kind == JITSYM_RULE_CFA_LOADED) {
        c->given.cfa_reg = rule->reg;
        c->given.cfa_distance = rule->value;
        c->is_cfa_loaded = rule->kind == JITSYM_RULE_CFA_LOADED;
        c->given_at[machine->stack_pointer] = rule->offset;
    } else if (reg != JSYM_NO_REGISTER && machine->preserved & JSYM_BIT(reg)) {
        enum jsym_home_kind kind = rule->kind == JITSYM_RULE_SAVED  ? JSYM_IN_SLOT
                                   : rule->kind == JITSYM_RULE_HELD ? JSYM_IN_REGISTER
                                                                    : JSYM_LOST;
        c->given.homes[reg] = rule->kind == JITSYM_RULE_RESTORED
                                  ? c->entry.homes[reg]
                                  : (struct jsym_home){kind, rule->value};
        c->given_at[reg] = rule->offset;
    }
}

static jitsym_rule_row rule_in(const struct checker *c, const struct jsym_row *row, uint32_t offset,
                               unsigned reg)
{
    if (reg == c->a->machine->stack_pointer)
        return (jitsym_rule_row){offset, JITSYM_RULE_CFA, row->cfa_reg, row->cfa_distance, 0};
    return jsym_rule_for(c->a->machine, &c->entry, offset, reg, row->homes[reg]);
}

static void print_rule(char *text, size_t size, const jitsym_rule_row *rule)
{
    if (rule->kind == JITSYM_RULE_CFA)
        snprintf(text, size, "CFA = register %u%+d", rule->reg, rule->value);
    else if (rule->kind == JITSYM_RULE_SAVED)
        snprintf(text, size, "register %u is at CFA%+d", rule->reg, rule->value);
    else if (rule->kind == JITSYM_RULE_HELD)
        snprintf(text, size, "register %u is in register %d", rule->reg, rule->value);
    else
        snprintf(text, size, "register %u is %s", rule->reg,
                 rule->kind == JITSYM_RULE_RESTORED ? "as at entry" : "lost");
}

static void report(struct checker *c, const struct jsym_point *point, unsigned reg)
{
    jitsym_unwind_check *result = &c->result;
    char given[48], inferred[48];

    c->disagrees = true;
    result->offset = point->offset;
    result->given = rule_in(c, &c->given, c->given_at[reg], reg);
    result->inferred = rule_in(c, point->row, point->offset, reg);
    c->a->machine->print(c->a->decoder, &c->a->code, point->offset, result->instruction,
                         sizeof result->instruction);
    print_rule(given, sizeof given, &result->given);
    print_rule(inferred, sizeof inferred, &result->inferred);
    snprintf(result->message, sizeof result->message,
             "at offset %u, before `%s`: the rules say %s, but %s", point->offset,
             result->instruction, given, inferred);
}

static void advance(struct checker *c, uint32_t offset)
{
    if (c->is_unchecked)
        c->result.unchecked_bytes += offset - c->offset;
    c->offset = offset;
}

static void check_point(void *context, const struct jsym_point *point)
{
    struct checker *c = context;
    const struct jsym_machine *machine = c->a->machine;

    advance(c, point->offset);
    while (c->next != c->end && c->next->offset <= point->offset)
        take_rule(c, c->next++);
    c->is_unchecked =
        point->gap || c->is_cfa_loaded || c->given.homes[machine->return_column].kind == JSYM_LOST;
    if (c->is_unchecked || point->is_filler || point->is_in_call || c->disagrees)
        return;
    unsigned reg = jsym_first_fault(machine, point->state, &c->given);
    if (reg != JSYM_NO_REGISTER)
        report(c, point, reg);
}

static void keep_rule(void *rules, const jitsym_rule_row *rule)
{
    jsym_buffer_put(rules, rule, sizeof *rule);
}

static jitsym_status compare(struct checker *c, const struct jsym_buffer *rules, const void *code,
                             size_t size)
{
    struct jsym_analysis analysis;
    jitsym_status status = jsym_analyse_host_code(&analysis, code, size);

    if (status)
        return status;
    c->a = &analysis;
    c->next = c->end = (const jitsym_rule_row *)rules->bytes;
    if (rules->length)
        c->end += JSYM_ITEM_COUNT(*rules, jitsym_rule_row);
    jsym_entry_row(analysis.machine, &c->entry);
    c->given = c->entry;
    jsym_walk(&analysis, check_point, c);
    advance(c, (uint32_t)size);
    jsym_end_analysis(&analysis);
    c->a = NULL;
    return c->disagrees ? JITSYM_ERROR_RULES_DISAGREE : JITSYM_OK;
}

jitsym_status jitsym_check_unwind(jitsym_builder *b, const void *code, size_t size,
                                  jitsym_unwind_check *result)
{
    struct checker c = {0};
    struct jsym_buffer rules = {0};
    jitsym_status status =
        result ? jsym_hand_over(result, &c.result, sizeof c.result, FIRST_RESULT_SIZE) : JITSYM_OK;

    if (!status)
        status = jitsym_builder_rules(b, keep_rule, &rules);
    if (!status && !jitsym_is_recording(b))
        c.result.unchecked_bytes = (uint32_t)size;
    else if (!status)
        status = rules.failed ? JITSYM_ERROR_NO_MEMORY : compare(&c, &rules, code, size);
    jsym_buffer_free(&rules);
    if (result)
        jsym_hand_over(result, &c.result, sizeof c.result, FIRST_RESULT_SIZE);
    return status;
}
