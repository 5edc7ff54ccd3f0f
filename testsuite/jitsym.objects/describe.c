/* describe OBJECT: imports an object of either architecture, and prints what a listener finds.
 *
 *     rule NUMBER OFFSET REGISTER PLACE           for each rule; NUMBER counts the frame entries
 *     declared FUNCTION FILE:LINE                 for each function
 *     line SECTION OFFSET FUNCTION FILE:LINE      for each byte of each function
 *     calls SECTION OFFSET {NAME FILE:LINE}...    and what jitsym_lookup says, innermost first
 *     rows COUNT                                  the importer's calls of jitsym_line */
#include "registrar/object/import.h"
#include "testsuite/jitsym.objects/loader.h"

#include <jitsym/lookup.h>

static struct loaded object;
static bool is_native;
static unsigned rows;

/* The builder would refuse another architecture's registers, so rules are caught on their way. */
void __real_jitsym_cfa(jitsym_builder *b, uint32_t offset, unsigned reg, int32_t distance);
void __real_jitsym_saved(jitsym_builder *b, uint32_t offset, unsigned reg, int32_t from_cfa);
void __real_jitsym_restored(jitsym_builder *b, uint32_t offset, unsigned reg);

static int number_of(const jitsym_builder *b)
{
    static const jitsym_builder *latest;
    static int number = -1;

    number += b != latest;
    latest = b;
    return number;
}

void __wrap_jitsym_cfa(jitsym_builder *b, uint32_t offset, unsigned reg, int32_t distance)
{
    if (b)
        printf("rule %d %u CFA r%u%+d\n", number_of(b), offset, reg, distance);
    __real_jitsym_cfa(is_native ? b : NULL, offset, reg, distance);
}

void __wrap_jitsym_saved(jitsym_builder *b, uint32_t offset, unsigned reg, int32_t from_cfa)
{
    if (b)
        printf("rule %d %u r%u c%+d\n", number_of(b), offset, reg, from_cfa);
    __real_jitsym_saved(is_native ? b : NULL, offset, reg, from_cfa);
}

void __wrap_jitsym_restored(jitsym_builder *b, uint32_t offset, unsigned reg)
{
    if (b)
        printf("rule %d %u r%u u\n", number_of(b), offset, reg);
    __real_jitsym_restored(is_native ? b : NULL, offset, reg);
}

void __real_jitsym_line(jitsym_builder *b, uint32_t offset, const char *file, uint32_t line,
                        uint32_t column);

void __wrap_jitsym_line(jitsym_builder *b, uint32_t offset, const char *file, uint32_t line,
                        uint32_t column)
{
    rows++;
    __real_jitsym_line(b, offset, file, line, column);
}

struct search {
    uint32_t offset;
    jitsym_line_row found;
};

static void keep_row_in_force(void *context, const jitsym_line_row *row)
{
    struct search *search = context;

    if (row->offset <= search->offset)
        search->found = *row;
}

static void print_calls(const char *section, size_t offset, uintptr_t pc)
{
    jitsym_location innermost = {.struct_size = sizeof innermost};
    char storage[16384];

    must(jitsym_lookup((const void *)pc, &innermost, storage, sizeof storage));
    printf("calls %s %#zx", section, offset);
    for (const jitsym_location *at = &innermost; at; at = at->inlined_into)
        printf(" %s %s:%u", at->name, at->line ? at->file : "?", at->line);
    putchar('\n');
}

static void print_lines(void *context, const jitsym_function *function)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)object.image;
    const char *names = (const char *)object.image + object.sections[header->e_shstrndx].sh_offset;
    uintptr_t code = (uintptr_t)jitsym_function_code(function);
    uint32_t declared_line;
    const char *declared_file = jitsym_function_declared_at(function, &declared_line);
    size_t i = 0;

    (void)context;
    printf("declared %s %s:%u\n", jitsym_function_name(function),
           declared_file ? declared_file : "?", declared_line);
    while (code - (uintptr_t)object.addresses[i] >= object.sections[i].sh_size)
        i++;
    for (uint32_t offset = 0; offset < jitsym_function_size(function); offset++) {
        struct search search = {.offset = offset};
        jitsym_function_lines(function, keep_row_in_force, &search);
        printf("line %s %#zx %s %s:%u\n", names + object.sections[i].sh_name,
               code - (uintptr_t)object.addresses[i] + offset, jitsym_function_name(function),
               search.found.line ? search.found.file : "?", search.found.line);
        print_calls(names + object.sections[i].sh_name,
                    code - (uintptr_t)object.addresses[i] + offset, code + offset);
    }
}

static void count(void *total, const jitsym_function *function)
{
    (void)function;
    ++*(int *)total;
}

int main(int argc, char **argv)
{
    jitsym_group_id id;
    int left = 0;

    load(&object, argv[argc - 1], new_arena());
    const struct jsym_arch *arch = jsym_arch_for_machine(((Elf64_Ehdr *)object.image)->e_machine);
    is_native = arch->elf_machine == jsym_host_arch->elf_machine;
    must(jitsym_enable_lookup());
    must(jsym_import_object(arch, object.image, object.size, &object.options, &id));
    must(jitsym_for_each(NULL, SIZE_MAX, print_lines, NULL));
    printf("rows %u\n", rows);
    must(jitsym_remove_object(id));
    must(jitsym_for_each(NULL, SIZE_MAX, count, &left));
    return left;
}
