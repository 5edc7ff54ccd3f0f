/* A stack map as text. */
#include "format/arch.h"

#include <inttypes.h>
#include <jitsym/stackmap.h>
#include <pthread.h>

/* A run of registers. One of several has its place in the run, plus `base`, after the name. */
static const struct register_run {
    uint16_t machine;
    uint8_t first, count, base;
    const char *name;
} register_runs[] = {
    {EM_X86_64, 0, 1, 0, "rax"},   {EM_X86_64, 1, 1, 0, "rdx"},    {EM_X86_64, 2, 1, 0, "rcx"},
    {EM_X86_64, 3, 1, 0, "rbx"},   {EM_X86_64, 4, 1, 0, "rsi"},    {EM_X86_64, 5, 1, 0, "rdi"},
    {EM_X86_64, 6, 1, 0, "rbp"},   {EM_X86_64, 7, 1, 0, "rsp"},    {EM_X86_64, 8, 8, 8, "r"},
    {EM_X86_64, 17, 16, 0, "xmm"}, {EM_X86_64, 67, 16, 16, "xmm"}, {EM_AARCH64, 0, 31, 0, "x"},
    {EM_AARCH64, 31, 1, 0, "sp"},  {EM_AARCH64, 64, 32, 0, "v"},   {EM_RISCV, 0, 32, 0, "x"},
    {EM_RISCV, 32, 32, 0, "f"},
};

static void print_register(FILE *file, unsigned reg)
{
    for (size_t i = 0; i < sizeof register_runs / sizeof *register_runs; i++) {
        const struct register_run *run = &register_runs[i];
        if (run->machine != jsym_host_arch->elf_machine || reg - run->first >= run->count)
            continue;
        fputs(run->name, file);
        if (run->count > 1)
            fprintf(file, "%u", reg - run->first + run->base);
        return;
    }
    fprintf(file, "reg%u", reg);
}

static void print_location(FILE *file, const jitsym_stackmap_location *location)
{
    static const char *const words[] = {"", "in ", "", "at ", "constant ", "large constant "};

    fputs(words[location->kind], file);
    if (location->kind >= JITSYM_LOCATION_CONSTANT)
        fprintf(file, "%" PRId64, location->value);
    else
        print_register(file, location->reg);
    if (location->kind == JITSYM_LOCATION_DIRECT || location->kind == JITSYM_LOCATION_INDIRECT)
        fprintf(file, "%+" PRId64, location->value);
    if (location->kind == JITSYM_LOCATION_REGISTER && location->value)
        fprintf(file, " from bit %" PRId64, location->value);
    fprintf(file, ", size %u\n", location->size);
}

static void print_record(FILE *file, const jitsym_stackmap_record *record)
{
    fprintf(file, "record %" PRIu64 ": offset %" PRIu32, record->id, record->offset);
    if (record->function)
        fprintf(file, " in function 0x%" PRIx64, record->function->address);
    fputc('\n', file);
    for (unsigned i = 0; i < record->location_count; i++) {
        fprintf(file, "  location %u: ", i);
        print_location(file, &record->locations[i]);
    }
    for (unsigned i = 0; i < record->live_out_count; i++) {
        fputs("  live-out: ", file);
        print_register(file, record->live_outs[i].reg);
        fprintf(file, ", size %u\n", record->live_outs[i].size);
    }
}

jitsym_status jitsym_stackmap_print(const jitsym_stackmap *map, FILE *file)
{
    const jitsym_stackmap_function *function;
    const jitsym_stackmap_record *record;
    const uint64_t *constant;
    int cancel_state;

    if (!map || !file)
        return JITSYM_ERROR_INVALID_ARGUMENT;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    for (size_t i = 0; (function = jitsym_stackmap_function_at(map, i)); i++) {
        fprintf(file, "function 0x%" PRIx64 ": stack size ", function->address);
        if (function->stack_size == JITSYM_DYNAMIC_STACK_SIZE)
            fputs("dynamic", file);
        else
            fprintf(file, "%" PRIu64, function->stack_size);
        fprintf(file, ", records %" PRIu64 "\n", function->record_count);
    }
    for (size_t i = 0; (constant = jitsym_stackmap_constant_at(map, i)); i++)
        fprintf(file, "constant %zu: %" PRId64 "\n", i, (int64_t)*constant);
    for (size_t i = 0; (record = jitsym_stackmap_record_at(map, i)); i++)
        print_record(file, record);
    pthread_setcancelstate(cancel_state, NULL);
    return ferror(file) ? JITSYM_ERROR_OUTPUT_FAILED : JITSYM_OK;
}
