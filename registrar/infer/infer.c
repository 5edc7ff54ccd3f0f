/* From the analysis to a builder's rules. */
#include "registrar/infer/host.h"

#include <jitsym/extend.h>

struct writer {
    jitsym_builder *b;
    const struct jsym_machine *machine;
    struct jsym_row entry, written;
    jitsym_gap gap; /* the open one, if it has a reason */
    jitsym_gap_visitor *visit;
    void *context;
};

static void close_gap(struct writer *w, uint32_t end)
{
    w->gap.size = end - w->gap.offset;
    if (w->gap.reason && w->visit)
        w->visit(w->context, &w->gap);
}

static void write_home(struct writer *w, uint32_t offset, unsigned reg, struct jsym_home home)
{
    jitsym_rule_row rule = jsym_rule_for(w->machine, &w->entry, offset, reg, home);

    w->written.homes[reg] = home;
    if (rule.kind == JITSYM_RULE_SAVED)
        jitsym_saved(w->b, offset, rule.reg, rule.value);
    else if (rule.kind == JITSYM_RULE_HELD)
        jitsym_held_in(w->b, offset, rule.reg, (unsigned)rule.value);
    else if (rule.kind == JITSYM_RULE_RESTORED)
        jitsym_restored(w->b, offset, rule.reg);
    else
        jitsym_undefined(w->b, offset, rule.reg);
}

static void write_point(void *context, const struct jsym_point *point)
{
    struct writer *w = context;
    const struct jsym_row *row = point->row;

    if (point->gap != w->gap.reason) {
        close_gap(w, point->offset);
        /* Both ends start afresh, so that rules which the caller gives for a gap end with it. */
        if (point->gap) {
            jitsym_outermost(w->b, point->offset);
        } else {
            jitsym_as_at_entry(w->b, point->offset);
            w->written = w->entry;
        }
        w->gap = (jitsym_gap){.offset = point->offset, .reason = point->gap};
    }
    if (point->gap)
        return;
    /* A function with no rules at all would be left to the debugger's guesses. */
    if (!point->offset || row->cfa_reg != w->written.cfa_reg ||
        row->cfa_distance != w->written.cfa_distance) {
        jitsym_cfa(w->b, point->offset, row->cfa_reg, row->cfa_distance);
        w->written.cfa_reg = row->cfa_reg;
        w->written.cfa_distance = row->cfa_distance;
    }
    for (uint64_t set = w->machine->preserved; set;) {
        unsigned reg = jsym_take_register(&set);
        if (!jsym_same_home(row->homes[reg], w->written.homes[reg]))
            write_home(w, point->offset, reg, row->homes[reg]);
    }
}

static void note_rule(void *has_rules, const jitsym_rule_row *rule)
{
    (void)rule;
    *(bool *)has_rules = true;
}

void jitsym_infer_unwind_with_gaps(jitsym_builder *b, const void *code, size_t size,
                                   jitsym_gap_visitor *visit, void *context)
{
    struct jsym_analysis analysis;
    bool has_rules = false;

    if (!jitsym_is_recording(b))
        return;
    jitsym_status status = jitsym_builder_rules(b, note_rule, &has_rules);
    if (!status)
        status = has_rules ? JITSYM_ERROR_HAS_RULES : jsym_analyse_host_code(&analysis, code, size);
    if (status) {
        jitsym_fail(b, status);
        return;
    }
    struct writer w = {.b = b, .machine = analysis.machine, .visit = visit, .context = context};
    jsym_entry_row(w.machine, &w.entry);
    w.written = w.entry;
    jsym_walk(&analysis, write_point, &w);
    close_gap(&w, (uint32_t)size);
    jsym_end_analysis(&analysis);
}

void jitsym_infer_unwind(jitsym_builder *b, const void *code, size_t size)
{
    jitsym_infer_unwind_with_gaps(b, code, size, NULL, NULL);
}

const char *jitsym_gap_text(jitsym_gap_reason reason)
{
    switch (reason) {
    case JITSYM_GAP_NOT_REACHED:
        return "data, or code that no known path leads to";
    case JITSYM_GAP_UNDECODABLE:
        return "it follows an instruction that the disassembler does not know";
    case JITSYM_GAP_STACK_POINTER_LOST:
        return "the stack's depth is unknown, and there is no frame pointer";
    case JITSYM_GAP_RETURN_ADDRESS_LOST:
        return "the return address is in no known place";
    case JITSYM_GAP_CONTRADICTION:
        return "the code does not fit the frame that leads to it";
    }
    return "unknown reason";
}
