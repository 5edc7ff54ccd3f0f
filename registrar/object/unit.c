#include "registrar/object/unit.h"

/* A concrete entry refers to an abstract one, and that to a declaration. Damage could loop. */
enum { LONGEST_CHAIN = 8 };

struct jsym_position jsym_unit_position(const struct jsym_unit *unit, uint64_t file, uint64_t line)
{
    file -= unit->first_file;
    if (file >= (uint64_t)unit->file_count || !*unit->files[file] || line > JITSYM_MAX_LINE)
        return (struct jsym_position){0};
    return (struct jsym_position){unit->files[file], (uint32_t)line};
}

static Dwarf_Attribute find_attribute(Dwarf_Die die, Dwarf_Half name, Dwarf_Half *form)
{
    Dwarf_Attribute attribute;

    *form = 0;
    if (dw.attr(die, name, &attribute, NULL))
        return NULL;
    dw.whatform(attribute, form, NULL);
    return attribute;
}

bool jsym_get_attribute(Dwarf_Die die, Dwarf_Half name, Dwarf_Unsigned *value, Dwarf_Half *form)
{
    Dwarf_Half unwanted;
    bool found;

    form = form ? form : &unwanted;
    Dwarf_Attribute attribute = find_attribute(die, name, form);
    if (!attribute)
        return false;
    if (*form == DW_FORM_sec_offset)
        found = !dw.global_formref(attribute, value, NULL);
    else if (*form == DW_FORM_implicit_const) /* libdwarf 20210528 gives it only as signed */
        found = !dw.formsdata(attribute, (Dwarf_Signed *)value, NULL);
    else
        found = !dw.formudata(attribute, value, NULL);
    dw.dealloc_attribute(attribute);
    return found;
}

/* These forms point into another file, or to a type unit. */
static bool is_elsewhere(Dwarf_Half form)
{
    return form == DW_FORM_GNU_ref_alt || form == DW_FORM_GNU_strp_alt ||
           form == DW_FORM_ref_sig8 || form == DW_FORM_ref_sup4 || form == DW_FORM_ref_sup8 ||
           form == DW_FORM_strp_sup;
}

static void take_text(Dwarf_Die die, Dwarf_Half name, const char **text)
{
    Dwarf_Half form;
    Dwarf_Attribute attribute = *text ? NULL : find_attribute(die, name, &form);
    char *found;

    if (!attribute)
        return;
    if (!is_elsewhere(form) && !dw.formstring(attribute, &found, NULL) && *found)
        *text = found;
    dw.dealloc_attribute(attribute);
}

const char *jsym_entry_name(Dwarf_Die die)
{
    const char *name = NULL;

    take_text(die, DW_AT_name, &name);
    return name;
}

static Dwarf_Die follow(const struct jsym_unit *unit, Dwarf_Die die, Dwarf_Half name)
{
    Dwarf_Half form;
    Dwarf_Attribute attribute = find_attribute(die, name, &form);
    Dwarf_Die target = NULL;
    Dwarf_Off offset;

    if (!attribute)
        return NULL;
    if (is_elsewhere(form) || dw.global_formref(attribute, &offset, NULL) ||
        dw.offdie_b(unit->dwarf->debug, offset, true, &target, NULL))
        target = NULL;
    dw.dealloc_attribute(attribute);
    return target;
}

/* After link-time optimisation it may be in another, whose files have other numbers. */
static bool is_in_unit(const struct jsym_unit *unit, Dwarf_Die die)
{
    Dwarf_Off ours, theirs;

    return !dw.CU_dieoffset_given_die(unit->root, &ours, NULL) &&
           !dw.CU_dieoffset_given_die(die, &theirs, NULL) && ours == theirs;
}

struct jsym_declaration jsym_read_declaration(const struct jsym_unit *unit, Dwarf_Die die)
{
    struct jsym_declaration result = {0};
    Dwarf_Unsigned file = 0, line = 0;
    bool has_file = false, has_line = false;

    for (unsigned link = 0; die; link++) {
        take_text(die, DW_AT_name, &result.name);
        take_text(die, DW_AT_linkage_name, &result.linkage_name);
        take_text(die, DW_AT_MIPS_linkage_name, &result.linkage_name);
        if (!link || is_in_unit(unit, die)) {
            has_file = has_file || jsym_get_attribute(die, DW_AT_decl_file, &file, NULL);
            has_line = has_line || jsym_get_attribute(die, DW_AT_decl_line, &line, NULL);
        }
        dw.dieoffset(die, &result.offset, NULL);
        Dwarf_Die next = NULL;
        if (link < LONGEST_CHAIN && !(next = follow(unit, die, DW_AT_abstract_origin)))
            next = follow(unit, die, DW_AT_specification);
        if (link)
            dw.dealloc_die(die);
        die = next;
    }
    if (has_file)
        result.position = jsym_unit_position(unit, file, line);
    return result;
}
