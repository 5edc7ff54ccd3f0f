/* Reads a compact symfile back with the reader's decoder. */
#include "format/rules.h"
#include "reader/contents.h"
#include "testsuite/unit/support/decoded.h"
#include "testsuite/unit/support/require.h"

static struct frame evaluate(const struct decoded *function, uint32_t offset, uint32_t *since)
{
    struct jsym_rule_reader reader = *(const struct jsym_rule_reader *)function->rules;
    struct jsym_frame_rules rules;

    REQUIRE(jsym_rules_at(jsym_host_arch, reader, offset, &rules), "damaged rules");
    while (jsym_next_rule(&reader) && reader.rule.offset <= offset)
        *since = reader.rule.offset;
    struct frame frame = {.cfa_reg = rules.cfa_reg, .cfa_distance = rules.cfa_distance};
    for (unsigned reg = 0; reg < REGISTER_COUNT; reg++) {
        frame.saved[reg] = jsym_register_in(rules.saved, reg);
        frame.from_cfa[reg] = rules.from_cfa[reg];
    }
    return frame;
}

/* The unwinder searches the symfile in place, and must find what a full load does. */
static struct jsym_cursor find_item(const struct jsym_contents *contents, uint32_t id, bool search)
{
    struct jsym_cursor item;
    struct jsym_compact_section place;

    REQUIRE(jsym_contents_item(contents, id, &item), "shared item %u is missing", id);
    REQUIRE(!search || (jsym_compact_find_shared(&contents->compact, id, &place) &&
                        contents->bytes + place.offset == item.at),
            "the search for shared item %u went wrong", id);
    return item;
}

static void search_for(const struct jsym_contents *contents, size_t index)
{
    const struct jsym_compact_function *function = &contents->functions[index];
    uint64_t end = function->start + function->size;
    bool has_neighbour = index + 1 < contents->function_count && function[1].start == end;
    struct jsym_compact_function found;

    for (int last = 0; last < 2; last++)
        REQUIRE(jsym_compact_find_function(&contents->compact, last ? end - 1 : function->start,
                                           &found) &&
                    found.record.offset == function->record.offset,
                "the search for %#lx went wrong", function->start);
    REQUIRE(jsym_compact_find_function(&contents->compact, end, &found) == has_neighbour,
            "the search just past %#lx went wrong", function->start);
}

static struct jsym_source_file find_file(const struct jsym_contents *contents,
                                         const struct jsym_record *record, uint32_t number)
{
    struct jsym_cursor ids = record->file_ids;
    struct jsym_source_file file;

    REQUIRE(number < record->file_count, "%.20s has no file %u", record->name, number);
    while (number--)
        jsym_get_uleb(&ids);
    REQUIRE(jsym_parse_source_file(find_item(contents, jsym_get_uleb(&ids), false), &file),
            "damaged file");
    return file;
}

static void read_lines(const struct jsym_contents *contents, const struct jsym_record *record,
                       struct decoded *decoded)
{
    struct jsym_line_reader lines = jsym_read_lines(record);

    decoded->declared.line = record->declared_line;
    if (record->declared_line)
        decoded->declared.file = find_file(contents, record, record->declared_file).path;
    while (jsym_next_line(&lines)) {
        const struct jsym_line *row = &lines.row;
        struct jsym_source_file file = {"", ""};
        if (row->line)
            file = find_file(contents, record, row->file);
        add_place(decoded, (struct place){row->offset, row->line, row->column, file.path},
                  file.directory);
    }
    REQUIRE(!lines.program.failed, "damaged lines");
}

void decode_compact(const uint8_t *symfile, size_t size, decoded_visitor *visit, void *context)
{
    struct jsym_contents contents;

    REQUIRE(jsym_contents_load(&contents, symfile, size) == JSYM_COMPACT_OK &&
                !contents.lost_functions && !contents.out_of_memory,
            "the symfile does not load");
    for (size_t i = 0; i < contents.function_count; i++) {
        const struct jsym_compact_function *function = &contents.functions[i];
        struct jsym_record record;
        struct jsym_rule_reader rules;

        search_for(&contents, i);
        REQUIRE(jsym_contents_record(&contents, function, &record), "damaged record");
        struct decoded decoded = {
            .start = function->start, .size = function->size, .name = record.name, .rules = &rules};
        read_lines(&contents, &record, &decoded);
        if (record.shape_id) {
            rules = jsym_read_rules(contents.compact.arch,
                                    find_item(&contents, record.shape_id, true), record.gaps);
            decoded.frame_at = evaluate;
        }
        visit(context, &decoded);
        free_places(&decoded);
    }
    jsym_contents_free(&contents);
}
