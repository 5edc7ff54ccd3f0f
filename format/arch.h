/* What the rest of jitsym knows about an architecture. Registers are DWARF numbers. */
#ifndef JSYM_ARCH_H
#define JSYM_ARCH_H

#include <elf.h>
#include <stdint.h>

enum { JSYM_MAX_REGISTERS = 64 };

struct jsym_arch {
    uint16_t elf_machine;
    uint8_t stack_pointer;
    uint8_t program_counter; /* as GDB's reader interface numbers it */
    uint8_t return_column;   /* the register whose rule gives the return address */
    uint8_t flags_register;
    uint64_t general_registers; /* one bit each: 8 bytes wide, and fit to base the CFA on */
    uint64_t savable_registers; /* one bit each */
    int8_t entry_cfa_distance;  /* from the stack pointer, in a function just called */
    int8_t entry_return_slot;   /* where the call left the return address, from the CFA */
    uint8_t trap_byte;          /* the instruction that a debugger plants as a breakpoint */
    uint16_t signal_context_pc; /* the offset of the program counter in Linux's ucontext_t */
    struct {
        const char *target;
        uint32_t arch, mach; /* as binutils 2.40 numbers them */
    } bfd;
};

#define JSYM_BITS(first, last) ((UINT64_C(2) << (last)) - (UINT64_C(1) << (first)))

/* The rows are in this header so that the host's facts become constants in the builder. */
static const struct jsym_arch jsym_x86_64 = {
    .elf_machine = EM_X86_64,
    .stack_pointer = 7,
    .program_counter = 16,
    .return_column = 16,
    .flags_register = 49,
    .general_registers = JSYM_BITS(0, 15),
    .savable_registers = JSYM_BITS(0, 6) | JSYM_BITS(8, 32),
    .entry_cfa_distance = 8,
    .entry_return_slot = -8,
    .trap_byte = 0xcc,
    .signal_context_pc = 168,
    .bfd = {"elf64-x86-64", 8, 8},
};

#if defined(__x86_64__)
#define jsym_host_arch (&jsym_x86_64)
#else
#error "format/arch.h has no row for this architecture"
#endif

/* NULL if jitsym does not know the machine. */
const struct jsym_arch *jsym_arch_for_machine(unsigned elf_machine);

static inline int jsym_register_in(uint64_t set, unsigned reg)
{
    return reg < JSYM_MAX_REGISTERS && (set >> reg & 1);
}

#endif
