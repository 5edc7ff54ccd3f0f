/* run OBJECT STEP...: loads a self-contained object, and does each step in turn. */
#include "testsuite/jitsym.objects/loader.h"

#include <execinfo.h>
#include <jitsym/stackmap.h>
#include <jitsym/stats.h>

static struct loaded object;
static uint8_t *arena;
static jitsym_group_id id;
static jitsym_stackmap *map;

typedef long entry_function(void (*callback)(void), long argument);

static void find_name(void *context, const jitsym_function *function)
{
    const void **name_then_code = context;

    if (strcmp(jitsym_function_name(function), name_then_code[0]) == 0)
        name_then_code[1] = jitsym_function_code(function);
}

static void *function_named(const char *name)
{
    const void *name_then_code[2] = {name, NULL};

    must(jitsym_for_each(NULL, SIZE_MAX, find_name, name_then_code));
    return (void *)name_then_code[1];
}

static void callback(void)
{
}

static void count_frames(void)
{
    void *frames[16];

    printf("%d\n", backtrace(frames, sizeof frames / sizeof *frames));
}

/* Stack maps ----------------------------------------------------------------------------------- */

/* The caller's registers by DWARF number, and the return address. */
uint64_t registers[17];

static const void *read_register(void *context, unsigned reg, size_t *size)
{
    (void)context;
    *size = sizeof *registers;
    return reg < 16 ? &registers[reg] : NULL;
}

void print_live_values(void)
{
    const jitsym_stackmap_record *record =
        jitsym_stackmap_find_address(map, (const void *)registers[16], 0);

    for (unsigned i = 0; record && i < record->location_count; i++) {
        int64_t value;
        must(
            jitsym_stackmap_read(&record->locations[i], read_register, NULL, &value, sizeof value));
        if (record->locations[i].kind == JITSYM_LOCATION_DIRECT)
            value = *(const int64_t *)value;
        printf("%ld ", value);
    }
    puts("are live");
}

void capture_registers(void);
__asm__(".text\ncapture_registers: lea registers(%rip), %rax\n"
        "mov %rbx, 3*8(%rax); mov %rbp, 6*8(%rax); mov %r12, 12*8(%rax); mov %r13, 13*8(%rax)\n"
        "mov %r14, 14*8(%rax); mov %r15, 15*8(%rax); lea 8(%rsp), %rcx; mov %rcx, 7*8(%rax)\n"
        "mov (%rsp), %rcx; mov %rcx, 16*8(%rax); jmp print_live_values");

/* Bad objects ---------------------------------------------------------------------------------- */

static jitsym_stats stats(void)
{
    jitsym_stats result = {.struct_size = sizeof result};

    must(jitsym_get_stats(&result));
    return result;
}

static void try_adding(const char *what, size_t size)
{
    jitsym_status status = jitsym_add_object_with(object.image, size, &object.options, NULL);

    printf("%s: %s; %lu registered\n", what, jitsym_strerror(status), stats().total_functions);
}

static void try_with(const char *what, void *field, uint64_t value, size_t size)
{
    uint64_t original;

    memcpy(&original, field, size);
    memcpy(field, &value, size);
    try_adding(what, object.size);
    memcpy(field, &original, size);
}

static void *bytes_of(const char *name)
{
    const Elf64_Shdr *names = &object.sections[((Elf64_Ehdr *)object.image)->e_shstrndx];
    const Elf64_Shdr *section = object.sections;

    while (strcmp((char *)object.image + names->sh_offset + section->sh_name, name) != 0)
        section++;
    return object.image + section->sh_offset;
}

static void try_damage(void)
{
    Elf64_Ehdr *header = (Elf64_Ehdr *)object.image;
    Elf64_Rela *relocation = bytes_of(".rela.debug_line");
    Elf64_Sym *symbol = bytes_of(".symtab");
    size_t accepted = 0;

    for (size_t size = 0; size < object.size; size++)
        accepted += !jitsym_add_object_with(object.image, size, &object.options, NULL);
    printf("%zu prefixes accepted\n", accepted);
    try_adding("short", object.size - 1);
    try_with("magic", header->e_ident, 0, 1);
    try_with("machine", &header->e_machine, EM_AARCH64, 2);
    try_with("class", &header->e_ident[EI_CLASS], ELFCLASS32, 1);
    while (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC)
        symbol++;
    try_with("symbol", &symbol->st_size, 1 << 30, 8);
    try_with("unloaded", (void *)&object.addresses[symbol->st_shndx], 0, 8);
    try_with("relocation", &relocation->r_offset, 1 << 30, 8);
    try_with("lines", bytes_of(".debug_line"), 1 << 30, 4);
    try_with("frames", bytes_of(".eh_frame"), 1 << 30, 4);
    try_with("flags", &object.options.flags, 2, 4);
    try_adding("control", object.size);
}

/* Steps ---------------------------------------------------------------------------------------- */

static void add_by_headers(void)
{
    for (size_t i = 0; i < object.options.section_count; i++)
        object.sections[i].sh_addr = (uintptr_t)object.addresses[i];
    must(jitsym_add_object(object.image, object.size));
    id = jitsym_group_at(function_named("entry"));
}

static void add_lines_only(void)
{
    object.options.flags = JITSYM_OBJECT_LINES_ONLY;
    must(jitsym_add_object_with(object.image, object.size, &object.options, &id));
}

/* A breakpoint that GDB left in the old code would stop this, or spoil its result. */
static void reuse_memory(void)
{
    static const uint8_t return_42[] = {0xb8, 42, 0, 0, 0, 0xc3};

    memset(arena, 0x90, ARENA_SIZE);
    memcpy(arena + ARENA_SIZE - sizeof return_42, return_42, sizeof return_42);
    callback();
    printf("new code returned %d\n", ((int (*)(void))arena)());
}

/* Enough on both sides of the object that one of our symfiles comes to span it. */
static void add_neighbours(void)
{
    for (int i = 1; i <= 100; i++) {
        must(jitsym_add("neighbour", arena - 8 * (size_t)i, 8));
        must(jitsym_add("neighbour", arena + 2048 + 8 * (size_t)i, 8));
    }
}

static void do_step(const char *step)
{
    if (strcmp(step, "add") == 0)
        add_by_headers();
    else if (strcmp(step, "add-lines") == 0)
        add_lines_only();
    else if (strcmp(step, "call") == 0)
        printf("%ld\n", ((entry_function *)function_named("entry"))(callback, 5));
    else if (strcmp(step, "count") == 0)
        ((entry_function *)function_named("entry"))(count_frames, 5);
    else if (strcmp(step, "remove") == 0)
        must(jitsym_remove_object(id));
    else if (strcmp(step, "remove-one") == 0)
        must(jitsym_remove(function_named("spare")));
    else if (strcmp(step, "reuse") == 0)
        reuse_memory();
    else if (strcmp(step, "neighbours") == 0)
        add_neighbours();
    else if (strcmp(step, "damage") == 0)
        try_damage();
    else if (strcmp(step, "parse") == 0)
        must(jitsym_stackmap_from_object(object.image, object.size, &object.options, &map));
    else if (strcmp(step, "print") == 0)
        must(jitsym_stackmap_print(map, stdout));
    else if (strcmp(step, "live") == 0)
        ((entry_function *)function_named("entry"))(capture_registers, 5);
    else
        must(jitsym_configure(step));
}

int main(int argc, char **argv)
{
    arena = new_arena();
    load(&object, argv[1], arena);
    for (int i = 2; i < argc; i++)
        do_step(argv[i]);
    return 0;
}
