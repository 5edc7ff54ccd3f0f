/* The calls of <jitsym/trace.h>. */
#include "registrar/builder/draft.h"
#include "registrar/core/lock.h"
#include "registrar/core/store.h"

#include <jitsym/trace.h>

static jitsym_status find_rules_at(uintptr_t address, struct jsym_frame_rules *rules)
{
    jitsym_function function;

    if (address == UINTPTR_MAX || !jsym_store_first(address, address + 1, &function))
        return JITSYM_ERROR_NOT_GENERATED_CODE;
    return function.shape_id && jsym_rules_at(jsym_host_arch, jsym_function_read_rules(&function),
                                              (uint32_t)(address - function.start), rules)
               ? JITSYM_OK
               : JITSYM_ERROR_NO_CALLER;
}

void jitsym_as_at(jitsym_builder *b, uint32_t offset, const void *address)
{
    struct jsym_frame_rules rules;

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
    if (rules.cfa_is_loaded)
        jitsym_cfa_loaded(b, offset, rules.cfa_reg, rules.cfa_distance, rules.cfa_addend);
    else
        jitsym_cfa(b, offset, rules.cfa_reg, rules.cfa_distance);
    for (unsigned reg = 0; reg < JSYM_MAX_REGISTERS; reg++) {
        if (jsym_register_in(rules.saved, reg))
            jitsym_saved(b, offset, reg, rules.from_cfa[reg]);
        else if (jsym_register_in(rules.held, reg))
            jitsym_held_in(b, offset, reg, rules.holder[reg]);
        else if (jsym_register_in(rules.undefined, reg))
            jitsym_undefined(b, offset, reg);
    }
}

/* DWARF's extra rows are written, and erased, with a function's scopes. */
void jitsym_exact_lines(jitsym_builder *b)
{
    if (jsym_open_draft(b))
        b->flags |= JSYM_HAS_EXACT_LINES;
}
