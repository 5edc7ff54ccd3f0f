#include "testsuite/unit/support/audit.h"

#include "testsuite/unit/support/decoded.h"
#include "testsuite/unit/support/jit_interface.h"
#include "testsuite/unit/support/require.h"

/* Each function must be met exactly once. */
struct tally {
    const struct model *model;
    bool *met;
    size_t count;
};

static struct tally open_tally(const struct model *model)
{
    return (struct tally){model, zeroed(model->count, sizeof(bool)), 0};
}

static struct function meet(struct tally *tally, uintptr_t start, const char *name)
{
    const struct function *function = model_find(tally->model, start);

    REQUIRE(function && function->start == start && function->id == id_in_name(name),
            "%.20s is not live at %#lx", name, start);
    REQUIRE(!tally->met[function - tally->model->functions], "%.20s comes twice", name);
    tally->met[function - tally->model->functions] = true;
    tally->count++;
    return *function;
}

static void close_tally(struct tally *tally, bool expected)
{
    REQUIRE(tally->count == (expected ? tally->model->count : 0), "met %zu of %zu functions",
            tally->count, tally->model->count);
    free(tally->met);
}

static void check_decoded(void *context, const struct decoded *decoded)
{
    require_same(decoded, meet(context, decoded->start, decoded->name));
}

static void check_visited(void *context, const jitsym_function *function)
{
    struct tally *tally = context;

    decode_with_accessors(function, check_decoded, tally);
    REQUIRE(tally->met[tally->count - 1], "functions do not come by rising address");
}

void audit_registry(const struct model *model)
{
    struct tally tally = open_tally(model);

    REQUIRE(jitsym_for_each(NULL, SIZE_MAX, check_visited, &tally) == JITSYM_OK, "no visit");
    close_tally(&tally, true);
}

static void check_symbols(struct tally *tally, const struct jit_entry *entry)
{
    struct elf elf = parse_elf(entry->symfile);

    for (size_t i = 0; i < elf.symbol_count; i++) {
        const Elf64_Sym *symbol = &elf.symbols[i];
        const char *name = elf.symbol_names + symbol->st_name;
        if (symbol->st_shndx == SHN_UNDEF) {
            REQUIRE(!*name, "the erased symbol %.20s still has its name", name);
            continue;
        }
        struct function function = meet(tally, symbol->st_value, name);
        struct description description = describe(function);
        REQUIRE(strcmp(name, description.name) == 0 && symbol->st_size == function.size &&
                    ELF64_ST_TYPE(symbol->st_info) == STT_FUNC,
                "the symbol %.20s is wrong", name);
        free_description(&description);

        REQUIRE(symbol->st_shndx < elf.section_count, "%.20s has no section", name);
        const Elf64_Shdr *text = &elf.sections[symbol->st_shndx];
        REQUIRE(text->sh_flags & SHF_EXECINSTR && text->sh_addr <= function.start &&
                    (kind_of(entry) == SYMFILE_NAMES ||
                     function.start + function.size <= text->sh_addr + text->sh_size),
                "%.20s lies outside its section", name);
    }
}

struct texts {
    Elf64_Shdr *sections;
    size_t count;
};

static void collect_texts(struct texts *texts, const struct jit_entry *entry)
{
    struct elf elf = parse_elf(entry->symfile);

    for (size_t i = 0; i < elf.section_count; i++) {
        const Elf64_Shdr *section = &elf.sections[i];
        if (section->sh_type != SHT_NOBITS) {
            REQUIRE(section->sh_offset + section->sh_size <= entry->size, "a section is cut off");
            continue;
        }
        texts->sections = with_room(texts->sections, texts->count, sizeof *section);
        texts->sections[texts->count++] = *section;
    }
}

static int compare_addresses(const void *a, const void *b)
{
    const Elf64_Shdr *x = a;
    const Elf64_Shdr *y = b;
    return (x->sh_addr > y->sh_addr) - (x->sh_addr < y->sh_addr);
}

/* GDB drops one of two sections that overlap, be it ours or the program's. */
static void check_texts(struct texts *texts)
{
    const uintptr_t native_code[] = {(uintptr_t)audit_symfiles, (uintptr_t)qsort};

    if (texts->count)
        qsort(texts->sections, texts->count, sizeof *texts->sections, compare_addresses);
    for (size_t i = 0; i < texts->count; i++) {
        const Elf64_Shdr *text = &texts->sections[i];
        REQUIRE(!i || text[-1].sh_addr + text[-1].sh_size <= text->sh_addr,
                "text sections overlap at %#lx", text->sh_addr);
        for (size_t j = 0; j < COUNT_OF(native_code); j++)
            REQUIRE(native_code[j] - text->sh_addr >= text->sh_size,
                    "the text section at %#lx covers native code", text->sh_addr);
    }
    free(texts->sections);
}

static void audit_kind(const struct model *model, enum symfile_kind kind, bool expected)
{
    struct tally symbols = open_tally(model);
    struct tally functions = open_tally(model);
    struct texts texts = {0};

    for (const struct jit_entry *entry = __jit_debug_descriptor.first; entry; entry = entry->next) {
        if (kind_of(entry) != kind)
            continue;
        size_t before = symbols.count;
        collect_texts(&texts, entry);
        check_symbols(&symbols, entry);
        REQUIRE(symbols.count > before, "a symfile holds no function");
        if (kind == SYMFILE_DWARF)
            decode_with_libdwarf(entry->symfile, check_decoded, &functions);
        else if (kind == SYMFILE_COMPACT)
            decode_compact(entry->symfile, entry->size, check_decoded, &functions);
    }
    check_texts(&texts);
    close_tally(&symbols, expected);
    close_tally(&functions, expected && kind != SYMFILE_NAMES);
}

void audit_symfiles(const struct model *model, const char *outputs)
{
    bool compact = strstr(outputs, "gdb-reader");
    bool dwarf = strcmp(outputs, "gdb") == 0 || strstr(outputs, "gdb,");
    const struct jit_entry *previous = NULL;

    for (const struct jit_entry *entry = __jit_debug_descriptor.first; entry; entry = entry->next) {
        REQUIRE(entry->previous == previous, "an entry's back link is wrong");
        REQUIRE(kind_of(entry) != SYMFILE_EMPTY, "an empty file stayed on the list");
        previous = entry;
    }
    audit_kind(model, SYMFILE_DWARF, dwarf);
    audit_kind(model, SYMFILE_COMPACT, compact);
    audit_kind(model, SYMFILE_NAMES, compact);
}
