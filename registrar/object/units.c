#include "registrar/object/units.h"

enum { DEEPEST_NAMESPACE = 64 };

struct unit {
    struct jsym_dwarf *dwarf;
    const struct jsym_elf_functions *functions;
    bool has_more;
    char **files;
    Dwarf_Signed file_count;
    unsigned first_file; /* the number of files[0] */
};

struct row {
    Dwarf_Addr address;
    Dwarf_Unsigned line, column, file;
    Dwarf_Bool is_end;
};

static const char *file_numbered(const struct unit *unit, Dwarf_Unsigned number)
{
    number -= unit->first_file;
    return number < (Dwarf_Unsigned)unit->file_count && *unit->files[number] ? unit->files[number]
                                                                             : NULL;
}

/* Lines ---------------------------------------------------------------------------------------- */

static bool read_row(Dwarf_Line line, struct row *row)
{
    return !dw.lineaddr(line, &row->address, NULL) && !dw.lineno(line, &row->line, NULL) &&
           !dw.lineoff_b(line, &row->column, NULL) && !dw.line_srcfileno(line, &row->file, NULL) &&
           !dw.lineendsequence(line, &row->is_end, NULL);
}

/* Gives a row to each function that has code between it and the next. Only sequences that overlap
 * can run into a function twice, and to follow them all would be quadratic. */
static void add_row(struct unit *unit, const struct row *row, const struct row *next)
{
    const struct jsym_elf_function *end = unit->functions->items + unit->functions->count;
    const char *file = file_numbered(unit, row->file);
    uint32_t line = file && row->line <= JITSYM_MAX_LINE ? (uint32_t)row->line : 0;

    for (struct jsym_elf_function *f = jsym_function_from(unit->functions, row->address);
         f < end && f->link_address < next->address; f++) {
        if (row->address < f->link_address && f->has_earlier_row)
            return;
        f->has_earlier_row |= row->address < f->link_address;
        uint64_t offset = row->address > f->link_address ? row->address - f->link_address : 0;
        jitsym_line(f->builder, (uint32_t)offset, file, line, (uint32_t)row->column);
        if (next->is_end && next->address - f->link_address < f->size)
            jitsym_line(f->builder, (uint32_t)(next->address - f->link_address), NULL, 0, 0);
    }
}

static void read_lines(struct unit *unit, Dwarf_Line_Context table)
{
    struct row row = {.is_end = true};
    struct row next;
    Dwarf_Line *lines;
    Dwarf_Signed count;

    if (dw.srclines_from_linecontext(table, &lines, &count, NULL))
        return;
    for (Dwarf_Signed i = 0; i < count; i++, row = next) {
        if (!read_row(lines[i], &next)) {
            unit->dwarf->failed = true;
            return;
        }
        if (!row.is_end && row.address < next.address)
            add_row(unit, &row, &next);
    }
}

/* Entries -------------------------------------------------------------------------------------- */

/* GCC's DWARF 5 has implicit constants, which libdwarf 20210528 gives only as signed numbers. */
static bool get_number(Dwarf_Die die, Dwarf_Half name, Dwarf_Unsigned *value)
{
    Dwarf_Attribute attribute;
    Dwarf_Half form = 0;

    if (dw.attr(die, name, &attribute, NULL))
        return false;
    dw.whatform(attribute, &form, NULL);
    bool found = form == DW_FORM_implicit_const
                     ? !dw.formsdata(attribute, (Dwarf_Signed *)value, NULL)
                     : !dw.formudata(attribute, value, NULL);
    dw.dealloc_attribute(attribute);
    return found;
}

static bool is_mangled(const char *name)
{
    return name[0] == '_' && (name[1] == 'Z' || name[1] == 'R');
}

static void read_subprogram(struct unit *unit, Dwarf_Die die)
{
    Dwarf_Unsigned file, line;
    Dwarf_Addr start;
    Dwarf_Die child;
    char *name;

    if (!dw.child(die, &child, NULL)) {
        unit->has_more = true;
        dw.dealloc_die(child);
    }
    if (dw.lowpc(die, &start, NULL))
        return;
    const struct jsym_elf_function *f = jsym_function_from(unit->functions, start);
    if (f == unit->functions->items + unit->functions->count || f->link_address != start)
        return;
    if (!dw.diename(die, &name, NULL) && !is_mangled(f->name) && strcmp(name, f->name) != 0)
        unit->has_more = true;
    if (get_number(die, DW_AT_decl_file, &file) && get_number(die, DW_AT_decl_line, &line) &&
        file_numbered(unit, file) && line <= JITSYM_MAX_LINE)
        jitsym_declared_at(f->builder, file_numbered(unit, file), (uint32_t)line);
}

static void read_children(struct unit *unit, Dwarf_Die parent, unsigned depth)
{
    Dwarf_Die die;
    Dwarf_Die next = NULL;

    for (int result = dw.child(parent, &die, NULL); result == DW_DLV_OK; die = next) {
        Dwarf_Half tag = 0;
        dw.tag(die, &tag, NULL);
        if (tag == DW_TAG_subprogram)
            read_subprogram(unit, die);
        else
            unit->has_more = true;
        if ((tag == DW_TAG_namespace || tag == DW_TAG_module) && depth < DEEPEST_NAMESPACE)
            read_children(unit, die, depth + 1);
        result = dw.siblingof_b(unit->dwarf->debug, die, true, &next, NULL);
        dw.dealloc_die(die);
    }
}

static void read_unit(struct unit *unit, Dwarf_Die root)
{
    Dwarf_Line_Context table;
    Dwarf_Unsigned version;
    Dwarf_Small table_count;
    Dwarf_Attribute split;
    Dwarf_Half tag = 0;

    dw.tag(root, &tag, NULL);
    unit->has_more |= tag != DW_TAG_compile_unit;
    if (tag == DW_TAG_type_unit) /* it has no code, but names another unit's line table */
        return;
    if (!dw.attr(root, DW_AT_GNU_dwo_name, &split, NULL)) {
        unit->has_more = true;
        dw.dealloc_attribute(split);
    }
    unit->files = NULL;
    unit->file_count = 0;
    if (!dw.srclines_b(root, &version, &table_count, &table, NULL)) {
        unit->first_file = version < 5;
        if (!dw.srcfiles(root, &unit->files, &unit->file_count, NULL))
            read_lines(unit, table);
        dw.srclines_dealloc_b(table);
    }
    if (!unit->dwarf->failed)
        read_children(unit, root, 0);

    for (Dwarf_Signed i = 0; i < unit->file_count; i++)
        dw.dealloc(unit->dwarf->debug, unit->files[i], DW_DLA_STRING);
    if (unit->files)
        dw.dealloc(unit->dwarf->debug, unit->files, DW_DLA_LIST);
}

bool jsym_read_units(struct jsym_dwarf *dwarf, const struct jsym_elf_functions *functions)
{
    struct unit unit = {.dwarf = dwarf, .functions = functions};
    Dwarf_Die root;

    while (dwarf->has_units && !dwarf->failed &&
           !dw.next_cu_header_d(dwarf->debug, true, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL,
                                NULL, NULL, NULL)) {
        if (dw.siblingof_b(dwarf->debug, NULL, true, &root, NULL))
            continue;
        read_unit(&unit, root);
        dw.dealloc_die(root);
    }
    return unit.has_more;
}
