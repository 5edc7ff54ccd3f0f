#include "registrar/symfile/dwarf_line.h"

#include "registrar/core/scopes.h"
#include "registrar/core/shared.h"
#include "registrar/symfile/image.h"

enum {
    HEADER_LENGTH_FIELD = 6,
    HEADER_FIELDS = 10,
    SET_ADDRESS_BYTES = 11,
    END_SEQUENCE_BYTES = 3,
    MAX_ROW_BYTES =
        SET_ADDRESS_BYTES + JSYM_MAX_LINE_ROW_BYTES + JSYM_MAX_LINE_END_BYTES + END_SEQUENCE_BYTES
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

/* Encodes one row in the unit's terms. GDB ignores a row of line 0 and lets the line before it run
 * on, so such a row ends the sequence instead. A state of line 0 means that none is open. */
static uint8_t *put_row(uint8_t *out, uintptr_t start, struct jsym_line *state,
                        const struct jsym_line *row)
{
    if (!row->line) {
        if (state->line)
            out = complete_end_sequence(jsym_put_line_end(out, state, row->offset));
        state->line = 0;
        return out;
    }
    if (!state->line) {
        out = put_set_address(out, start + row->offset);
        *state = (struct jsym_line){.offset = row->offset, .line = 1, .file = 1};
    }
    return jsym_put_line(out, state, row);
}

/* Returns the length, and writes only if `out` is given. */
__attribute__((noinline)) static size_t recode(uint8_t *out, const jitsym_function *function)
{
    struct jsym_record record = jsym_function_record(function);
    uint32_t file_ids[record.file_count];
    struct jsym_line_reader lines = jsym_read_lines(&record);
    struct jsym_line state = {0};
    size_t length = 0;
    uint32_t parameters_arrive =
        jsym_has_scopes(function) && !(function->flags & JSYM_IS_LATER_PIECE)
            ? jsym_read_scopes(function).parameters_arrive
            : 0;

    jsym_record_file_ids(&record, file_ids);
    for (uint32_t number = 1, more = true; more; number++) {
        uint8_t scratch[MAX_ROW_BYTES];
        uint8_t *at = out ? out + length : scratch;
        struct jsym_line row = {.offset = function->size};
        more = jsym_next_line(&lines);
        if (more && lines.row.file < record.file_count) {
            row = lines.row;
            row.file = jsym_shared_item(file_ids[row.file])->visit_number;
        }
        /* `break f` should stop where the parameters can be read. A later row than the second
         * might lie past a branch. */
        size_t marker = number == 2 && state.line && row.line && parameters_arrive - 1 < row.offset;
        if (marker)
            *at = DW_LNS_set_prologue_end;
        length += (size_t)(put_row(at + marker, function->start, &state, &row) - at);
    }
    return length;
}

static size_t program_length(const jitsym_function *function)
{
    return function->record_length - function->lines;
}

static bool has_rows(const jitsym_function *function)
{
    return function->file_count && program_length(function) > 1;
}

static bool needs_recoding(const jitsym_function *function)
{
    return function->file_count > 1 || function->has_line_zero || jsym_has_scopes(function);
}

size_t jsym_sequences_bound(const jitsym_function *function)
{
    enum { SET_FILE_BYTES = 2, ADVANCE_LINE_BYTES = 1 + JSYM_MAX_LEB };

    if (!has_rows(function))
        return 0;
    if (needs_recoding(function))
        return recode(NULL, function);
    return SET_ADDRESS_BYTES + SET_FILE_BYTES + ADVANCE_LINE_BYTES + program_length(function) +
           END_SEQUENCE_BYTES - 1;
}

uint8_t *jsym_put_sequences(uint8_t *out, const jitsym_function *function)
{
    if (!has_rows(function))
        return out;
    if (needs_recoding(function))
        return out + recode(out, function);

    uint32_t file = jsym_shared_item(function->first_file_id)->visit_number;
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
