#include "reader/contents.h"

#include <stdlib.h>

static bool read_buffer(void *context, uint64_t offset, void *buffer, size_t length)
{
    const struct jsym_contents *contents = context;
    memcpy(buffer, contents->bytes + offset, length);
    return true;
}

static int compare_functions(const void *a, const void *b)
{
    const struct jsym_compact_function *x = a;
    const struct jsym_compact_function *y = b;
    return (x->start > y->start) - (x->start < y->start);
}

static int compare_items(const void *a, const void *b)
{
    const struct jsym_indexed_item *x = a;
    const struct jsym_indexed_item *y = b;
    uint64_t first = (uint64_t)x->id << 32 | x->index;
    uint64_t second = (uint64_t)y->id << 32 | y->index;
    return (first > second) - (first < second);
}

static void load_functions(struct jsym_contents *contents)
{
    const struct jsym_compact *compact = &contents->compact;
    struct jsym_compact_function *functions = contents->functions;
    size_t count = 0;

    for (uint32_t i = 0; i < compact->function_count; i++) {
        if (!jsym_compact_function_at(compact, i, &functions[count]))
            contents->lost_functions = true;
        else if (functions[count].text_section)
            count++;
    }
    if (compact->header.sorted_count < compact->function_count)
        qsort(functions, count, sizeof *functions, compare_functions);

    uint64_t floor = compact->header.start;
    for (size_t i = 0; i < count; i++) {
        uint64_t end = functions[i].start + functions[i].size;
        if (functions[i].start >= floor && end <= compact->header.end) {
            functions[contents->function_count++] = functions[i];
            floor = end;
        } else {
            contents->lost_functions = true;
        }
    }
}

static bool load_items(struct jsym_contents *contents)
{
    for (uint32_t i = 0; i < contents->compact.shared_count; i++) {
        struct jsym_indexed_item *item = &contents->items[i];
        item->index = i;
        if (!jsym_compact_shared_at(&contents->compact, i, &item->id, &item->place))
            return false;
    }
    qsort(contents->items, contents->compact.shared_count, sizeof *contents->items, compare_items);
    return true;
}

enum jsym_compact_verdict jsym_contents_load(struct jsym_contents *contents, const void *bytes,
                                             size_t size)
{
    *contents = (struct jsym_contents){.bytes = bytes};
    enum jsym_compact_verdict verdict = jsym_compact_open(
        (struct jsym_byte_source){read_buffer, contents, 0, size}, &contents->compact);
    if (verdict != JSYM_COMPACT_OK)
        return verdict;

    contents->functions =
        malloc((contents->compact.function_count + 1) * sizeof *contents->functions);
    contents->items = malloc((contents->compact.shared_count + 1) * sizeof *contents->items);
    contents->out_of_memory = !contents->functions || !contents->items;
    if (contents->out_of_memory)
        return JSYM_COMPACT_OK;
    if (!load_items(contents))
        return JSYM_COMPACT_DAMAGED;
    load_functions(contents);
    return JSYM_COMPACT_OK;
}

void jsym_contents_free(struct jsym_contents *contents)
{
    free(contents->functions);
    free(contents->items);
}

bool jsym_contents_record(const struct jsym_contents *contents,
                          const struct jsym_compact_function *function, struct jsym_record *record)
{
    return jsym_parse_record(contents->bytes + function->record.offset, function->record.size,
                             record) &&
           record->name_length;
}

bool jsym_contents_item(const struct jsym_contents *contents, uint32_t id, struct jsym_cursor *item)
{
    size_t low = 0;

    for (size_t count = contents->compact.shared_count; count > 1; count -= count / 2)
        low += contents->items[low + count / 2].id <= id ? count / 2 : 0;
    if (!contents->compact.shared_count || contents->items[low].id != id)
        return false;
    struct jsym_compact_section place = contents->items[low].place;
    *item = jsym_cursor_over(contents->bytes + place.offset, place.size);
    return true;
}
