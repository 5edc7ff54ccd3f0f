/* Reads an ELF + DWARF symfile back with libdwarf. Every range, line sequence and FDE has to belong
 * to a function, so anything that an erased one leaves behind is caught. */
#include "testsuite/unit/support/decoded.h"
#include "testsuite/unit/support/dwarf_object.h"
#include "testsuite/unit/support/require.h"

#include <string.h>

#define MUST(call) REQUIRE((call) == DW_DLV_OK, "libdwarf found nothing")

struct reading {
    Dwarf_Debug dwarf;
    struct decoded *functions;
    size_t count;
    /* Of the current unit. */
    size_t first;
    char **files;
    Dwarf_Signed file_count;
};

static int compare_starts(const void *a, const void *b)
{
    const struct decoded *x = a;
    const struct decoded *y = b;
    return (x->start > y->start) - (x->start < y->start);
}

static int compare_with_range(const void *key, const void *item)
{
    Dwarf_Addr address = *(const Dwarf_Addr *)key;
    const struct decoded *function = item;
    return address < function->start ? -1 : address - function->start >= function->size;
}

static void sort_from_first(struct reading *r)
{
    if (r->count > r->first)
        qsort(r->functions + r->first, r->count - r->first, sizeof *r->functions, compare_starts);
}

static struct decoded *owner_of(const struct reading *r, Dwarf_Addr address, const char *what)
{
    struct decoded *function = NULL;

    if (r->count > r->first)
        function = bsearch(&address, r->functions + r->first, r->count - r->first,
                           sizeof *r->functions, compare_with_range);
    REQUIRE(function, "the %s at %#llx belongs to no function", what, address);
    return function;
}

static const char *file_numbered(const struct reading *r, Dwarf_Unsigned number)
{
    REQUIRE(number && number <= (Dwarf_Unsigned)r->file_count, "no file %llu", number);
    return r->files[number - 1];
}

static Dwarf_Unsigned number_or_zero(Dwarf_Die die, Dwarf_Half name)
{
    Dwarf_Attribute attribute;
    Dwarf_Unsigned value = 0;

    if (dwarf_attr(die, name, &attribute, NULL) == DW_DLV_OK) {
        MUST(name == DW_AT_ranges ? dwarf_global_formref(attribute, &value, NULL)
                                  : dwarf_formudata(attribute, &value, NULL));
        dwarf_dealloc_attribute(attribute);
    }
    return value;
}

static void read_entry(struct reading *r, Dwarf_Die die)
{
    Dwarf_Half tag;
    Dwarf_Addr start;
    char *name = NULL;

    MUST(dwarf_tag(die, &tag, NULL));
    if (tag == DW_TAG_base_type)
        return;
    REQUIRE((dwarf_diename(die, &name, NULL) == DW_DLV_OK) == (tag == DW_TAG_subprogram),
            "functions, and only they, have names");
    if (tag != DW_TAG_subprogram)
        return;
    MUST(dwarf_lowpc(die, &start, NULL));
    struct decoded function = {.start = start,
                               .size = number_or_zero(die, DW_AT_high_pc),
                               .name = name,
                               .declared.line = number_or_zero(die, DW_AT_decl_line)};
    if (function.declared.line)
        function.declared.file = file_numbered(r, number_or_zero(die, DW_AT_decl_file));
    r->functions = with_room(r->functions, r->count, sizeof function);
    r->functions[r->count++] = function;
}

static void read_ranges(const struct reading *r, Dwarf_Die unit)
{
    Dwarf_Ranges *ranges;
    Dwarf_Signed count;
    size_t matched = 0;

    MUST(dwarf_get_ranges_b(r->dwarf, number_or_zero(unit, DW_AT_ranges), unit, NULL, &ranges,
                            &count, NULL, NULL));
    for (const Dwarf_Ranges *range = ranges; range < ranges + count; range++) {
        if (range->dwr_addr1 == range->dwr_addr2)
            continue;
        const struct decoded *function = owner_of(r, range->dwr_addr1, "range");
        REQUIRE(range->dwr_addr1 == function->start &&
                    range->dwr_addr2 == function->start + function->size,
                "the unit has the wrong range for %.20s", function->name);
        matched++;
    }
    REQUIRE(matched == r->count - r->first, "the unit lacks a function's range");
    dwarf_dealloc_ranges(r->dwarf, ranges, count);
}

/* Takes and returns the function whose sequence is open, if any. */
static struct decoded *read_row(const struct reading *r, Dwarf_Line row, struct decoded *open)
{
    Dwarf_Addr address;
    Dwarf_Bool is_end, is_statement;
    Dwarf_Unsigned line, column, file;

    MUST(dwarf_lineaddr(row, &address, NULL));
    MUST(dwarf_lineendsequence(row, &is_end, NULL));
    if (is_end && !open)
        return NULL;
    struct decoded *function = open ? open : owner_of(r, address, "line sequence");
    uint64_t offset = address - function->start;
    REQUIRE(offset < function->size + (is_end != 0), "a sequence runs out of %.20s",
            function->name);
    if (is_end) {
        if (offset < function->size)
            add_place(function, (struct place){.offset = offset}, "");
        return NULL;
    }
    MUST(dwarf_lineno(row, &line, NULL));
    MUST(dwarf_lineoff_b(row, &column, NULL));
    MUST(dwarf_line_srcfileno(row, &file, NULL));
    MUST(dwarf_linebeginstatement(row, &is_statement, NULL));
    if (!line) {
        /* GDB ignores it, and keeps the row that it replaces for other readers. */
        struct place *for_gdb = open ? &function->places[function->place_count - 1] : NULL;
        REQUIRE(for_gdb && for_gdb->offset == offset && !is_statement &&
                    (!offset || strstr(for_gdb->file, "<no source>")),
                "%.20s leaves GDB with a wrong line where there is no source", function->name);
        free((void *)for_gdb->file);
        function->place_count--;
    }
    add_place(function, (struct place){offset, line, column, file_numbered(r, file)}, "");
    return function;
}

static void read_lines(const struct reading *r, Dwarf_Die unit)
{
    Dwarf_Unsigned version;
    Dwarf_Small table_count;
    Dwarf_Line_Context table;
    Dwarf_Line *rows;
    Dwarf_Signed count;
    struct decoded *open = NULL;

    MUST(dwarf_srclines_b(unit, &version, &table_count, &table, NULL));
    MUST(dwarf_srclines_from_linecontext(table, &rows, &count, NULL));
    for (Dwarf_Signed i = 0; i < count; i++)
        open = read_row(r, rows[i], open);
    REQUIRE(!open, "a line sequence has no end");
    dwarf_srclines_dealloc_b(table);
}

static void read_unit(struct reading *r)
{
    Dwarf_Die unit, die, next = NULL;

    MUST(dwarf_siblingof_b(r->dwarf, NULL, true, &unit, NULL));
    r->first = r->count;
    if (dwarf_srcfiles(unit, &r->files, &r->file_count, NULL) != DW_DLV_OK)
        r->file_count = 0;
    for (int found = dwarf_child(unit, &die, NULL); found == DW_DLV_OK; die = next) {
        read_entry(r, die);
        found = dwarf_siblingof_b(r->dwarf, die, true, &next, NULL);
        dwarf_dealloc_die(die);
    }
    sort_from_first(r);
    read_ranges(r, unit);
    read_lines(r, unit);
}

/* CFA - 8, as the library spells it for LLDB. */
static bool is_return_slot_expression(unsigned reg, const Dwarf_Regtable_Entry3 *rule)
{
    static const uint8_t expression[] = {DW_OP_lit8, DW_OP_minus};

    return reg == JITSYM_X86_64_RETURN_ADDRESS && rule->dw_value_type == DW_EXPR_EXPRESSION &&
           RULE_BLOCK(rule).bl_len == sizeof expression &&
           memcmp(RULE_BLOCK(rule).bl_data, expression, sizeof expression) == 0;
}

static struct frame evaluate(const struct decoded *function, uint32_t offset, uint32_t *since)
{
    Dwarf_Regtable_Entry3 rules[REGISTER_COUNT];
    Dwarf_Regtable3 table = {.rt3_reg_table_size = REGISTER_COUNT, .rt3_rules = rules};
    Dwarf_Addr row;

    MUST(dwarf_get_fde_info_for_all_regs3(function->rules, function->start + offset, &table, &row,
                                          NULL));
    *since = (uint32_t)(row - function->start);
    struct frame frame = {.cfa_reg = table.rt3_cfa_rule.dw_regnum,
                          .cfa_distance = RULE_OFFSET(&table.rt3_cfa_rule)};
    for (unsigned reg = 0; reg < REGISTER_COUNT; reg++) {
        if (is_return_slot_expression(reg, &rules[reg])) {
            frame.saved[reg] = true;
            frame.from_cfa[reg] = -8;
            continue;
        }
        frame.saved[reg] = rules[reg].dw_regnum == DW_FRAME_CFA_COL3;
        frame.from_cfa[reg] = RULE_OFFSET(&rules[reg]);
        REQUIRE(rules[reg].dw_value_type == DW_EXPR_OFFSET &&
                    (frame.saved[reg] || rules[reg].dw_regnum == DW_FRAME_SAME_VAL),
                "r%u has a rule of an unexpected kind", reg);
    }
    return frame;
}

static void read_fde(const struct reading *r, Dwarf_Fde fde)
{
    Dwarf_Addr start;
    Dwarf_Unsigned size;

    MUST(dwarf_get_fde_range(fde, &start, &size, NULL, NULL, NULL, NULL, NULL, NULL));
    if (!start && !size)
        return;
    struct decoded *function = owner_of(r, start, "FDE");
    REQUIRE(start == function->start && size == function->size && !function->rules,
            "%.20s has a wrong or a second FDE", function->name);
    function->rules = fde;
    function->frame_at = evaluate;
}

void decode_with_libdwarf(const uint8_t *symfile, decoded_visitor *visit, void *context)
{
    struct reading r = {.dwarf = open_dwarf(symfile)};
    Dwarf_Unsigned next_unit;
    Dwarf_Cie *cies;
    Dwarf_Fde *fdes;
    Dwarf_Signed cie_count, fde_count = 0;

    dwarf_set_frame_rule_table_size(r.dwarf, REGISTER_COUNT + 1);
    dwarf_set_frame_cfa_value(r.dwarf, DW_FRAME_CFA_COL3);
    while (dwarf_next_cu_header_d(r.dwarf, true, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL,
                                  &next_unit, NULL, NULL) == DW_DLV_OK)
        read_unit(&r);
    r.first = 0;
    sort_from_first(&r);
    int found = dwarf_get_fde_list(r.dwarf, &cies, &cie_count, &fdes, &fde_count, NULL);
    for (Dwarf_Signed i = 0; found == DW_DLV_OK && i < fde_count; i++)
        read_fde(&r, fdes[i]);

    for (size_t i = 0; i < r.count; i++) {
        visit(context, &r.functions[i]);
        free_places(&r.functions[i]);
    }
    if (found == DW_DLV_OK)
        dwarf_dealloc_fde_cie_list(r.dwarf, cies, cie_count, fdes, fde_count);
    free(r.functions);
    close_dwarf(r.dwarf);
}
