/* From a draft to the record's sections of inlined calls, variables and statements. */
#include "registrar/builder/draft.h"
#include "registrar/core/scopes.h"

struct range {
    uint32_t offset, end;
    uint32_t next;
};

struct encoder {
    const struct jsym_draft *draft;
    uint32_t size;
    struct jsym_draft_scope *scopes;
    struct jsym_draft_variable *variables;
    struct jsym_location *locations;
    struct jsym_scope_row *rows;
    size_t row_count;
    struct jsym_buffer ranges;
    struct jsym_buffer items, spans;
    struct jsym_buffer calls, call_names;
};

/* Adds the item with this link, one of `items`, to the end of a list. */
#define APPEND(list, items, link) \
    (*((list).last ? &(items)[(list).last - 1].next : &(list).first) = (link), (list).last = (link))

static void encode_byte(struct jsym_buffer *out, uint8_t byte)
{
    jsym_buffer_put(out, &byte, 1);
}

static void put_number(struct jsym_buffer *out, size_t number)
{
    uint8_t bytes[2 * JSYM_MAX_LEB];
    jsym_buffer_put(out, bytes, (size_t)(jsym_put_uleb(bytes, number) - bytes));
}

static void put_buffer(struct jsym_buffer *out, const struct jsym_buffer *part)
{
    out->failed |= part->failed;
    jsym_buffer_put(out, part->bytes, part->length);
}

static void put_name(struct jsym_buffer *out, const struct encoder *encoder, uint32_t name)
{
    const char *text = (const char *)encoder->draft->names.bytes + name;
    jsym_buffer_put(out, text, strlen(text) + 1);
}

/* Putting the draft in order ------------------------------------------------------------------- */

/* Each row starts with its offset. */
static jitsym_status sort_by_offset(struct jsym_buffer *rows, size_t row_size, uint32_t code_size)
{
    struct jsym_array array = {rows->bytes, (uint32_t)(rows->length / row_size), 0};
    bool is_sorted = true;
    uint32_t previous = 0;

    for (size_t at = 0; at < rows->length; at += row_size) {
        uint32_t offset;
        memcpy(&offset, rows->bytes + at, sizeof offset);
        if (offset > code_size)
            return JITSYM_ERROR_OFFSET_PAST_END;
        is_sorted &= previous <= offset;
        previous = offset;
    }
    return is_sorted || jsym_sort_rows(&array, row_size) ? JITSYM_OK : JITSYM_ERROR_NO_MEMORY;
}

static void drop_rows_without_code(struct encoder *encoder)
{
    size_t count = JSYM_ITEM_COUNT(encoder->draft->rows, struct jsym_scope_row);
    struct jsym_scope_row *rows = encoder->rows;

    for (size_t i = 0; i < count; i++)
        if (rows[i].offset < (i + 1 < count ? rows[i + 1].offset : encoder->size))
            rows[encoder->row_count++] = rows[i];
}

static struct range *range_at(const struct encoder *encoder, uint32_t link)
{
    return (struct range *)encoder->ranges.bytes + link - 1;
}

/* It lasts to the function's end, unless the code leaves the scope before. */
static jitsym_status open_range(struct encoder *encoder, struct jsym_list *list, uint32_t offset)
{
    uint32_t link = (uint32_t)JSYM_ITEM_COUNT(encoder->ranges, struct range) + 1;

    if (link > JITSYM_MAX_ROWS)
        return JITSYM_ERROR_TOO_MANY_ROWS;
    jsym_buffer_put(&encoder->ranges, &(struct range){offset, encoder->size, 0},
                    sizeof(struct range));
    if (encoder->ranges.failed)
        return JITSYM_ERROR_NO_MEMORY;
    APPEND(*list, range_at(encoder, 1), link);
    return JITSYM_OK;
}

/* At each row, touches only the scopes that the code leaves or enters. */
static jitsym_status find_ranges(struct encoder *encoder)
{
    struct jsym_draft_scope *scopes = encoder->scopes;
    jitsym_status status = open_range(encoder, &scopes[0].ranges, 0);

    for (size_t i = 0; i < encoder->row_count && !status; i++) {
        const struct jsym_scope_row *row = &encoder->rows[i];
        uint32_t left = i ? row[-1].scope : JITSYM_FUNCTION_SCOPE;
        for (uint32_t entered = row->scope; entered != left && !status;) {
            if (scopes[left].depth >= scopes[entered].depth) {
                range_at(encoder, scopes[left].ranges.last)->end = row->offset;
                left = scopes[left].parent;
            } else {
                status = open_range(encoder, &scopes[entered].ranges, row->offset);
                entered = scopes[entered].parent;
            }
        }
    }
    return status;
}

static void link_tree(struct encoder *encoder)
{
    const struct jsym_draft *draft = encoder->draft;
    struct jsym_draft_scope *scopes = encoder->scopes;
    struct jsym_draft_variable *variables = encoder->variables;
    struct jsym_location *locations = encoder->locations;

    for (uint32_t link = 1; link < JSYM_ITEM_COUNT(draft->scopes, *scopes); link++)
        if (scopes[link].ranges.first)
            APPEND(scopes[scopes[link].parent].children, scopes + 1, link);
    for (uint32_t link = 1; link <= JSYM_ITEM_COUNT(draft->variables, *variables); link++)
        APPEND(scopes[variables[link - 1].scope].variables, variables, link);
    for (uint32_t link = 1; link <= JSYM_ITEM_COUNT(draft->locations, *locations); link++)
        APPEND(variables[locations[link - 1].variable - 1].locations, locations, link);
}

/* Items ---------------------------------------------------------------------------------------- */

static void add_span(struct encoder *encoder, uint32_t offset, uint32_t size,
                     const struct jsym_location *location)
{
    put_number(&encoder->spans, offset);
    put_number(&encoder->spans, size);
    encode_byte(&encoder->spans, location ? location->length : 0);
    if (location)
        jsym_buffer_put(&encoder->spans, jsym_expression_of(encoder->draft, location),
                        location->length);
}

static void put_spans(struct encoder *encoder)
{
    put_number(&encoder->items, encoder->spans.length);
    put_buffer(&encoder->items, &encoder->spans);
    encoder->spans.length = 0;
}

/* A constant always gets a range. Without one it needs no frame, so GDB 13 to 18 take a watchpoint
 * that names it for a global one, and lose that at the next symfile. */
static bool is_constant(const struct encoder *encoder, const struct jsym_location *location)
{
    return *jsym_expression_of(encoder->draft, location) == DW_OP_const8u;
}

static void encode_variable(struct encoder *encoder, const struct jsym_draft_variable *variable)
{
    struct jsym_list ranges = encoder->scopes[variable->scope].ranges;
    uint32_t scope_start = range_at(encoder, ranges.first)->offset;
    uint32_t scope_end = range_at(encoder, ranges.last)->end;

    encode_byte(&encoder->items, variable->is_parameter ? JSYM_ITEM_PARAMETER : JSYM_ITEM_LOCAL);
    put_name(&encoder->items, encoder, variable->name);
    put_number(&encoder->items, variable->type->number);
    for (uint32_t link = variable->locations.first; link;) {
        const struct jsym_location *location = &encoder->locations[link - 1];
        link = location->next;
        uint32_t start = location->offset < scope_start ? scope_start : location->offset;
        uint32_t end = link ? encoder->locations[link - 1].offset : scope_end;
        if (end > scope_end)
            end = scope_end;
        bool is_throughout =
            start == scope_start && end == scope_end && !is_constant(encoder, location);
        if (location->length && start < end)
            add_span(encoder, start, is_throughout ? 0 : end - start, location);
    }
    put_spans(encoder);
}

static uint32_t call_count(const struct encoder *encoder)
{
    return (uint32_t)JSYM_ITEM_COUNT(encoder->calls, struct jsym_inlined_call);
}

static void add_call(struct encoder *encoder, struct jsym_draft_scope *scope)
{
    struct jsym_inlined_call call = scope->call;

    call.caller = scope->call_number;
    call.name = (uint32_t)encoder->call_names.length;
    put_name(&encoder->call_names, encoder, scope->call.name);
    jsym_buffer_put(&encoder->calls, &call, sizeof call);
    scope->call_number = call_count(encoder);
}

static void put_contents(struct encoder *encoder, const struct jsym_draft_scope *parent)
{
    for (uint32_t link = parent->variables.first; link; link = encoder->variables[link - 1].next)
        encode_variable(encoder, &encoder->variables[link - 1]);
    for (uint32_t link = parent->children.first; link; link = encoder->scopes[link].next) {
        struct jsym_draft_scope *scope = &encoder->scopes[link];
        scope->call_number = parent->call_number;
        if (scope->is_call)
            add_call(encoder, scope);
        encode_byte(&encoder->items, scope->is_call ? JSYM_ITEM_CALL : JSYM_ITEM_BLOCK);
        for (uint32_t at = scope->ranges.first; at; at = range_at(encoder, at)->next) {
            const struct range *range = range_at(encoder, at);
            add_span(encoder, range->offset, range->end - range->offset, NULL);
        }
        put_spans(encoder);
        put_contents(encoder, scope);
        if (scope->is_call && !encoder->calls.failed)
            ((struct jsym_inlined_call *)encoder->calls.bytes)[scope->call_number - 1].last_inside =
                call_count(encoder);
    }
    encode_byte(&encoder->items, JSYM_ITEM_END);
}

static uint32_t offset_where_parameters_arrive(const struct encoder *encoder)
{
    uint32_t lowest = 0;

    for (uint32_t link = encoder->scopes[0].variables.first; link;) {
        const struct jsym_draft_variable *variable = &encoder->variables[link - 1];
        uint32_t at = variable->is_parameter ? variable->locations.first : 0;
        while (at && !encoder->locations[at - 1].length)
            at = encoder->locations[at - 1].next;
        uint32_t offset = at ? encoder->locations[at - 1].offset : 0;
        if (offset && (!lowest || offset < lowest))
            lowest = offset;
        link = variable->next;
    }
    return lowest;
}

/* Sections ------------------------------------------------------------------------------------- */

static bool add_section(jitsym_builder *b, enum jsym_section_tag tag, const struct jsym_buffer *out)
{
    return !out->failed && jsym_builder_add_section(b, tag, out->bytes, out->length);
}

static bool add_variables_section(jitsym_builder *b, struct encoder *encoder)
{
    jsym_buffer_put(&encoder->items, &encoder->draft->types, sizeof(void *));
    put_number(&encoder->items, encoder->draft->return_type);
    put_number(&encoder->items, offset_where_parameters_arrive(encoder));
    put_contents(encoder, &encoder->scopes[0]);
    return !encoder->calls.failed && add_section(b, JSYM_SECTION_VARIABLES, &encoder->items);
}

static bool add_inlines_section(jitsym_builder *b, const struct encoder *encoder)
{
    struct jsym_buffer out = {0};
    uint32_t counts[] = {0, call_count(encoder)};
    uint32_t previous = 0;

    jsym_buffer_put(&out, counts, sizeof counts);
    for (size_t i = 0; i < encoder->row_count; i++) {
        struct jsym_inline_row row = {encoder->rows[i].offset,
                                      encoder->scopes[encoder->rows[i].scope].call_number};
        if (row.call != previous) {
            jsym_buffer_put(&out, &row, sizeof row);
            counts[0]++;
        }
        previous = row.call;
    }
    put_buffer(&out, &encoder->calls);
    put_buffer(&out, &encoder->call_names);
    if (!out.failed)
        memcpy(out.bytes, counts, sizeof counts);
    bool added = add_section(b, JSYM_SECTION_INLINES, &out);
    jsym_buffer_free(&out);
    return added;
}

static bool add_statements_section(jitsym_builder *b, const struct jsym_buffer *rows, uint32_t size)
{
    const struct jsym_line *row = (const struct jsym_line *)rows->bytes;
    struct jsym_line state = jsym_first_line_state(0);
    struct jsym_buffer out = {0};
    uint8_t bytes[JSYM_MAX_LINE_ROW_BYTES];

    for (size_t left = JSYM_ITEM_COUNT(*rows, *row); left && row->offset < size; left--, row++)
        jsym_buffer_put(&out, bytes, (size_t)(jsym_put_line(bytes, &state, row) - bytes));
    encode_byte(&out, 0);
    bool added = add_section(b, JSYM_SECTION_STATEMENTS, &out);
    jsym_buffer_free(&out);
    return added;
}

jitsym_status jsym_encode_scopes(jitsym_builder *b, uint32_t size)
{
    struct jsym_draft *draft = b->draft;
    jitsym_status status = sort_by_offset(&draft->rows, sizeof(struct jsym_scope_row), size);

    if (!status)
        status = sort_by_offset(&draft->locations, sizeof(struct jsym_location), size);
    if (!status)
        status = sort_by_offset(&draft->statements, sizeof(struct jsym_line), size);
    if (status)
        return status;

    struct encoder encoder = {.draft = draft,
                              .size = size,
                              .scopes = (void *)draft->scopes.bytes,
                              .variables = (void *)draft->variables.bytes,
                              .locations = (void *)draft->locations.bytes,
                              .rows = (void *)draft->rows.bytes};
    drop_rows_without_code(&encoder);
    status = find_ranges(&encoder);
    link_tree(&encoder);
    bool added = !status && add_variables_section(b, &encoder) &&
                 (!call_count(&encoder) || add_inlines_section(b, &encoder)) &&
                 (!draft->has_statements || add_statements_section(b, &draft->statements, size));
    jsym_buffer_free(&encoder.ranges);
    jsym_buffer_free(&encoder.items);
    jsym_buffer_free(&encoder.spans);
    jsym_buffer_free(&encoder.calls);
    jsym_buffer_free(&encoder.call_names);
    return added || status ? status : JITSYM_ERROR_NO_MEMORY;
}
