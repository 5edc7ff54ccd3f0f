#include "format/statements.h"

#include "format/inlines.h"

#include <jitsym/variables.h>

/* Nothing may be allocated here. Beyond this many calls, a line may get a stop too many. */
enum { MARKED_CALLS = 4096 };

enum { WAS_ENTERED = 1, LINE_BEGAN_WITH_CALL = 2 };

struct statement_walk {
    jsym_statement_visitor *visit;
    void *context;
    uint32_t file_count;
    struct jsym_inlines inlines;
    uint32_t call;         /* the innermost; 0: the function itself */
    struct jsym_line line; /* the latest in that call; 0: none yet */
    uint8_t *marks;        /* by call, and one more */
};

static uint8_t *marks_of_call(struct statement_walk *walk, uint32_t call)
{
    walk->marks[MARKED_CALLS] = 0;
    return &walk->marks[call < MARKED_CALLS ? call : MARKED_CALLS];
}

static struct jsym_line site_of_call(const struct jsym_inlined_call *call, uint32_t offset)
{
    return (struct jsym_line){offset, call->call_line, call->call_column, call->call_file};
}

/* Returns whether that is another line than before. */
static bool move_to_line(struct statement_walk *walk, struct jsym_line place)
{
    bool is_other = place.line != walk->line.line || place.file != walk->line.file;

    if (is_other)
        *marks_of_call(walk, walk->call) &= ~LINE_BEGAN_WITH_CALL;
    walk->line = place;
    return is_other;
}

/* Returns whether it has visited a calling line. */
static bool move_to_call(struct statement_walk *walk, struct jsym_inline_row row)
{
    uint32_t entered[JITSYM_MAX_NESTING];
    size_t count = 0;
    struct jsym_inlined_call call;
    bool has_visited = false;

    while (jsym_get_call(&walk->inlines, walk->call, &call) &&
           (row.call < walk->call || row.call > call.last_inside)) {
        walk->line = site_of_call(&call, row.offset);
        walk->call = call.caller;
    }
    for (uint32_t number = row.call; number > walk->call && count < JITSYM_MAX_NESTING &&
                                     jsym_get_call(&walk->inlines, number, &call);
         number = call.caller)
        entered[count++] = number;
    while (count && jsym_get_call(&walk->inlines, entered[--count], &call)) {
        struct jsym_line site = site_of_call(&call, row.offset);
        bool is_sound = site.line && site.line <= JITSYM_MAX_LINE && site.file < walk->file_count;
        if (move_to_line(walk, site) && is_sound &&
            !(*marks_of_call(walk, entered[count]) & WAS_ENTERED)) {
            *marks_of_call(walk, walk->call) |= LINE_BEGAN_WITH_CALL;
            walk->visit(walk->context, JSYM_CALLING_LINE, site);
            has_visited = true;
        }
        walk->call = entered[count];
        walk->line.line = 0;
        *marks_of_call(walk, walk->call) |= WAS_ENTERED;
    }
    return has_visited;
}

/* Returns false if there is nothing to visit. */
static bool find_opening_line(const struct jsym_record *record, struct jsym_line *place)
{
    struct jsym_line_reader lines = jsym_read_lines(record);

    *place = (struct jsym_line){0};
    while (!place->line && jsym_next_line(&lines))
        if (lines.row.line)
            *place = lines.row;
    if (!place->line &&
        !(record->flags & JSYM_IS_LATER_PIECE && record->has_line_zero && record->file_count))
        return false;
    if (record->declared_line && record->declared_line <= JITSYM_MAX_LINE &&
        record->declared_file < record->file_count)
        *place = (struct jsym_line){.line = record->declared_line, .file = record->declared_file};
    return true;
}

static uint32_t offset_of_inline_row(const struct jsym_inlines *inlines, uint32_t index)
{
    return index < inlines->row_count ? jsym_inline_row(inlines, index).offset : UINT32_MAX;
}

/* Moves on to the next statement that the JIT gave. Returns its offset, or `size` at the end and on
 * damage. */
static uint32_t next_given(struct jsym_line_reader *given, uint32_t file_count, uint32_t size)
{
    const struct jsym_line *row = &given->row;
    uint32_t lowest = row->offset;

    return jsym_next_line(given) && row->offset >= lowest && row->line &&
                   row->line <= JITSYM_MAX_LINE && row->file < file_count
               ? row->offset
               : size;
}

static uint32_t lesser(uint32_t a, uint32_t b)
{
    return a < b ? a : b;
}

void jsym_visit_statements(const struct jsym_record *record, uint32_t size,
                           jsym_statement_visitor *visit, void *context)
{
    uint8_t marks[MARKED_CALLS + 1];
    struct jsym_line_reader given = {jsym_find_section(record->sections, JSYM_SECTION_STATEMENTS),
                                     jsym_first_line_state(0)};
    bool are_given = jsym_left(&given.program);
    struct statement_walk walk = {
        .visit = visit, .context = context, .file_count = record->file_count, .marks = marks};
    struct jsym_line_reader lines = jsym_read_lines(record);
    struct jsym_line place;
    bool has_source = false;

    if (!find_opening_line(record, &place))
        return;
    if (!are_given)
        walk.inlines = jsym_read_inlines(record->sections);
    memset(marks, 0,
           walk.inlines.call_count < MARKED_CALLS ? walk.inlines.call_count + 1 : MARKED_CALLS);
    uint32_t next_line = jsym_next_line(&lines) ? lines.row.offset : size;
    uint32_t next_statement = next_given(&given, record->file_count, size);
    for (uint32_t offset = 0, index = 0; offset < size;) {
        bool needs_row = offset == 0;
        if (offset == offset_of_inline_row(&walk.inlines, index))
            needs_row |= move_to_call(&walk, jsym_inline_row(&walk.inlines, index++));
        if (offset == next_line) {
            needs_row = true;
            has_source = lines.row.line != 0;
            place = has_source ? lines.row : place;
            next_line = jsym_next_line(&lines) ? lines.row.offset : size;
        }
        place.offset = offset;
        while (offset == next_statement) {
            visit(context, JSYM_STATEMENT, given.row);
            needs_row = !has_source || memcmp(&given.row, &place, sizeof place) != 0;
            next_statement = next_given(&given, record->file_count, size);
        }
        if (needs_row && has_source) {
            move_to_line(&walk, place);
            bool is_rest = are_given || *marks_of_call(&walk, walk.call) & LINE_BEGAN_WITH_CALL;
            visit(context, is_rest ? JSYM_REST_OF_LINE : JSYM_STATEMENT, place);
        } else if (needs_row) {
            visit(context, JSYM_NO_SOURCE, place);
        }
        uint32_t next_call = offset_of_inline_row(&walk.inlines, index);
        offset = lesser(lesser(next_line, next_statement), offset < next_call ? next_call : size);
    }
}
