#include "registrar/core/scopes.h"

struct jsym_scopes jsym_read_scopes(const jitsym_function *function)
{
    struct jsym_scopes scopes = {.items = jsym_function_section(function, JSYM_SECTION_VARIABLES)};

    memcpy(&scopes.types, jsym_get_span(&scopes.items, sizeof(void *)).at, sizeof(void *));
    uint32_t result = jsym_get_uleb(&scopes.items);
    scopes.returns_nothing = result == JSYM_RETURNS_NOTHING;
    scopes.return_type = scopes.returns_nothing ? 0 : result;
    scopes.parameters_arrive = jsym_get_uleb(&scopes.items);
    return scopes;
}

bool jsym_next_item(struct jsym_cursor *items, struct jsym_item *item)
{
    if (!jsym_left(items))
        return false;
    *item = (struct jsym_item){.kind = jsym_get_u8(items), .name = ""};
    if (item->kind >= JSYM_ITEM_PARAMETER) {
        item->name = jsym_get_string(items);
        item->type = jsym_get_uleb(items);
    }
    if (item->kind != JSYM_ITEM_END)
        item->spans = jsym_get_span(items, jsym_get_uleb(items));
    return true;
}

bool jsym_next_span(struct jsym_cursor *spans, struct jsym_span *span)
{
    if (!jsym_left(spans))
        return false;
    span->offset = jsym_get_uleb(spans);
    span->size = jsym_get_uleb(spans);
    span->expression = jsym_get_span(spans, jsym_get_u8(spans));
    return true;
}
