/* From the analysis to a builder's rules. */
#include "registrar/infer/host.h"

#include <jitsym/extend.h>

struct writer {
    jitsym_builder *b;
    const struct jsym_machine *machine;
    struct jsym_row entry, written;
    const uint32_t *stated; /* the entries still to come, at which the builder has rules */
    size_t stated_count;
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

static void write_cfa(struct writer *w, uint32_t offset, struct jsym_cfa cfa)
{
    w->written.cfa = cfa;
    if (cfa.is_loaded)
        jitsym_cfa_loaded(w->b, offset, cfa.reg, cfa.distance, cfa.addend);
    else
        jitsym_cfa(w->b, offset, cfa.reg, cfa.distance);
}

/* Returns whether there was an entry up to `offset`. One before it lies in a gap. */
static bool pass_entries(struct writer *w, uint32_t offset)
{
    size_t count = w->stated_count;

    for (; w->stated_count && *w->stated <= offset; w->stated++, w->stated_count--)
        if (*w->stated < offset)
            jitsym_outermost(w->b, *w->stated);
    return w->stated_count != count;
}

static void write_point(void *context, const struct jsym_point *point)
{
    struct writer *w = context;
    const struct jsym_row *row = point->row;
    bool starts_afresh = pass_entries(w, point->offset);

    /* At both ends, so that rules which the caller gives for a gap end with it. */
    if (point->gap != w->gap.reason) {
        close_gap(w, point->offset);
        w->gap = (jitsym_gap){.offset = point->offset, .reason = point->gap};
        starts_afresh = true;
    }
    if (point->gap) {
        if (starts_afresh)
            jitsym_outermost(w->b, point->offset);
        return;
    }
    if (starts_afresh) {
        jitsym_as_at_entry(w->b, point->offset);
        w->written = w->entry;
    }
    /* A function with no rules at all would be left to the debugger's guesses. */
    if (!point->offset || !jsym_same_cfa(row->cfa, w->written.cfa))
        write_cfa(w, point->offset, row->cfa);
    for (uint64_t set = w->machine->preserved; set;) {
        unsigned reg = jsym_take_register(&set);
        if (!jsym_same_home(row->homes[reg], w->written.homes[reg]))
            write_home(w, point->offset, reg, row->homes[reg]);
    }
}

static bool has_rules_between_entries(const struct jsym_request *request)
{
    const jitsym_rule_row *rules = (const jitsym_rule_row *)request->rules.bytes;
    size_t entry = 0;

    for (size_t i = 0; i < JSYM_ITEM_COUNT(request->rules, jitsym_rule_row); i++) {
        while (entry < request->count && request->offsets[entry] < rules[i].offset)
            entry++;
        if (entry == request->count || request->offsets[entry] != rules[i].offset)
            return true;
    }
    return false;
}

static jitsym_status write_rules(struct writer *w, struct jsym_request *request)
{
    struct jsym_analysis analysis;
    jitsym_status status = jsym_copy_rules(w->b, &request->rules);

    if (!status && !request->has_entries && request->rules.length)
        status = JITSYM_ERROR_HAS_RULES;
    if (!status)
        status = jsym_analyse_request(&analysis, request);
    if (status)
        return status;
    if (has_rules_between_entries(request)) {
        status = JITSYM_ERROR_HAS_RULES;
    } else {
        jsym_entry_row(w->machine, &w->entry);
        w->written = w->entry;
        jsym_walk(&analysis, write_point, w);
        pass_entries(w, analysis.code.size);
        close_gap(w, analysis.code.size);
    }
    jsym_end_analysis(&analysis);
    return status;
}

static void infer(jitsym_builder *b, struct jsym_request request, jitsym_gap_visitor *visit,
                  void *context)
{
    if (!jitsym_is_recording(b))
        return;
    struct writer w = {.b = b,
                       .machine = jsym_host_machine,
                       .stated = request.offsets,
                       .stated_count = request.count,
                       .visit = visit,
                       .context = context};
    jitsym_fail(b, write_rules(&w, &request));
    jsym_end_request(&request);
}

void jitsym_infer_unwind_from(jitsym_builder *b, const void *code, size_t size,
                              const uint32_t *entries, size_t count, jitsym_gap_visitor *visit,
                              void *context)
{
    struct jsym_request request = {
        .code = code, .size = size, .has_entries = true, .offsets = entries, .count = count};

    infer(b, request, visit, context);
}

void jitsym_infer_unwind_with_gaps(jitsym_builder *b, const void *code, size_t size,
                                   jitsym_gap_visitor *visit, void *context)
{
    infer(b, (struct jsym_request){.code = code, .size = size}, visit, context);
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
