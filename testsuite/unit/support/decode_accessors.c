/* Reads a function back as a listener does. */
#include "testsuite/unit/support/decoded.h"
#include "testsuite/unit/support/require.h"

struct rules {
    jitsym_rule_row *rows;
    size_t count;
};

static void take_line(void *context, const jitsym_line_row *row)
{
    REQUIRE(!row->line == !row->file, "a row has a line or a file, but not both");
    add_place(context, (struct place){row->offset, row->line, row->column, row->file},
              row->directory);
}

static void take_rule(void *context, const jitsym_rule_row *row)
{
    struct rules *rules = context;

    REQUIRE(!rules->count || rules->rows[rules->count - 1].offset <= row->offset,
            "rules are out of order");
    rules->rows = with_room(rules->rows, rules->count, sizeof *row);
    rules->rows[rules->count++] = *row;
}

static struct frame evaluate(const struct decoded *function, uint32_t offset, uint32_t *since)
{
    const struct rules *rules = function->rules;

    for (size_t i = 0; i < rules->count && rules->rows[i].offset <= offset; i++)
        *since = rules->rows[i].offset;
    return frame_at(rules->rows, rules->count, offset);
}

void decode_with_accessors(const jitsym_function *function, decoded_visitor *visit, void *context)
{
    struct rules rules = {0};
    struct decoded decoded = {.start = (uintptr_t)jitsym_function_code(function),
                              .size = jitsym_function_size(function),
                              .name = jitsym_function_name(function),
                              .rules = &rules};

    decoded.declared.file = jitsym_function_declared_at(function, &decoded.declared.line);
    jitsym_function_lines(function, take_line, &decoded);
    jitsym_function_rules(function, take_rule, &rules);
    decoded.frame_at = rules.count ? evaluate : NULL;
    visit(context, &decoded);
    free_places(&decoded);
    free(rules.rows);
}
