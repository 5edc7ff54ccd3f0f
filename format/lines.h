/* A record's line program: a subset of DWARF's, so that most are copied into a symfile unchanged.
 */
#ifndef JSYM_LINES_H
#define JSYM_LINES_H

#include "format/bytes.h"
#include "format/dwarf.h"

enum {
    JSYM_LINE_BASE = -1,
    JSYM_LINE_RANGE = 6,
    JSYM_LINE_OPCODE_BASE = 13,
    JSYM_MAX_LINE_ROW_BYTES = 4 * (1 + JSYM_MAX_LEB) + 1,
    JSYM_MAX_LINE_END_BYTES = 1 + JSYM_MAX_LEB + 1
};

struct jsym_line {
    uint32_t offset;
    uint32_t line; /* 0: no source */
    uint32_t column;
    uint32_t file;
};

/* Encodes the step from `state` to `row`, which becomes the state. */
static inline uint8_t *jsym_put_line(uint8_t *out, struct jsym_line *state,
                                     const struct jsym_line *row)
{
    enum { MAX_SPECIAL_ADVANCE = (256 - JSYM_LINE_OPCODE_BASE) / JSYM_LINE_RANGE - 1 };
    int64_t lines = (int64_t)row->line - state->line;
    uint32_t advance = row->offset - state->offset;

    if (row->file != state->file) {
        *out++ = DW_LNS_set_file;
        out = jsym_put_uleb(out, row->file);
    }
    if (row->column != state->column) {
        *out++ = DW_LNS_set_column;
        out = jsym_put_uleb(out, row->column);
    }
    if (lines < JSYM_LINE_BASE || lines >= JSYM_LINE_BASE + JSYM_LINE_RANGE) {
        *out++ = DW_LNS_advance_line;
        out = jsym_put_sleb(out, lines);
        lines = 0;
    }
    if (advance > MAX_SPECIAL_ADVANCE) {
        *out++ = DW_LNS_advance_pc;
        out = jsym_put_uleb(out, advance);
        advance = 0;
    }
    *out++ = (uint8_t)(JSYM_LINE_OPCODE_BASE + advance * JSYM_LINE_RANGE + lines - JSYM_LINE_BASE);
    *state = *row;
    return out;
}

/* Advances to the offset `end` and writes the zero that ends a program. In DWARF, that zero is the
 * first byte of DW_LNE_end_sequence. */
static inline uint8_t *jsym_put_line_end(uint8_t *out, const struct jsym_line *state, uint32_t end)
{
    *out++ = DW_LNS_advance_pc;
    out = jsym_put_uleb(out, end - state->offset);
    *out++ = 0;
    return out;
}

struct jsym_line_reader {
    struct jsym_cursor program; /* `failed` tells damage from the end */
    struct jsym_line row;
};

/* Moves `row` on. Returns false at the end; do not call it again after that. */
bool jsym_next_line(struct jsym_line_reader *reader);

#endif
