#include "registrar/infer/host.h"

#if defined(__x86_64__)
const struct jsym_machine *const jsym_host_machine = &jsym_infer_x86_64;
#elif defined(__aarch64__)
const struct jsym_machine *const jsym_host_machine = &jsym_infer_aarch64;
#else
#error "libjitsym-infer has no instruction summaries for this architecture"
#endif

static jitsym_status check_range(const void *code, size_t size)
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
    return JITSYM_OK;
}

jitsym_status jsym_analyse_request(struct jsym_analysis *a, struct jsym_request *request)
{
    jitsym_status status = check_range(request->code, request->size);

    if (!status && request->has_entries)
        status = jsym_state_entries(&request->entries, jsym_host_machine, &request->rules,
                                    request->offsets, request->count, request->size);
    if (status)
        return status;
    struct jsym_code code = {request->code, (uint32_t)request->size, (uintptr_t)request->code};
    struct jsym_entries entries = {.of = (struct jsym_entry *)request->entries.bytes,
                                   .count = request->count,
                                   .are_stated = true,
                                   .are_checked = request->is_check};
    if (jsym_analyse(a, jsym_host_machine, code, request->has_entries ? &entries : NULL))
        return JITSYM_OK;
    jsym_end_analysis(a);
    return JITSYM_ERROR_NO_MEMORY;
}

void jsym_end_request(struct jsym_request *request)
{
    jsym_buffer_free(&request->rules);
    jsym_buffer_free(&request->entries);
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
