#include "registrar/backtrace/known_code.h"

/* The first instructions of the code that a signal handler returns to, which has no usable rules in
 * musl, in QEMU and on AArch64. They ask for rt_sigreturn. */
static const struct {
    uint16_t elf_machine;
    uint16_t context; /* from the stack pointer */
    uint64_t code;
} signal_returns[] = {
    {EM_X86_64, 0, UINT64_C(0x0f0000000fc0c748)},
    {EM_AARCH64, 128, UINT64_C(0xd4000001d2801168)},
    {EM_RISCV, 128, UINT64_C(0x0000007308b00893)},
};

/* How the stubs of a PLT begin. Only GNU ld and gold give them rules, and only for a dynamically
 * linked x86-64 program. */
static const struct plt_stub {
    uint16_t elf_machine;
    uint16_t last; /* the offset of its last instruction */
    uint64_t mask, code;
} plt_stubs[] = {
    /* jmp *slot(%rip), also after bnd, endbr64 or both */
    {EM_X86_64, 0, 0xffff, 0x25ff},
    {EM_X86_64, 0, 0xffffff, 0x25fff2},
    {EM_X86_64, 0, UINT64_C(0xffffffffffff), UINT64_C(0x25fffa1e0ff3)},
    {EM_X86_64, 0, UINT64_C(0xffffffffffffff), UINT64_C(0x25fff2fa1e0ff3)},
    /* adrp x16; ldr x17, [x16] */
    {EM_AARCH64, 16, UINT64_C(0xffc003ff9f00001f), UINT64_C(0xf940021190000010)},
    /* auipc t3; ld t3, (t3) */
    {EM_RISCV, 8, UINT64_C(0x000fffff00000fff), UINT64_C(0x000e3e0300000e17)},
};

static bool is_in_plt_stub(uintptr_t pc, struct jsym_pages *pages)
{
    uintptr_t code;

    for (size_t i = 0; i < sizeof plt_stubs / sizeof *plt_stubs; i++) {
        const struct plt_stub *stub = &plt_stubs[i];
        if (stub->elf_machine != jsym_host_arch->elf_machine)
            continue;
        for (unsigned offset = 0; offset <= stub->last; offset += sizeof(uint32_t))
            if (jsym_read_word(pages, pc - offset, &code) && (code & stub->mask) == stub->code)
                return true;
    }
    return false;
}

/* For a frame that has changed nothing since it was called. */
static jitsym_status step_from_entry(struct jsym_walk *walk)
{
    struct jsym_frame_rules rules;

    walk->is_interrupted = false;
    jsym_entry_rules(jsym_host_arch, &rules);
    return jsym_step_by(&rules, &walk->frame, &walk->pages) ? JITSYM_ERROR_BAD_FRAME : JITSYM_OK;
}

jitsym_status jsym_step_without_rules(struct jsym_walk *walk)
{
    const struct jsym_arch *arch = jsym_host_arch;
    uintptr_t next = (uintptr_t)walk->frame.pc + !walk->is_interrupted;
    uintptr_t code;
    size_t row = 0;

    if (!jsym_is_readable(&walk->pages, next)) /* if interrupted, a call through a bad pointer */
        return walk->is_interrupted ? step_from_entry(walk) : JITSYM_ERROR_BAD_FRAME;
    while (signal_returns[row].elf_machine != arch->elf_machine)
        row++;
    if (!jsym_read_word(&walk->pages, next, &code) || code != signal_returns[row].code)
        return JITSYM_ERROR_NO_UNWIND_RULES;
    walk->is_interrupted = true;
    uintptr_t context = walk->frame.registers[arch->stack_pointer] + signal_returns[row].context;
    return jsym_read_context(&walk->frame, context, &walk->pages) ? JITSYM_OK
                                                                  : JITSYM_ERROR_BAD_FRAME;
}

jitsym_status jsym_step_in_object_without_rules(struct jsym_walk *walk)
{
    return walk->is_interrupted && is_in_plt_stub((uintptr_t)walk->frame.pc, &walk->pages)
               ? step_from_entry(walk)
               : jsym_step_without_rules(walk);
}

/* What assemblers pad with. */
static const struct nop {
    uint16_t elf_machine;
    uint8_t size;
    bool is_prefix;
    uint64_t code;
} nops[] = {
    {EM_X86_64, 1, true, 0x66},         {EM_X86_64, 1, true, 0x2e},
    {EM_X86_64, 1, false, 0x90},        {EM_X86_64, 3, false, 0x001f0f},
    {EM_X86_64, 4, false, 0x401f0f},    {EM_X86_64, 5, false, 0x441f0f},
    {EM_X86_64, 7, false, 0x801f0f},    {EM_X86_64, 8, false, 0x841f0f},
    {EM_AARCH64, 4, false, 0xd503201f},
};

static const struct nop *nop_at(uintptr_t address, struct jsym_pages *pages)
{
    uintptr_t code;

    if (!jsym_read_word(pages, address, &code))
        return NULL;
    for (size_t i = 0; i < sizeof nops / sizeof *nops; i++)
        if (nops[i].elf_machine == jsym_host_arch->elf_machine &&
            (code & UINT64_MAX >> (64 - 8 * nops[i].size)) == nops[i].code)
            return &nops[i];
    return NULL;
}

uintptr_t jsym_skip_nops(uintptr_t pc, struct jsym_pages *pages)
{
    enum { LONGEST_PADDING = 64 };
    uintptr_t next = pc;
    const struct nop *nop;

    for (uintptr_t at = pc; at - pc < LONGEST_PADDING && (nop = nop_at(at, pages));) {
        at += nop->size;
        next = nop->is_prefix ? next : at;
    }
    return next;
}
