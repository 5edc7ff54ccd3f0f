/* libdwarf 20210528 starts a DWARF 5 sequence in file 0, where the standard says 1, and its rows do
 * not tell that from a real 0. So libdwarf gives the files, and the program is run here. */
#include "registrar/object/lines.h"

#include "registrar/object/numbers.h"

#include <jitsym/variables.h>

struct header {
    unsigned version;
    unsigned instruction_size;
    bool default_is_statement;
    int line_base;
    unsigned line_range, opcode_base;
    struct jsym_cursor operand_counts; /* of the standard opcodes */
    struct jsym_cursor program;
};

struct row {
    uint64_t address, file;
    uint32_t line, column;
    bool is_statement, is_end;
};

typedef void row_visitor(const struct jsym_unit *unit, const struct row *row,
                         const struct row *next);

static bool read_header(struct jsym_cursor at, struct header *header)
{
    uint64_t length = jsym_get_fixed(&at, 4);
    size_t offset_size = length == UINT32_MAX ? 8 : 4;

    header->program = jsym_get_span(&at, offset_size == 8 ? jsym_get_fixed(&at, 8) : length);
    header->version = (unsigned)jsym_get_fixed(&header->program, 2);
    if (header->version >= 5)
        jsym_get_span(&header->program, 2); /* the sizes of an address and of a segment selector */
    at = jsym_get_span(&header->program, jsym_get_fixed(&header->program, offset_size));
    header->instruction_size = jsym_get_u8(&at);
    if (header->version >= 4)
        jsym_get_u8(&at); /* the operations in an instruction, which only VLIW machines have */
    header->default_is_statement = jsym_get_u8(&at);
    header->line_base = (int)(jsym_get_u8(&at) ^ 0x80) - 0x80;
    header->line_range = jsym_get_u8(&at);
    header->opcode_base = jsym_get_u8(&at);
    header->operand_counts = jsym_get_span(&at, header->opcode_base - 1);
    return !at.failed && header->line_range;
}

static bool run_extended_opcode(struct jsym_cursor *program, struct row *row)
{
    struct jsym_cursor operation = jsym_get_span(program, jsym_get_uleb64(program));
    unsigned opcode = jsym_get_u8(&operation);

    if (opcode == DW_LNE_set_address && jsym_left(&operation) <= sizeof row->address)
        row->address = jsym_get_fixed(&operation, jsym_left(&operation));
    return row->is_end = opcode == DW_LNE_end_sequence;
}

/* Returns whether the opcode makes a row. */
static bool run_opcode(const struct header *header, struct jsym_cursor *program, struct row *row)
{
    unsigned opcode = jsym_get_u8(program);
    uint64_t step = header->instruction_size;

    if (opcode >= header->opcode_base) {
        opcode -= header->opcode_base;
        row->address += step * (opcode / header->line_range);
        row->line += (uint32_t)header->line_base + opcode % header->line_range;
        return true;
    }
    switch (opcode) {
    case 0:
        return run_extended_opcode(program, row);
    case DW_LNS_copy:
        return true;
    case DW_LNS_advance_pc:
        row->address += step * jsym_get_uleb64(program);
        break;
    case DW_LNS_const_add_pc:
        row->address += step * ((UINT8_MAX - header->opcode_base) / header->line_range);
        break;
    case DW_LNS_fixed_advance_pc:
        row->address += jsym_get_fixed(program, 2);
        break;
    case DW_LNS_advance_line:
        row->line += (uint32_t)jsym_get_sleb64(program);
        break;
    case DW_LNS_set_file:
        row->file = jsym_get_uleb64(program);
        break;
    case DW_LNS_set_column:
        row->column = (uint32_t)jsym_get_uleb64(program);
        break;
    case DW_LNS_negate_stmt:
        row->is_statement = !row->is_statement;
        break;
    default:
        for (unsigned count = header->operand_counts.at[opcode - 1]; count; count--)
            jsym_get_uleb64(program);
    }
    return false;
}

/* Gives a row to each function that has code between it and the next. Only sequences that overlap
 * can run into a function twice, and to follow them all would be quadratic. */
static void add_row(const struct jsym_unit *unit, const struct row *row, const struct row *next)
{
    const struct jsym_elf_function *end = unit->functions->items + unit->functions->count;
    struct jsym_position place = jsym_unit_position(unit, row->file, row->line);

    for (struct jsym_elf_function *f = jsym_function_from(unit->functions, row->address);
         f < end && f->link_address < next->address; f++) {
        if (row->address < f->link_address && f->has_earlier_row)
            return;
        f->has_earlier_row |= row->address < f->link_address;
        uint64_t offset = row->address > f->link_address ? row->address - f->link_address : 0;
        jitsym_line(f->builder, (uint32_t)offset, place.file, place.line, row->column);
        if (next->is_end && next->address - f->link_address < f->size)
            jitsym_line(f->builder, (uint32_t)(next->address - f->link_address), NULL, 0, 0);
    }
}

/* NULL if the row lies in none, as one at a sequence's end does. */
static struct jsym_elf_function *function_of(const struct jsym_unit *unit, const struct row *row,
                                             const struct row *next)
{
    struct jsym_elf_function *f = jsym_function_from(unit->functions, row->address);
    bool is_found =
        f < unit->functions->items + unit->functions->count && f->link_address <= row->address;

    return is_found && (!next->is_end || row->address < next->address) ? f : NULL;
}

/* A function does without statements if each of its rows is one, and has code. */
static void take_row(const struct jsym_unit *unit, const struct row *row, const struct row *next)
{
    bool has_code = row->address < next->address;
    struct jsym_elf_function *f =
        row->is_statement && has_code ? NULL : function_of(unit, row, next);

    if (f)
        f->needs_statements = true;
    if (has_code)
        add_row(unit, row, next);
}

static void take_statement(const struct jsym_unit *unit, const struct row *row,
                           const struct row *next)
{
    const struct jsym_elf_function *f = row->is_statement ? function_of(unit, row, next) : NULL;

    if (!f || !f->needs_statements)
        return;
    struct jsym_position place = jsym_unit_position(unit, row->file, row->line);
    if (place.line)
        jitsym_statement(f->builder, (uint32_t)(row->address - f->link_address), place.file,
                         place.line, row->column);
}

static bool run_program(const struct jsym_unit *unit, const struct header *header,
                        row_visitor *visit)
{
    struct row first_row = {.file = 1, .line = 1, .is_statement = header->default_is_statement};
    struct jsym_cursor program = header->program;
    struct row row = {.is_end = true};
    struct row next = first_row;

    while (jsym_left(&program)) {
        if (!run_opcode(header, &program, &next))
            continue;
        if (!row.is_end)
            visit(unit, &row, &next);
        row = next;
        if (row.is_end)
            next = first_row;
    }
    return !program.failed;
}

void jsym_read_unit_lines(struct jsym_unit *unit)
{
    struct jsym_dwarf *dwarf = unit->dwarf;
    struct header header;
    Dwarf_Unsigned offset;

    if (!jsym_left(&dwarf->lines) ||
        !jsym_get_attribute(unit->root, DW_AT_stmt_list, &offset, NULL))
        return;
    if (!read_header(jsym_cursor_from(dwarf->lines, offset), &header)) {
        dwarf->failed = true;
        return;
    }
    unit->first_file = header.version < 5;
    if (jsym_dwarf_files(unit->root, &unit->files, &unit->file_count))
        dwarf->failed |=
            !run_program(unit, &header, take_row) || !run_program(unit, &header, take_statement);
}

void jsym_free_unit_files(struct jsym_unit *unit)
{
    for (Dwarf_Signed i = 0; i < unit->file_count; i++)
        dw.dealloc(unit->dwarf->debug, unit->files[i], DW_DLA_STRING);
    if (unit->files)
        dw.dealloc(unit->dwarf->debug, unit->files, DW_DLA_LIST);
}
