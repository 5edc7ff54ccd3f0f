#include "registrar/infer/given.h"

#include <jitsym/extend.h>

static void keep_rule(void *rules, const jitsym_rule_row *rule)
{
    jsym_buffer_put(rules, rule, sizeof *rule);
}

jitsym_status jsym_copy_rules(jitsym_builder *b, struct jsym_buffer *rules)
{
    jitsym_status status = jitsym_builder_rules(b, keep_rule, rules);

    return !status && rules->failed ? JITSYM_ERROR_NO_MEMORY : status;
}

void jsym_start_given(struct jsym_given *given, const struct jsym_machine *machine,
                      const struct jsym_buffer *rules)
{
    *given = (struct jsym_given){.machine = machine};
    given->next = given->end = (const jitsym_rule_row *)rules->bytes;
    if (rules->length)
        given->end += JSYM_ITEM_COUNT(*rules, jitsym_rule_row);
    jsym_entry_row(machine, &given->entry);
    given->row = given->entry;
}

static void take_rule(struct jsym_given *given, const jitsym_rule_row *rule)
{
    const struct jsym_machine *machine = given->machine;
    unsigned reg = jsym_register_of(machine, rule->reg);

    if (rule->kind == JITSYM_RULE_AS_AT_ENTRY) {
        given->row = given->entry;
        for (unsigned i = 0; i < machine->register_count; i++)
            given->given_at[i] = rule->offset;
    } else if (rule->kind == JITSYM_RULE_CFA || rule->kind == JITSYM_RULE_CFA_LOADED) {
        given->row.cfa = (struct jsym_cfa){rule->reg, rule->value, rule->addend,
                                           rule->kind == JITSYM_RULE_CFA_LOADED};
        given->given_at[machine->stack_pointer] = rule->offset;
    } else if (reg != JSYM_NO_REGISTER && machine->preserved & JSYM_BIT(reg)) {
        enum jsym_home_kind kind = rule->kind == JITSYM_RULE_SAVED  ? JSYM_IN_SLOT
                                   : rule->kind == JITSYM_RULE_HELD ? JSYM_IN_REGISTER
                                                                    : JSYM_LOST;
        given->row.homes[reg] = rule->kind == JITSYM_RULE_RESTORED
                                    ? given->entry.homes[reg]
                                    : (struct jsym_home){kind, rule->value};
        given->given_at[reg] = rule->offset;
    }
}

void jsym_advance_given(struct jsym_given *given, uint32_t offset)
{
    while (given->next != given->end && given->next->offset <= offset)
        take_rule(given, given->next++);
}

jitsym_status jsym_state_entries(struct jsym_buffer *entries, const struct jsym_machine *machine,
                                 const struct jsym_buffer *rules, const uint32_t *offsets,
                                 size_t count, size_t code_size)
{
    struct jsym_given given;

    if (!offsets || !count)
        return JITSYM_ERROR_INVALID_ARGUMENT;
    jsym_start_given(&given, machine, rules);
    for (size_t i = 0; i < count; i++) {
        if (offsets[i] >= code_size)
            return JITSYM_ERROR_OFFSET_PAST_END;
        if ((i && offsets[i] <= offsets[i - 1]) || offsets[i] % machine->instruction_alignment)
            return JITSYM_ERROR_INVALID_ARGUMENT;
        struct jsym_entry *entry = jsym_buffer_extend(entries, sizeof *entry);
        if (!entry)
            return JITSYM_ERROR_NO_MEMORY;
        jsym_advance_given(&given, offsets[i]);
        entry->offset = offsets[i];
        jsym_state_of_row(machine, &given.row, &entry->state);
    }
    return JITSYM_OK;
}
