/* What the rest of jitsym knows about an architecture. Registers are DWARF numbers.
 *
 * To add one, also extend registrar/lookup/step.c, gdb-scripts/jitsym_gdb/rules.py,
 * include/jitsym.h and testsuite/jitsym.arch/instructions.h. */
#ifndef JSYM_ARCH_H
#define JSYM_ARCH_H

#include <elf.h>
#include <stdint.h>
#include <string.h>

/* musl 1.2.3 lacks these. */
#ifndef EF_RISCV_RVC
#define EF_RISCV_RVC 0x1
#define EF_RISCV_FLOAT_ABI_DOUBLE 0x4
#endif

/* Sets of registers, and jsym_frame_rules, reach up to JSYM_MAX_REGISTERS. Only AArch64's vector
 * registers have higher numbers. */
enum { JSYM_MAX_REGISTERS = 64, JSYM_NO_REGISTER = UINT8_MAX };

enum { JSYM_CACHE_LINE = 64 };

/* An instruction that a debugger plants as a breakpoint. */
struct jsym_trap {
    uint8_t size; /* 0: none */
    uint8_t bytes[4];
};

enum { JSYM_MAX_TRAPS = 2 };

struct jsym_arch {
    uint16_t elf_machine;
    uint32_t elf_flags;
    uint8_t stack_pointer;
    uint8_t frame_pointer;
    uint8_t program_counter;    /* as GDB's reader interface numbers it, or JSYM_NO_REGISTER */
    uint8_t return_column;      /* the register whose rule gives the return address */
    uint8_t flags_register;     /* or JSYM_NO_REGISTER */
    uint8_t high_registers;     /* how many savable ones there are from JSYM_MAX_REGISTERS on */
    uint64_t general_registers; /* one bit each: 8 bytes wide, and fit to base the CFA on */
    uint64_t savable_registers; /* one bit each */
    uint64_t signature_bits;    /* of a return address, which pointer authentication may set */
    int8_t entry_cfa_distance;  /* from the stack pointer, in a function just called */
    int8_t entry_return_slot;   /* the return address, from the CFA; 0 if it is in a register */
    uint8_t instruction_alignment;
    struct jsym_trap traps[JSYM_MAX_TRAPS];
    uint16_t signal_context_pc; /* the offset of the program counter in Linux's ucontext_t */
    /* The standard frame of <jitsym.h>. */
    struct {
        uint8_t allocated, saved, linked; /* where those steps of the prologue end */
        uint8_t reloaded, freed;          /* and those of the epilogue */
        uint8_t cfa_distance;             /* from the frame pointer */
    } frame;
    struct {
        const char *target;
        uint32_t arch, mach; /* as binutils 2.44 numbers them */
    } bfd;
};

#define JSYM_BITS(first, last) ((UINT64_C(2) << (last)) - (UINT64_C(1) << (first)))

/* The rows are in this header so that the host's facts become constants in the builder. */
static const struct jsym_arch jsym_x86_64 = {
    .elf_machine = EM_X86_64,
    .stack_pointer = 7,
    .frame_pointer = 6,
    .program_counter = 16,
    .return_column = 16,
    .flags_register = 49,
    .general_registers = JSYM_BITS(0, 15),
    .savable_registers = JSYM_BITS(0, 6) | JSYM_BITS(8, 32),
    .entry_cfa_distance = 8,
    .entry_return_slot = -8,
    .instruction_alignment = 1,
    .traps = {{1, {0xcc}}},
    .signal_context_pc = 168,
    .frame = {1, 1, 4, 1, 1, 16},
    .bfd = {"elf64-x86-64", 8, 8},
};

static const struct jsym_arch jsym_aarch64 = {
    .elf_machine = EM_AARCH64,
    .stack_pointer = 31,
    .frame_pointer = 29,
    .program_counter = 32,
    .return_column = 30,
    .flags_register = JSYM_NO_REGISTER,
    .high_registers = 32,
    .general_registers = JSYM_BITS(0, 31),
    .savable_registers = JSYM_BITS(0, 30),
    .signature_bits = JSYM_BITS(48, 63),
    .instruction_alignment = 4,
    .traps = {{4, {0x00, 0x00, 0x20, 0xd4}}},
    .signal_context_pc = 440,
    .frame = {4, 4, 8, 4, 4, 16},
    .bfd = {"elf64-littleaarch64", 79, 0},
};

static const struct jsym_arch jsym_riscv64 = {
    .elf_machine = EM_RISCV,
    .elf_flags = EF_RISCV_RVC | EF_RISCV_FLOAT_ABI_DOUBLE,
    .stack_pointer = 2,
    .frame_pointer = 8,
    .program_counter = JSYM_NO_REGISTER,
    .return_column = 1,
    .flags_register = JSYM_NO_REGISTER,
    .general_registers = JSYM_BITS(1, 31),
    .savable_registers = JSYM_BITS(1, 1) | JSYM_BITS(3, 63),
    .instruction_alignment = 2,
    .traps = {{4, {0x73, 0x00, 0x10, 0x00}}, {2, {0x02, 0x90}}},
    .signal_context_pc = 176,
    .frame = {4, 12, 16, 8, 12, 0},
    .bfd = {"elf64-littleriscv", 63, 164},
};

#if defined(__x86_64__)
#define jsym_host_arch (&jsym_x86_64)
#elif defined(__aarch64__)
#define jsym_host_arch (&jsym_aarch64)
#elif defined(__riscv) && __riscv_xlen == 64
#define jsym_host_arch (&jsym_riscv64)
#else
#error "format/arch.h has no row for this architecture"
#endif

/* The size of the host's trap instruction with which the `available` bytes begin, or 0. */
static inline size_t jsym_trap_size(const uint8_t *code, size_t available)
{
    for (size_t i = 0; i < JSYM_MAX_TRAPS; i++) {
        const struct jsym_trap *trap = &jsym_host_arch->traps[i];
        if (trap->size && trap->size <= available && memcmp(code, trap->bytes, trap->size) == 0)
            return trap->size;
    }
    return 0;
}

/* Stores eight bytes with one instruction, wherever they lie. */
static inline void jsym_store_word(void *place, uint64_t value)
{
#ifdef __riscv
    /* Compilers split an unaligned store here, though Linux lets a program make one. */
    __asm__ volatile("sd %1, 0(%0)" : : "r"(place), "r"(value) : "memory");
#else
    typedef uint64_t unaligned_word __attribute__((aligned(1), may_alias));
    *(volatile unaligned_word *)place = value;
#endif
}

/* NULL if jitsym does not know the machine. */
const struct jsym_arch *jsym_arch_for_machine(unsigned elf_machine);

static inline int jsym_register_in(uint64_t set, unsigned reg)
{
    return reg < JSYM_MAX_REGISTERS && (set >> reg & 1);
}

static inline int jsym_is_savable(const struct jsym_arch *arch, unsigned reg)
{
    return jsym_register_in(arch->savable_registers, reg) ||
           reg - JSYM_MAX_REGISTERS < arch->high_registers;
}

static inline int jsym_can_be_held_in(const struct jsym_arch *arch, unsigned reg, unsigned holder)
{
    uint64_t words = arch->general_registers & arch->savable_registers;

    return (jsym_register_in(words, reg) || reg == arch->return_column) &&
           jsym_register_in(words, holder);
}

#endif
