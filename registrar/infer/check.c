/* Holds a JIT's own rules against the analysis. */
#include "registrar/infer/host.h"
#include "registrar/support/sized_result.h"

#include <jitsym/extend.h>
#include <stdio.h>

enum { FIRST_RESULT_SIZE = JSYM_SIZE_THROUGH(jitsym_unwind_check, message) };

struct checker {
    const struct jsym_analysis *a;
    struct jsym_given given;
    bool is_unchecked, disagrees;
    uint32_t offset; /* of the latest point */
    jitsym_unwind_check result;
};

static jitsym_rule_row rule_in(const struct checker *c, const struct jsym_row *row, uint32_t offset,
                               unsigned reg)
{
    if (reg == c->a->machine->stack_pointer)
        return (jitsym_rule_row){offset, JITSYM_RULE_CFA, row->cfa.reg, row->cfa.distance, 0};
    return jsym_rule_for(c->a->machine, &c->given.entry, offset, reg, row->homes[reg]);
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
    result->given = rule_in(c, &c->given.row, c->given.given_at[reg], reg);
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
    jsym_advance_given(&c->given, point->offset);
    c->is_unchecked = point->gap || point->row->cfa.is_loaded || c->given.row.cfa.is_loaded ||
                      c->given.row.homes[machine->return_column].kind == JSYM_LOST;
    if (c->is_unchecked || point->is_filler || point->is_in_call || c->disagrees)
        return;
    unsigned reg = jsym_first_fault(machine, point->state, &c->given.row);
    if (reg != JSYM_NO_REGISTER)
        report(c, point, reg);
}

static jitsym_status compare(struct checker *c, struct jsym_request *request)
{
    struct jsym_analysis analysis;
    jitsym_status status = jsym_analyse_request(&analysis, request);

    if (status)
        return status;
    c->a = &analysis;
    jsym_start_given(&c->given, analysis.machine, &request->rules);
    jsym_walk(&analysis, check_point, c);
    advance(c, analysis.code.size);
    jsym_end_analysis(&analysis);
    c->a = NULL;
    return c->disagrees ? JITSYM_ERROR_RULES_DISAGREE : JITSYM_OK;
}

static jitsym_status check(jitsym_builder *b, struct jsym_request request,
                           jitsym_unwind_check *result)
{
    struct checker c = {0};
    jitsym_status status =
        result ? jsym_hand_over(result, &c.result, sizeof c.result, FIRST_RESULT_SIZE) : JITSYM_OK;

    request.is_check = true;
    if (!status)
        status = jsym_copy_rules(b, &request.rules);
    if (!status && !jitsym_is_recording(b))
        c.result.unchecked_bytes = (uint32_t)request.size;
    else if (!status)
        status = compare(&c, &request);
    jsym_end_request(&request);
    if (result)
        jsym_hand_over(result, &c.result, sizeof c.result, FIRST_RESULT_SIZE);
    return status;
}

jitsym_status jitsym_check_unwind(jitsym_builder *b, const void *code, size_t size,
                                  jitsym_unwind_check *result)
{
    return check(b, (struct jsym_request){.code = code, .size = size}, result);
}

jitsym_status jitsym_check_unwind_from(jitsym_builder *b, const void *code, size_t size,
                                       const uint32_t *entries, size_t count,
                                       jitsym_unwind_check *result)
{
    struct jsym_request request = {
        .code = code, .size = size, .has_entries = true, .offsets = entries, .count = count};

    return check(b, request, result);
}
