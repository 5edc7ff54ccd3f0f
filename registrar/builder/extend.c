#include "registrar/builder/builder.h"

#include <jitsym/extend.h>

int jitsym_is_recording(const jitsym_builder *b)
{
    return b && !b->closed;
}

void jitsym_fail(jitsym_builder *b, jitsym_status status)
{
    if (status && jitsym_is_recording(b))
        jsym_builder_fail(b, status);
}

void jitsym_omit_from_unwind(jitsym_builder *b)
{
    if (jitsym_is_recording(b))
        b->flags |= JSYM_HAS_OWN_FDE;
}

jitsym_status jitsym_builder_rules(jitsym_builder *b, jitsym_rule_visitor *visit, void *context)
{
    if (!visit)
        return JITSYM_ERROR_INVALID_ARGUMENT;
    if (!b)
        return JITSYM_ERROR_NO_MEMORY;
    if (b->closed || !b->rules.count)
        return b->status;
    if (!jsym_builder_sort_rules(b))
        return JITSYM_ERROR_NO_MEMORY;

    const struct jsym_rule_call *call = b->rules.items;
    for (uint32_t left = b->rules.count; left--; call++) {
        uint64_t step = call->step;
        struct jsym_rule rule = jsym_rule_of_step(&step, 0);
        visit(context, &(jitsym_rule_row){call->offset, (jitsym_rule_kind)rule.kind, rule.reg,
                                          rule.value, rule.addend});
    }
    return JITSYM_OK;
}
