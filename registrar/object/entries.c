#include "registrar/object/entries.h"

#include "format/mangling.h"
#include "registrar/object/calls.h"
#include "registrar/object/lines.h"
#include "registrar/object/ranges.h"

/* Of entries. An inlined call often brings a block or two. */
enum { DEEPEST_ENTRY = 400 };

struct walk {
    struct jsym_unit unit;
    struct jsym_calls calls;
    bool has_more;
};

/* What an entry lies in. */
struct surroundings {
    unsigned depth;
    size_t call;
    size_t scope; /* as jsym_note_scope gave it */
    struct jsym_position function;
};

struct subprogram {
    struct walk *walk;
    Dwarf_Die die;
    struct jsym_declaration declaration;
    bool has_code;
};

/* The first range has the entry point. Another is a symbol of its own, such as f.cold. */
static void declare_function(void *context, uint64_t start, uint64_t end)
{
    struct subprogram *subprogram = context;
    const struct jsym_unit *unit = &subprogram->walk->unit;
    const struct jsym_declaration *declaration = &subprogram->declaration;

    (void)end;
    if (subprogram->has_code)
        return;
    subprogram->has_code = true;
    subprogram->declaration = jsym_read_declaration(unit, subprogram->die);
    const struct jsym_elf_function *f = jsym_function_from(unit->functions, start);
    if (f == unit->functions->items + unit->functions->count || f->link_address != start)
        return;
    if (declaration->name && !jsym_is_mangled(f->name) && strcmp(declaration->name, f->name) != 0)
        subprogram->walk->has_more = true;
    if (declaration->position.line)
        jitsym_declared_at(f->builder, declaration->position.file, declaration->position.line);
}

/* Returns whether there can be code among the entry's children. */
static bool read_entry(struct walk *walk, Dwarf_Die die, struct surroundings *around)
{
    struct subprogram subprogram = {.walk = walk, .die = die};
    Dwarf_Half tag = 0;

    dw.tag(die, &tag, NULL);
    walk->has_more |= tag != DW_TAG_subprogram || around->depth;
    switch (tag) {
    case DW_TAG_subprogram:
        jsym_entry_ranges(&walk->unit, die, declare_function, &subprogram);
        jsym_note_member(&walk->calls.names, die, around->scope);
        around->scope = around->call = 0;
        around->function = subprogram.declaration.position;
        return true;
    case DW_TAG_inlined_subroutine:
        around->call =
            jsym_note_call(&walk->calls, &walk->unit, die, around->call, around->function);
        return true;
    case DW_TAG_lexical_block:
    case DW_TAG_try_block:
    case DW_TAG_catch_block:
    case DW_TAG_module:
        return true;
    case DW_TAG_namespace:
    case DW_TAG_class_type: /* GCC defines a lambda inside its type, and rustc a method */
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
    case DW_TAG_enumeration_type:
        around->scope = jsym_note_scope(&walk->calls.names, die, tag, around->scope);
        return true;
    default:
        return false;
    }
}

static void read_children(struct walk *walk, Dwarf_Die parent, struct surroundings around)
{
    Dwarf_Die die;
    Dwarf_Die next = NULL;

    for (int result = dw.child(parent, &die, NULL); result == DW_DLV_OK; die = next) {
        struct surroundings inside = around;
        if (read_entry(walk, die, &inside) && ++inside.depth < DEEPEST_ENTRY)
            read_children(walk, die, inside);
        result = dw.siblingof_b(walk->unit.dwarf->debug, die, true, &next, NULL);
        dw.dealloc_die(die);
    }
}

static jitsym_status read_unit(struct walk *walk)
{
    struct jsym_unit *unit = &walk->unit;
    Dwarf_Attribute split;
    Dwarf_Half tag = 0;

    dw.tag(unit->root, &tag, NULL);
    walk->has_more = tag != DW_TAG_compile_unit;
    if (tag == DW_TAG_type_unit) /* it has no code, but names another unit's line table */
        return JITSYM_OK;
    if (!dw.attr(unit->root, DW_AT_GNU_dwo_name, &split, NULL)) {
        walk->has_more = true;
        dw.dealloc_attribute(split);
    }
    jsym_read_unit_lines(unit);
    if (!unit->dwarf->failed)
        read_children(walk, unit->root, (struct surroundings){0});
    jitsym_status status = jsym_finish_calls(&walk->calls, unit);
    jsym_free_unit_files(unit);
    return status;
}

jitsym_status jsym_read_units(struct jsym_dwarf *dwarf, const struct jsym_elf_functions *functions,
                              bool is_lines_only, bool *has_more)
{
    jitsym_status status = JITSYM_OK;

    while (dwarf->has_units && !dwarf->failed && !status) {
        struct walk walk = {.unit = {.dwarf = dwarf, .functions = functions},
                            .calls.names.may_change = is_lines_only};
        struct jsym_unit *unit = &walk.unit;
        if (dw.next_cu_header_d(dwarf->debug, true, NULL, &unit->version, NULL, NULL,
                                &unit->offset_size, NULL, NULL, NULL, NULL, NULL, NULL))
            break;
        if (dw.siblingof_b(dwarf->debug, NULL, true, &unit->root, NULL))
            continue;
        status = read_unit(&walk);
        *has_more |= walk.has_more;
        dw.dealloc_die(unit->root);
    }
    return status;
}
