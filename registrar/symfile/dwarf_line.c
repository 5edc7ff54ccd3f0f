#include "registrar/symfile/dwarf_line.h"

#include "format/statements.h"
#include "registrar/core/scopes.h"
#include "registrar/symfile/image.h"

enum {
    HEADER_LENGTH_FIELD = 6,
    HEADER_FIELDS = 10,
    SET_ADDRESS_BYTES = 11,
    END_SEQUENCE_BYTES = 3,
    MAX_STATEMENT_BYTES = SET_ADDRESS_BYTES + 2 + 2 * JSYM_MAX_LINE_ROW_BYTES
};

uint8_t *jsym_put_line_header_start(uint8_t *out)
{
    /* clang-format off */
    static const uint8_t start[JSYM_LINE_HEADER_BYTES - 1] = {
        0, 0, 0, 0,                         /* table length */
        4, 0,                               /* version */
        0, 0, 0, 0,                         /* header length */
        1, 1, 1,                            /* instruction length, operations in one, is_stmt */
        (uint8_t)JSYM_LINE_BASE, JSYM_LINE_RANGE, JSYM_LINE_OPCODE_BASE,
        0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1, /* operands of each standard opcode */
        0                                   /* no include directories */
    };
    /* clang-format on */
    return jsym_put_bytes(out, start, sizeof start);
}

uint8_t *jsym_put_line_file(uint8_t *out, const char *directory, const char *path)
{
    if (*directory) {
        out = jsym_put_bytes(out, directory, strlen(directory));
        *out++ = '/';
    }
    out = jsym_put_bytes(out, path, strlen(path));
    return jsym_put_u32(out, 0); /* the NUL; no directory, time or size */
}

uint8_t *jsym_put_line_header_end(uint8_t *table, uint8_t *out)
{
    *out++ = 0;
    jsym_put_u32(table + HEADER_LENGTH_FIELD, (uint32_t)(out - table - HEADER_FIELDS));
    return out;
}

void jsym_finish_line_table(uint8_t *table, const uint8_t *end)
{
    jsym_put_u32(table, (uint32_t)(end - table - sizeof(uint32_t)));
}

static uint8_t *put_set_address(uint8_t *out, uintptr_t address)
{
    *out++ = 0;
    *out++ = 1 + sizeof(uint64_t);
    *out++ = DW_LNE_set_address;
    return jsym_put_u64(out, address);
}

/* Follows the zero that ends a record's line program. */
static uint8_t *complete_end_sequence(uint8_t *out)
{
    *out++ = 1;
    *out++ = DW_LNE_end_sequence;
    return out;
}

/* Writes a function's statements in the unit's terms. */
struct recoder {
    uint8_t *out; /* NULL when only measuring */
    size_t length;
    uintptr_t start;
    const uint32_t *file_ids;
    const struct jsym_unit *unit;
    bool keeps_opening_line;
    uint32_t prologue_end; /* 0: not marked */
    struct jsym_line state;
    bool is_statement;
    uint8_t scratch[MAX_STATEMENT_BYTES];
};

static uint8_t *recoder_place(struct recoder *job)
{
    return job->out ? job->out + job->length : job->scratch;
}

static void recoder_advance(struct recoder *job, const uint8_t *end)
{
    job->length += (size_t)(end - recoder_place(job));
}

static uint8_t *open_sequence(uint8_t *out, struct recoder *job, uint32_t offset)
{
    job->state = (struct jsym_line){.offset = offset, .line = 1, .file = 1};
    job->is_statement = true;
    return put_set_address(out, job->start + offset);
}

static void close_sequence(struct recoder *job, uint32_t end)
{
    recoder_advance(job,
                    complete_end_sequence(jsym_put_line_end(recoder_place(job), &job->state, end)));
}

static uint32_t file_in_unit(const struct recoder *job, uint32_t file)
{
    return jsym_file_number(job->unit, job->file_ids[file]);
}

/* GDB 13 to 18 end a step wherever there is no line, and run out of the function at the next. But
 * they step through a row that is no statement. So they get one of those, in a file whose name says
 * that there is no source. At a function's entry they stop in any case, and get its opening line.
 *
 * GDB ignores the row of line 0 that follows. For LLDB and binutils it replaces the first. */
static uint8_t *put_no_source(uint8_t *out, struct recoder *job, struct jsym_line place)
{
    struct jsym_line for_gdb = {.offset = place.offset, .line = 1, .file = job->unit->no_source};
    struct jsym_line for_others = {.offset = place.offset, .file = place.file};

    out = jsym_put_line(out, &job->state,
                        !place.offset && job->keeps_opening_line ? &place : &for_gdb);
    return jsym_put_line(out, &job->state, &for_others);
}

static void recode_statement(void *context, enum jsym_statement_kind kind, struct jsym_line place)
{
    struct recoder *job = context;
    uint8_t *out = recoder_place(job);

    if (kind == JSYM_CALLING_LINE)
        return;
    if (!job->length)
        out = open_sequence(out, job, 0);
    else if (place.offset == job->prologue_end)
        *out++ = DW_LNS_set_prologue_end;
    if (job->is_statement != (kind == JSYM_STATEMENT))
        *out++ = DW_LNS_negate_stmt;
    job->is_statement = kind == JSYM_STATEMENT;
    place.file = file_in_unit(job, place.file);
    recoder_advance(job, kind == JSYM_NO_SOURCE ? put_no_source(out, job, place)
                                                : jsym_put_line(out, &job->state, &place));
}

/* `break f` should stop where the parameters can be read. A later row than the second might lie
 * past a branch. */
static uint32_t find_prologue_end(const jitsym_function *function, struct jsym_line_reader lines)
{
    if (!jsym_has_scopes(function) || function->flags & JSYM_IS_LATER_PIECE)
        return 0;
    for (int i = 0; i < 2; i++)
        if (!jsym_next_line(&lines) || !lines.row.line)
            return 0;
    uint32_t arrival = jsym_read_scopes(function).parameters_arrive;
    return arrival && arrival <= lines.row.offset ? lines.row.offset : 0;
}

/* Returns the length, and writes only if `out` is given. */
__attribute__((noinline)) static size_t recode(uint8_t *out, const jitsym_function *function,
                                               const struct jsym_unit *unit)
{
    struct jsym_record record = jsym_function_record(function);
    uint32_t file_ids[record.file_count];
    struct recoder job = {.out = out,
                          .start = function->start,
                          .file_ids = file_ids,
                          .unit = unit,
                          .keeps_opening_line =
                              !(function->flags & JSYM_IS_LATER_PIECE && function->has_line_zero),
                          .prologue_end = find_prologue_end(function, jsym_read_lines(&record))};

    jsym_record_file_ids(&record, file_ids);
    jsym_visit_statements(&record, function->size, recode_statement, &job);
    if (job.length)
        close_sequence(&job, function->size);
    return job.length;
}

/* A sequence of one byte, as GDB drops a row that has no code. A row of line 0 hides it from
 * LLDB 14, which slides a breakpoint to the next line in every unit. */
static void put_lone_row(struct recoder *job, uintptr_t address, uint32_t file, uint32_t line,
                         uint32_t column)
{
    struct jsym_line place = {.line = line, .column = column, .file = file_in_unit(job, file)};

    job->start = address;
    uint8_t *out = jsym_put_line(open_sequence(recoder_place(job), job, 0), &job->state, &place);
    place.line = 0;
    recoder_advance(job, jsym_put_line(out, &job->state, &place));
    close_sequence(job, 1);
}

struct extra_rows {
    struct recoder recoder;
    const jitsym_function *function;
    struct jsym_line previous;
};

/* GDB moves a breakpoint on a line with no code to the next line that has some. So exact lines each
 * get a row for the line before, at this address where nothing runs. */
static uint64_t never_run;

static void add_extra_rows(void *context, enum jsym_statement_kind kind, struct jsym_line place)
{
    struct extra_rows *rows = context;

    if (kind == JSYM_CALLING_LINE)
        put_lone_row(&rows->recoder, rows->function->start + place.offset, place.file, place.line,
                     place.column);
    if (!(rows->function->flags & JSYM_HAS_EXACT_LINES) ||
        (kind != JSYM_CALLING_LINE && kind != JSYM_STATEMENT))
        return;
    bool follows_on = place.file == rows->previous.file && place.line - rows->previous.line <= 1;
    if (place.line > 1 && !follows_on)
        put_lone_row(&rows->recoder, (uintptr_t)&never_run, place.file, place.line - 1, 0);
    rows->previous = place;
}

size_t jsym_put_calling_lines(uint8_t *out, const jitsym_function *function,
                              const struct jsym_unit *unit)
{
    struct jsym_cursor inlines = jsym_function_section(function, JSYM_SECTION_INLINES);

    if (!function->file_count ||
        (!jsym_left(&inlines) && !(function->flags & JSYM_HAS_EXACT_LINES)))
        return 0;
    struct jsym_record record = jsym_function_record(function);
    uint32_t file_ids[record.file_count];
    struct extra_rows rows = {.recoder = {.out = out, .file_ids = file_ids, .unit = unit},
                              .function = function};

    jsym_record_file_ids(&record, file_ids);
    jsym_visit_statements(&record, function->size, add_extra_rows, &rows);
    return rows.recoder.length;
}

static size_t program_length(const jitsym_function *function)
{
    return function->record_length - function->lines;
}

static bool has_rows(const jitsym_function *function)
{
    return function->file_count && program_length(function) > 1;
}

static bool starts_without_row(const jitsym_function *function)
{
    struct jsym_line_reader lines = {
        .program = jsym_cursor_over(function->record + function->lines, program_length(function))};

    return jsym_next_line(&lines) && lines.row.offset;
}

static inline bool needs_recoding(const jitsym_function *function)
{
    return function->file_count > 1 || function->has_line_zero || jsym_has_scopes(function) ||
           (!function->declared_line && starts_without_row(function));
}

size_t jsym_sequences_bound(const jitsym_function *function, const struct jsym_unit *unit)
{
    enum { SET_FILE_BYTES = 2, ADVANCE_LINE_BYTES = 1 + JSYM_MAX_LEB };

    if (!has_rows(function))
        return 0;
    if (needs_recoding(function))
        return recode(NULL, function, unit);
    return SET_ADDRESS_BYTES + SET_FILE_BYTES + ADVANCE_LINE_BYTES + program_length(function) +
           END_SEQUENCE_BYTES - 1;
}

uint8_t *jsym_put_sequences(uint8_t *out, const jitsym_function *function,
                            const struct jsym_unit *unit)
{
    if (!has_rows(function))
        return out;
    if (needs_recoding(function))
        return out + recode(out, function, unit);

    uint32_t file = jsym_file_number(unit, function->first_file_id);
    out = put_set_address(out, function->start);
    if (file != 1) { /* and under 128, as only a function of several files overfills a unit */
        *out++ = DW_LNS_set_file;
        *out++ = (uint8_t)file;
    }
    if (function->declared_line) {
        *out++ = DW_LNS_advance_line;
        out = jsym_put_sleb(out, function->declared_line - 1);
    }
    return complete_end_sequence(
        jsym_put_short_bytes(out, function->record + function->lines, program_length(function)));
}

/* Leaves an empty sequence: harmless one-byte opcodes, then the old end. While they are written, a
 * vendor opcode hides them. It cannot stay: libdwarf and binutils reject or limit such opcodes. */
void jsym_erase_sequences(uint8_t *sequences, size_t length)
{
    uint8_t head[sizeof(uint64_t)] = {0};
    size_t body = length - END_SEQUENCE_BYTES;
    size_t skipped = body - 1 - JSYM_MAX_LEB;

    for (unsigned i = 0; i < JSYM_MAX_LEB; i++, skipped >>= 7)
        head[1 + i] = (uint8_t)(i + 1 < JSYM_MAX_LEB ? skipped | 0x80 : skipped);
    head[1 + JSYM_MAX_LEB] = DW_LNE_hi_user;
    jsym_patch_at_once(sequences, head, sizeof head);

    memset(sequences + sizeof head, DW_LNS_set_basic_block, body - sizeof head);
    memset(head, DW_LNS_set_basic_block, sizeof head);
    jsym_patch_at_once(sequences, head, sizeof head);
}
