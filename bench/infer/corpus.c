#include "bench/infer/corpus.h"

#include "testsuite/unit/support/require.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

enum { COLUMNS = 128 };

#define MUST(call) REQUIRE((call) == DW_DLV_OK, "libdwarf failed")

/* Debian 13 signs return addresses, for which inference has no rule. The hint does nothing on a
 * processor without pointer authentication, so the code is measured as it runs there. */
static void remove_signing(struct corpus *corpus)
{
    static const uint32_t paciasp = 0xd503233f, nop = 0xd503201f;
    uint32_t *words = (uint32_t *)corpus->image;

    for (size_t i = 0; i < corpus->image_size / sizeof *words; i++)
        if (words[i] == paciasp)
            words[i] = nop;
}

void open_corpus(struct corpus *corpus, const char *path)
{
    corpus->file = open(path, O_RDONLY);
    REQUIRE(corpus->file >= 0, "cannot open %s", path);
    corpus->image_size = (size_t)lseek(corpus->file, 0, SEEK_END);
    corpus->image =
        mmap(NULL, corpus->image_size, PROT_READ | PROT_WRITE, MAP_PRIVATE, corpus->file, 0);
    REQUIRE(corpus->image != MAP_FAILED, "cannot map %s", path);
    MUST(dwarf_init_b(corpus->file, DW_GROUPNUMBER_ANY, NULL, NULL, &corpus->dwarf, NULL));

    unsigned machine = ((const Elf64_Ehdr *)corpus->image)->e_machine;
    REQUIRE(machine == EM_X86_64 || machine == EM_AARCH64, "%s is for another machine", path);
    corpus->machine = machine == EM_X86_64 ? &jsym_infer_x86_64 : &jsym_infer_aarch64;
    if (machine == EM_AARCH64)
        remove_signing(corpus);
    dwarf_set_frame_rule_table_size(corpus->dwarf, COLUMNS);
    dwarf_set_frame_cfa_value(corpus->dwarf, DW_FRAME_CFA_COL3);
    MUST(dwarf_get_fde_list_eh(corpus->dwarf, &corpus->cies, &corpus->cie_count, &corpus->fdes,
                               &corpus->count, NULL));
}

void close_corpus(struct corpus *corpus)
{
    dwarf_dealloc_fde_cie_list(corpus->dwarf, corpus->cies, corpus->cie_count, corpus->fdes,
                               corpus->count);
    dwarf_finish(corpus->dwarf);
    munmap(corpus->image, corpus->image_size);
    close(corpus->file);
}

struct jsym_code corpus_code(const struct corpus *corpus, size_t number)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)corpus->image;
    const Elf64_Phdr *segment = (const Elf64_Phdr *)(corpus->image + header->e_phoff);
    Dwarf_Addr start;
    Dwarf_Unsigned size;

    MUST(dwarf_get_fde_range(corpus->fdes[number], &start, &size, NULL, NULL, NULL, NULL, NULL,
                             NULL));
    for (unsigned left = header->e_phnum; left--; segment++)
        if (segment->p_type == PT_LOAD && start - segment->p_vaddr < segment->p_filesz)
            return (struct jsym_code){corpus->image + segment->p_offset +
                                          (start - segment->p_vaddr),
                                      (uint32_t)size, start};
    return (struct jsym_code){0};
}

bool corpus_row(const struct corpus *corpus, size_t number, uint64_t address, struct jsym_row *row)
{
    Dwarf_Regtable_Entry3 rules[COLUMNS];
    Dwarf_Regtable3 table = {.rt3_reg_table_size = COLUMNS, .rt3_rules = rules};
    Dwarf_Addr since;

    if (dwarf_get_fde_info_for_all_regs3(corpus->fdes[number], address, &table, &since,
                                         &(Dwarf_Error){0}) != DW_DLV_OK)
        return false;
    bool is_plain = table.rt3_cfa_rule.dw_value_type == DW_EXPR_OFFSET;
    row->cfa = (struct jsym_cfa){.reg = table.rt3_cfa_rule.dw_regnum,
                                 .distance = (int32_t)RULE_OFFSET(&table.rt3_cfa_rule)};
    for (uint64_t set = corpus->machine->preserved; set;) {
        unsigned reg = jsym_take_register(&set), column = jsym_column_of(corpus->machine, reg);
        const Dwarf_Regtable_Entry3 *rule = &rules[column];
        struct jsym_home *home = &row->homes[reg];

        is_plain &= rule->dw_value_type == DW_EXPR_OFFSET;
        if (rule->dw_regnum == DW_FRAME_CFA_COL3)
            *home = (struct jsym_home){JSYM_IN_SLOT, (int32_t)RULE_OFFSET(rule)};
        else if (rule->dw_regnum == DW_FRAME_SAME_VAL || rule->dw_regnum == column)
            *home = (struct jsym_home){JSYM_UNCHANGED, 0};
        else if (rule->dw_regnum == DW_FRAME_UNDEFINED_VAL)
            *home = (struct jsym_home){JSYM_LOST, 0};
        else
            *home = (struct jsym_home){JSYM_IN_REGISTER, rule->dw_regnum};
    }
    return is_plain && row->homes[corpus->machine->return_column].kind != JSYM_LOST;
}

uint64_t corpus_row_end(const struct corpus *corpus, size_t number, uint64_t address)
{
    Dwarf_Small type;
#ifdef DW_LIBDWARF_VERSION_MAJOR
    Dwarf_Unsigned is_relevant, reg, offset;
    Dwarf_Block block;
#else
    Dwarf_Signed is_relevant, reg, offset;
    Dwarf_Ptr block;
#endif
    Dwarf_Addr since, next;
    Dwarf_Bool has_more;

    if (dwarf_get_fde_info_for_cfa_reg3_b(corpus->fdes[number], address, &type, &is_relevant, &reg,
                                          &offset, &block, &since, &has_more, &next,
                                          &(Dwarf_Error){0}) != DW_DLV_OK)
        return address + 1;
    return has_more ? next : UINT64_MAX;
}
