#include "format/lines.h"

bool jsym_next_line(struct jsym_line_reader *reader)
{
    struct jsym_cursor *program = &reader->program;
    struct jsym_line *row = &reader->row;

    for (;;) {
        unsigned opcode = jsym_get_u8(program);
        if (opcode >= JSYM_LINE_OPCODE_BASE) {
            opcode -= JSYM_LINE_OPCODE_BASE;
            row->offset += opcode / JSYM_LINE_RANGE;
            row->line += opcode % JSYM_LINE_RANGE + (uint32_t)JSYM_LINE_BASE;
            return true;
        }
        switch (opcode) {
        case 0:
            return false;
        case DW_LNS_advance_pc:
            row->offset += jsym_get_uleb(program);
            break;
        case DW_LNS_advance_line:
            row->line += (uint32_t)jsym_get_sleb(program);
            break;
        case DW_LNS_set_file:
            row->file = jsym_get_uleb(program);
            break;
        case DW_LNS_set_column:
            row->column = jsym_get_uleb(program);
            break;
        default:
            jsym_fail(program);
        }
    }
}
