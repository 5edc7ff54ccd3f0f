#include "registrar/infer/host.h"

#if defined(__x86_64__)
const struct jsym_machine *const jsym_host_machine = &jsym_infer_x86_64;
#elif defined(__aarch64__)
const struct jsym_machine *const jsym_host_machine = &jsym_infer_aarch64;
#else
#error "libjitsym-infer has no instruction summaries for this architecture"
#endif

jitsym_status jsym_analyse_host_code(struct jsym_analysis *a, const void *code, size_t size)
{
    if (!code)
        return JITSYM_ERROR_NULL_ADDRESS;
    if (!size)
        return JITSYM_ERROR_ZERO_SIZE;
    if (size > UINTPTR_MAX - (uintptr_t)code)
        return JITSYM_ERROR_RANGE_WRAPS;
    if (size > JITSYM_MAX_INFERRED_SIZE)
        return size > JITSYM_MAX_CODE_SIZE ? JITSYM_ERROR_CODE_TOO_LARGE
                                           : JITSYM_ERROR_OUT_OF_RANGE;
    if (jsym_analyse(a, jsym_host_machine,
                     (struct jsym_code){code, (uint32_t)size, (uintptr_t)code}))
        return JITSYM_OK;
    jsym_end_analysis(a);
    return JITSYM_ERROR_NO_MEMORY;
}

void jsym_entry_row(const struct jsym_machine *machine, struct jsym_row *row)
{
    struct jsym_state state;

    jsym_entry_state(machine, &state);
    jsym_row_of(machine, &state, row);
}

jitsym_rule_row jsym_rule_for(const struct jsym_machine *machine, const struct jsym_row *entry,
                              uint32_t offset, unsigned reg, struct jsym_home home)
{
    jitsym_rule_row rule = {offset, JITSYM_RULE_RESTORED, jsym_column_of(machine, reg), 0, 0};

    if (jsym_same_home(home, entry->homes[reg]))
        return rule;
    if (home.kind == JSYM_IN_SLOT ||
        (home.kind == JSYM_IN_REGISTER && reg < machine->first_vector)) {
        rule.kind = home.kind == JSYM_IN_SLOT ? JITSYM_RULE_SAVED : JITSYM_RULE_HELD;
        rule.value = home.where;
    } else {
        rule.kind = JITSYM_RULE_UNDEFINED;
    }
    return rule;
}
