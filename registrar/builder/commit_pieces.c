/* Cuts a description into one for each piece. Each becomes a record that stands alone, so pieces
 * can lie in different symfiles and tables, and only the registry knows that they belong together.
 */
#include "registrar/builder/draft.h"
#include "registrar/builder/encode.h"
#include "registrar/support/memory.h"

#include <jitsym/pieces.h>

/* A rule in force is kept under its register's number, or in the slot after those. */
enum { CFA_SLOT = UINT8_MAX + 1, RULE_SLOTS };

struct cutter {
    jitsym_builder view; /* of the current piece: the whole builder, but with rows of its own */
    const jitsym_builder *whole;
    uint32_t next_line;
    uint32_t next_rule;
    const struct jsym_rule_call *in_force[RULE_SLOTS];
};

/* These two fill the view with what holds at `start`, and then the rows before `end`. */

static void cut_lines(struct cutter *cutter, uint32_t start, uint64_t end)
{
    const struct jsym_line *rows = cutter->whole->lines.items;
    struct jsym_line *out = cutter->view.lines.items;
    uint32_t count = 0;

    if (cutter->next_line) {
        out[count] = rows[cutter->next_line - 1];
        out[count++].offset = 0;
    }
    while (cutter->next_line < cutter->whole->lines.count && rows[cutter->next_line].offset < end) {
        out[count] = rows[cutter->next_line++];
        out[count++].offset -= start;
    }
    cutter->view.lines.count = count;
}

static void note_rule(struct cutter *cutter, const struct jsym_rule_call *rule)
{
    uint8_t kind = (uint8_t)(rule->step >> 8);
    uint8_t reg = (uint8_t)(rule->step >> 16);

    if (kind == JSYM_RULE_AS_AT_ENTRY)
        memset(cutter->in_force, 0, sizeof cutter->in_force);
    else if (kind == JSYM_RULE_CFA || kind & JSYM_STEP_LOADS_CFA)
        cutter->in_force[CFA_SLOT] = rule;
    else
        cutter->in_force[reg] = kind == JSYM_RULE_RESTORED ? NULL : rule;
}

static void cut_rules(struct cutter *cutter, uint32_t start, uint64_t end)
{
    const struct jsym_rule_call *rows = cutter->whole->rules.items;
    struct jsym_rule_call *out = cutter->view.rules.items;
    uint32_t total = cutter->whole->rules.count;
    uint32_t count = 0;

    for (unsigned slot = 0; slot < RULE_SLOTS; slot++)
        if (cutter->in_force[slot])
            out[count++] = (struct jsym_rule_call){0, cutter->in_force[slot]->step};
    while (cutter->next_rule < total && rows[cutter->next_rule].offset < end) {
        const struct jsym_rule_call *rule = &rows[cutter->next_rule++];
        note_rule(cutter, rule);
        out[count++] = (struct jsym_rule_call){rule->offset - start, rule->step};
    }
    /* With no rule at all, a debugger would guess at this piece. */
    if (total && !count)
        out[count++] = (struct jsym_rule_call){0, jsym_step(JSYM_RULE_AS_AT_ENTRY, 0, 0)};
    cutter->view.rules.count = count;
}

/* Each piece's sections are in a block of their own, which the caller frees. */
static jitsym_status encode_pieces(struct cutter *cutter, const jitsym_piece *pieces, size_t count,
                                   struct jsym_encoded *encoded)
{
    jitsym_builder *view = &cutter->view;
    const struct jsym_draft *draft = cutter->whole->draft;
    jitsym_status status = JITSYM_OK;
    uint32_t start = 0;

    view->draft = NULL;
    for (size_t i = 0; i < count && !status; start += (uint32_t)pieces[i++].size) {
        /* The last piece takes any rows past the end, for the encoder to refuse. */
        uint64_t end = i + 1 < count ? start + pieces[i].size : UINT64_MAX;
        cut_lines(cutter, start, end);
        cut_rules(cutter, start, end);
        view->flags = JSYM_IS_PIECE | (i ? JSYM_IS_LATER_PIECE : 0) |
                      (cutter->whole->flags & (JSYM_HAS_OWN_FDE | JSYM_HAS_EXACT_LINES));
        view->sections = NULL;
        view->sections_length = 0;
        /* A later piece always has scopes, since DWARF nests it in one. */
        if (draft || i)
            status = jsym_encode_scopes_of_piece(view, draft, start, end, (uint32_t)pieces[i].size);
        if (status)
            jsym_free(view->sections);
        else
            status = jsym_encode(view, pieces[i].code, pieces[i].size, NULL, &encoded[i]);
    }
    return status;
}

static jitsym_status commit_in_pieces(jitsym_builder *b, const jitsym_piece *pieces, size_t count)
{
    if ((b->lines.count && !jsym_sort_rows(&b->lines, sizeof(struct jsym_line))) ||
        (b->rules.count && !jsym_builder_sort_rules(b)) || (b->draft && !jsym_sort_draft(b->draft)))
        return JITSYM_ERROR_NO_MEMORY;

    struct cutter cutter = {.view = *b, .whole = b};
    void *lines = jsym_malloc((b->lines.count + (size_t)1) * sizeof(struct jsym_line));
    void *rules = jsym_malloc((b->rules.count + (size_t)1) * sizeof(struct jsym_rule_call));
    struct jsym_encoded *encoded = jsym_calloc(count, sizeof *encoded);
    jitsym_status status = JITSYM_ERROR_NO_MEMORY;

    cutter.view.lines.items = lines;
    cutter.view.rules.items = rules;
    if (lines && rules && encoded)
        status = encode_pieces(&cutter, pieces, count, encoded);
    if (!status)
        status = jsym_install_pieces(encoded, count);
    for (size_t i = 0; encoded && i < count; i++) {
        jsym_free((void *)encoded[i].record.sections.at);
        jsym_free(encoded[i].allocation);
    }
    jsym_free(encoded);
    jsym_free(lines);
    jsym_free(rules);
    return status;
}

static jitsym_status check_pieces(const jitsym_piece *pieces, size_t count)
{
    uint64_t total = 0;

    if (!pieces || !count)
        return JITSYM_ERROR_INVALID_ARGUMENT;
    if (count > JITSYM_MAX_PIECES)
        return JITSYM_ERROR_TOO_MANY_PIECES;
    for (size_t i = 0; i < count; i++) {
        uintptr_t start = (uintptr_t)pieces[i].code;
        jitsym_status status = jsym_check_code(pieces[i].code, pieces[i].size);
        if (status)
            return status;
        for (size_t j = 0; j < i; j++)
            if (start < (uintptr_t)pieces[j].code + pieces[j].size &&
                (uintptr_t)pieces[j].code < start + pieces[i].size)
                return JITSYM_ERROR_PIECES_OVERLAP;
        total += pieces[i].size;
    }
    return total > JITSYM_MAX_CODE_SIZE ? JITSYM_ERROR_CODE_TOO_LARGE : JITSYM_OK;
}

jitsym_status jitsym_commit_pieces(jitsym_builder *b, const jitsym_piece *pieces, size_t count)
{
    if (!b)
        return JITSYM_ERROR_NO_MEMORY;
    if (pieces && count == 1)
        return jitsym_commit(b, pieces->code, pieces->size);
    jitsym_status status = b->status ? b->status : check_pieces(pieces, count);
    if (!status && b->sections_length) /* a personality routine */
        status = JITSYM_ERROR_INVALID_ARGUMENT;
    if (!status && b->draft)
        status = jsym_check_draft_for_pieces(b->draft, count);
    if (!status && !b->closed)
        status = commit_in_pieces(b, pieces, count);
    jitsym_discard(b);
    return status;
}
