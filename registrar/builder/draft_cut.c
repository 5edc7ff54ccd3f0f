/* The scopes and variables of one piece of a function. */
#include "registrar/builder/draft.h"

static bool sort_cut_rows(const struct jsym_buffer *rows, size_t row_size)
{
    struct jsym_array array = {rows->bytes, (uint32_t)(rows->length / row_size), 0};
    return !array.count || jsym_sort_rows(&array, row_size);
}

jitsym_status jsym_check_draft_for_pieces(const struct jsym_draft *draft, size_t piece_count)
{
    size_t most = JITSYM_MAX_ROWS / piece_count;

    if (JSYM_ITEM_COUNT(draft->scopes, struct jsym_draft_scope) > most ||
        JSYM_ITEM_COUNT(draft->variables, struct jsym_draft_variable) > most ||
        JSYM_ITEM_COUNT(draft->locations, struct jsym_location) > most ||
        JSYM_ITEM_COUNT(draft->statements, struct jsym_line) > most)
        return JITSYM_ERROR_TOO_MANY_ROWS;
    return draft->names.length > JITSYM_MAX_TOTAL_NAMES / piece_count ? JITSYM_ERROR_TOO_MUCH_TEXT
                                                                      : JITSYM_OK;
}

bool jsym_sort_draft(struct jsym_draft *draft)
{
    return sort_cut_rows(&draft->rows, sizeof(struct jsym_scope_row)) &&
           sort_cut_rows(&draft->locations, sizeof(struct jsym_location)) &&
           sort_cut_rows(&draft->statements, sizeof(struct jsym_line));
}

static struct jsym_buffer copy_of(const uint8_t *bytes, size_t length)
{
    struct jsym_buffer copy = {0};

    if (length)
        jsym_buffer_put(&copy, bytes, length);
    return copy;
}

/* Rows before `start` all go to offset 0, where the latest wins. Each starts with its offset. */
static struct jsym_buffer cut_rows(const struct jsym_buffer *rows, size_t row_size, uint32_t start,
                                   uint64_t end)
{
    struct jsym_buffer cut = copy_of(rows->bytes, rows->length);

    for (size_t at = 0; at < cut.length; at += row_size) {
        uint32_t offset;
        memcpy(&offset, cut.bytes + at, sizeof offset);
        if (offset >= end)
            cut.length = at;
        else
            jsym_put_u32(cut.bytes + at, offset < start ? 0 : offset - start);
    }
    return cut;
}

/* Unlike a row, a statement has no effect beyond its own offset. */
static struct jsym_buffer cut_statements(struct jsym_buffer all, uint32_t start, uint64_t end)
{
    while (all.length && ((const struct jsym_line *)all.bytes)->offset < start) {
        all.bytes += sizeof(struct jsym_line);
        all.length -= sizeof(struct jsym_line);
    }
    return cut_rows(&all, sizeof(struct jsym_line), start, end);
}

jitsym_status jsym_encode_scopes_of_piece(jitsym_builder *b, const struct jsym_draft *whole,
                                          uint32_t start, uint64_t end, uint32_t size)
{
    struct jsym_draft_scope function_scope = {0};
    const struct jsym_draft empty = {
        .scopes = {.bytes = (uint8_t *)&function_scope, .length = sizeof function_scope}};

    if (!whole)
        whole = &empty;
    /* The encoder writes in the first four. */
    struct jsym_draft piece = *whole;
    piece.scopes = copy_of(whole->scopes.bytes, whole->scopes.length);
    piece.variables = copy_of(whole->variables.bytes, whole->variables.length);
    piece.rows = cut_rows(&whole->rows, sizeof(struct jsym_scope_row), start, end);
    piece.locations = cut_rows(&whole->locations, sizeof(struct jsym_location), start, end);
    piece.statements = cut_statements(whole->statements, start, end);

    b->draft = &piece;
    b->flags |= JSYM_HAS_SCOPES;
    bool copied = !piece.scopes.failed && !piece.variables.failed && !piece.rows.failed &&
                  !piece.locations.failed && !piece.statements.failed;
    jitsym_status status = copied ? jsym_encode_scopes(b, size) : JITSYM_ERROR_NO_MEMORY;
    b->draft = NULL;
    jsym_buffer_free(&piece.scopes);
    jsym_buffer_free(&piece.variables);
    jsym_buffer_free(&piece.rows);
    jsym_buffer_free(&piece.locations);
    jsym_buffer_free(&piece.statements);
    return status;
}
