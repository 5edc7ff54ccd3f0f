#include "format/arch.h"

#include <elf.h>
#include <stddef.h>

#define BITS(first, last) ((UINT64_C(2) << (last)) - (UINT64_C(1) << (first)))

enum { X86_64, ARCH_COUNT };

static const struct jsym_arch architectures[ARCH_COUNT] = {
    [X86_64] = {.elf_machine = EM_X86_64,
                .stack_pointer = 7,
                .program_counter = 16,
                .return_column = 16,
                .flags_register = 49,
                .general_registers = BITS(0, 15),
                .savable_registers = BITS(0, 6) | BITS(8, 32),
                .entry_cfa_distance = 8,
                .entry_return_slot = -8,
                .trap_byte = 0xcc},
};

#if defined(__x86_64__)
const struct jsym_arch *const jsym_host_arch = &architectures[X86_64];
#else
#error "format/arch.c has no row for this architecture"
#endif

const struct jsym_arch *jsym_arch_for_machine(unsigned elf_machine)
{
    for (size_t i = 0; i < ARCH_COUNT; i++)
        if (architectures[i].elf_machine == elf_machine)
            return &architectures[i];
    return NULL;
}
