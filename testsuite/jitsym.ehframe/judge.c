/* Usage: judge FILE
 * Gives jitsym each FDE of a linked x86-64 file, and compares the rules with libdwarf's reading.
 * Prints how many FDEs agree, and how many were refused for a reason that libdwarf confirms. */
#include "testsuite/unit/support/libdwarf_versions.h"
#include "testsuite/unit/support/require.h"

#include <elf.h>
#include <fcntl.h>
#include <jitsym/eh_frame.h>
#include <jitsym/extend.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define MUST(call) REQUIRE((call) == DW_DLV_OK, "libdwarf failed")

enum { COLUMNS = JITSYM_X86_64_XMM15 + 1, RETURN_SLOT = -8 };

struct row {
    jitsym_rule_row cfa;
    jitsym_rule_row columns[COLUMNS];
};

struct comparison {
    Dwarf_Fde fde;
    Dwarf_Addr start;
    uint32_t since; /* where `ours` began */
    struct row ours;
};

static jitsym_rule_row rule_of(jitsym_rule_kind kind, unsigned reg, Dwarf_Signed value)
{
    if (kind == JITSYM_RULE_RESTORED && reg == JITSYM_X86_64_RETURN_ADDRESS)
        return (jitsym_rule_row){0, JITSYM_RULE_SAVED, reg, RETURN_SLOT, 0};
    return (jitsym_rule_row){0, kind, reg, (int32_t)value, 0};
}

/* Returns false if the row has an expression or a rule for the stack pointer. */
static bool ask_libdwarf(Dwarf_Fde fde, Dwarf_Addr address, struct row *row, Dwarf_Addr *since)
{
    Dwarf_Regtable_Entry3 rules[COLUMNS];
    Dwarf_Regtable3 table = {.rt3_reg_table_size = COLUMNS, .rt3_rules = rules};

    MUST(dwarf_get_fde_info_for_all_regs3(fde, address, &table, since, NULL));
    bool is_plain = table.rt3_cfa_rule.dw_value_type == DW_EXPR_OFFSET &&
                    rules[JITSYM_X86_64_RSP].dw_regnum == DW_FRAME_SAME_VAL;
    row->cfa =
        rule_of(JITSYM_RULE_CFA, table.rt3_cfa_rule.dw_regnum, RULE_OFFSET(&table.rt3_cfa_rule));
    for (unsigned reg = 0; reg < COLUMNS; reg++) {
        unsigned base = rules[reg].dw_regnum;
        is_plain &= rules[reg].dw_value_type == DW_EXPR_OFFSET;
        row->columns[reg] =
            base == DW_FRAME_CFA_COL3   ? rule_of(JITSYM_RULE_SAVED, reg, RULE_OFFSET(&rules[reg]))
            : base == DW_FRAME_SAME_VAL ? rule_of(JITSYM_RULE_RESTORED, reg, 0)
            : base == DW_FRAME_UNDEFINED_VAL ? rule_of(JITSYM_RULE_UNDEFINED, reg, 0)
                                             : rule_of(JITSYM_RULE_HELD, reg, base);
    }
    return is_plain;
}

/* Checks each of libdwarf's rows that has a byte in [since, end). */
static void compare_until(struct comparison *c, uint32_t end)
{
    struct row theirs;

    for (Dwarf_Addr after = c->start + end; after > c->start + c->since;)
        REQUIRE(ask_libdwarf(c->fde, after - 1, &theirs, &after) &&
                    memcmp(&theirs, &c->ours, sizeof theirs) == 0,
                "the rules differ at %#llx", after);
    c->since = end;
}

static void take_rule(void *context, const jitsym_rule_row *rule)
{
    struct comparison *c = context;

    compare_until(c, rule->offset);
    *(rule->kind == JITSYM_RULE_CFA ? &c->ours.cfa : &c->ours.columns[rule->reg]) =
        rule_of(rule->kind, rule->reg, rule->value);
}

static void compare(jitsym_builder *b, Dwarf_Fde fde, Dwarf_Addr start, uint32_t size)
{
    struct comparison c = {.fde = fde, .start = start};

    for (unsigned reg = 0; reg < COLUMNS; reg++)
        c.ours.columns[reg] = rule_of(JITSYM_RULE_RESTORED, reg, 0);
    REQUIRE(!jitsym_builder_rules(b, take_rule, &c), "the builder failed");
    compare_until(&c, size);
}

static bool has_only_plain_rows(Dwarf_Fde fde, Dwarf_Addr start, Dwarf_Addr end)
{
    struct row row;

    while (end > start)
        if (!ask_libdwarf(fde, end - 1, &row, &end))
            return false;
    return true;
}

/* libdwarf's rows do not show DW_CFA_GNU_args_size, so this can only look for its byte. */
static bool may_leave_arguments_for_a_landing_pad(Dwarf_Fde fde)
{
    Dwarf_Small *lsda, *instructions;
    Dwarf_Unsigned lsda_size = 0, length;

    MUST(dwarf_get_fde_instr_bytes(fde, (void *)&instructions, &length, NULL));
    dwarf_get_fde_augmentation_data(fde, &lsda, &lsda_size, NULL);
    return lsda_size && memchr(instructions, DW_CFA_GNU_args_size, length);
}

static jitsym_eh_frame map_table(int file)
{
    const uint8_t *bytes = mmap(NULL, lseek(file, 0, SEEK_END), PROT_READ, MAP_PRIVATE, file, 0);
    REQUIRE(bytes != MAP_FAILED, "the file cannot be read");
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)bytes;
    const Elf64_Shdr *section = (const Elf64_Shdr *)(bytes + header->e_shoff);
    const char *names = (const char *)bytes + section[header->e_shstrndx].sh_offset;

    for (size_t left = header->e_shnum; strcmp(names + section->sh_name, ".eh_frame") != 0;
         section++)
        REQUIRE(--left, "the file has no .eh_frame");
    return (jitsym_eh_frame){.struct_size = sizeof(jitsym_eh_frame),
                             .bytes = bytes + section->sh_offset,
                             .length = section->sh_size,
                             .base = (void *)section->sh_addr,
                             .indirect_personality = abort};
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 2, "name one file");
    int file = open(argv[1], O_RDONLY);
    jitsym_eh_frame table = map_table(file);
    Dwarf_Debug dwarf;
    Dwarf_Cie *cies;
    Dwarf_Fde *fdes;
    Dwarf_Signed cie_count, fde_count;
    size_t agreed = 0, refused = 0;

    lseek(file, 0, SEEK_SET);
    MUST(dwarf_init_b(file, DW_GROUPNUMBER_ANY, NULL, NULL, &dwarf, NULL));
    dwarf_set_frame_cfa_value(dwarf, DW_FRAME_CFA_COL3);
    MUST(dwarf_get_fde_list_eh(dwarf, &cies, &cie_count, &fdes, &fde_count, NULL));
    for (Dwarf_Signed i = 0; i < fde_count; i++) {
        Dwarf_Addr start;
        Dwarf_Unsigned size;
        MUST(dwarf_get_fde_range(fdes[i], &start, &size, NULL, NULL, NULL, NULL, NULL, NULL));
        if (!size)
            continue;
        jitsym_builder *b = jitsym_begin("f");
        jitsym_status status = jitsym_read_eh_frame(b, &table, (void *)start, size);
        if (status)
            REQUIRE(status == JITSYM_ERROR_UNSUPPORTED_CFI &&
                        (!has_only_plain_rows(fdes[i], start, start + size) ||
                         may_leave_arguments_for_a_landing_pad(fdes[i])),
                    "%#llx: %s", start, jitsym_strerror(status));
        else
            compare(b, fdes[i], start, (uint32_t)size);
        ++*(status ? &refused : &agreed);
        jitsym_discard(b);
    }
    dwarf_dealloc_fde_cie_list(dwarf, cies, cie_count, fdes, fde_count);
    dwarf_finish(dwarf);
    printf("%zu agree, %zu refused\n", agreed, refused);
    return 0;
}
