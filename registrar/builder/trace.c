/* The calls of <jitsym/trace.h>. */
#include "registrar/builder/draft.h"
#include "registrar/core/lock.h"
#include "registrar/core/store.h"

#include <jitsym/trace.h>

/* Unlike jsym_frame_rules, this has AArch64's vector registers. */
struct latest_rules {
    struct jsym_rule cfa;
    struct jsym_rule registers[JSYM_MAX_REGISTERS + 32]; /* JSYM_RULE_CFA: none */
};

static void forget_rules(struct latest_rules *rules)
{
    *rules = (struct latest_rules){.cfa = {.reg = jsym_host_arch->stack_pointer,
                                           .value = (int32_t)jsym_host_arch->entry_cfa_distance}};
}

static jitsym_status find_rules_at(uintptr_t address, struct latest_rules *rules)
{
    jitsym_function function;

    forget_rules(rules);
    if (address == UINTPTR_MAX || !jsym_store_first(address, address + 1, &function))
        return JITSYM_ERROR_NOT_GENERATED_CODE;
    if (!function.shape_id)
        return JITSYM_ERROR_NO_CALLER;
    struct jsym_rule_reader reader = jsym_function_read_rules(&function);
    while (jsym_next_rule(&reader) && reader.rule.offset <= address - function.start) {
        if (reader.rule.kind == JSYM_RULE_AS_AT_ENTRY)
            forget_rules(rules);
        else if (reader.rule.kind == JSYM_RULE_CFA || reader.rule.kind == JSYM_RULE_CFA_LOADED)
            rules->cfa = reader.rule;
        else
            rules->registers[reader.rule.reg] = reader.rule;
    }
    return JITSYM_OK;
}

void jitsym_as_at(jitsym_builder *b, uint32_t offset, const void *address)
{
    struct latest_rules rules;

    if (!b || b->closed)
        return;
    bool outermost = jsym_lock();
    jitsym_status status = find_rules_at((uintptr_t)address, &rules);
    if (outermost)
        jsym_unlock();
    if (status) {
        jsym_builder_fail(b, status);
        return;
    }
    jitsym_as_at_entry(b, offset);
    if (rules.cfa.kind == JSYM_RULE_CFA_LOADED)
        jitsym_cfa_loaded(b, offset, rules.cfa.reg, rules.cfa.value, rules.cfa.addend);
    else
        jitsym_cfa(b, offset, rules.cfa.reg, rules.cfa.value);
    for (unsigned reg = 0; reg < sizeof rules.registers / sizeof *rules.registers; reg++) {
        struct jsym_rule rule = rules.registers[reg];
        if (rule.kind != JSYM_RULE_CFA && rule.kind != JSYM_RULE_RESTORED)
            jsym_builder_add_step(b, offset, jsym_step(rule.kind, reg, rule.value), JITSYM_OK);
    }
}

/* DWARF's extra rows are written, and erased, with a function's scopes. */
void jitsym_exact_lines(jitsym_builder *b)
{
    if (jsym_open_draft(b))
        b->flags |= JSYM_HAS_EXACT_LINES;
}
