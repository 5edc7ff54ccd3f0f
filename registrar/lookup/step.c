#include "registrar/lookup/step.h"

#include "registrar/lookup/checkpoints.h"
#include "registrar/support/sized_result.h"

/* Where Linux's ucontext_t has the general registers. */
static const struct context_layout {
    uint16_t elf_machine;
    uint16_t offset;      /* of an array of words */
    const uint8_t *order; /* each register's place in it; NULL: its DWARF number */
} layouts[] = {
    {EM_X86_64, 40, (const uint8_t[]){13, 12, 14, 11, 9, 8, 10, 15, 0, 1, 2, 3, 4, 5, 6, 7}},
    {EM_AARCH64, 184, NULL},
    {EM_RISCV, 176, NULL},
};

static bool is_frame(const jitsym_frame *frame)
{
    return jsym_has_known_size(frame, JSYM_SIZE_THROUGH(jitsym_frame, stack_size));
}

static bool read_stack(const jitsym_frame *frame, struct jsym_pages *pages, uintptr_t address,
                       uintptr_t *value)
{
    if (pages)
        return jsym_read_word(pages, address, value);
    if (frame->stack_size &&
        (frame->stack_size < sizeof *value ||
         address - (uintptr_t)frame->stack > frame->stack_size - sizeof *value))
        return false;
    *value = jsym_word_at(address);
    return true;
}

bool jsym_read_context(jitsym_frame *frame, uintptr_t context, struct jsym_pages *pages)
{
    const struct jsym_arch *arch = jsym_host_arch;
    const struct context_layout *layout = layouts;

    while (layout->elf_machine != arch->elf_machine)
        layout++;
    size_t end = layout->offset + sizeof frame->registers + sizeof frame->pc;
    if (pages && !(jsym_is_readable(pages, context) && jsym_is_readable(pages, context + end - 1)))
        return false;
    frame->pc = (const void *)jsym_word_at(context + arch->signal_context_pc);
    for (unsigned reg = 0; reg < JSYM_FRAME_REGISTERS; reg++) {
        frame->registers[reg] = 0;
        if (!jsym_register_in(arch->general_registers, reg))
            continue;
        size_t offset =
            layout->offset + sizeof(uintptr_t) * (layout->order ? layout->order[reg] : reg);
        if (offset != arch->signal_context_pc) /* RISC-V keeps it in the place of x0 */
            frame->registers[reg] = jsym_word_at(context + offset);
    }
    return true;
}

jitsym_status jitsym_frame_from_context(jitsym_frame *frame, const void *context)
{
    if (!is_frame(frame) || !context)
        return JITSYM_ERROR_INVALID_ARGUMENT;
    jsym_read_context(frame, (uintptr_t)context, NULL);
    return JITSYM_OK;
}

/* The reading ends before the stack is read, so that a handler may jump out of a fault there. */
jitsym_status jsym_find_rules(uintptr_t pc, struct jsym_frame_rules *rules)
{
    const struct jsym_copy *copy;

    if (jsym_is_outside_all_copies(pc))
        return JITSYM_ERROR_NOT_GENERATED_CODE;
    struct jsym_reading reading = jsym_begin_reading();
    jitsym_status status = jsym_find_copy(pc, &copy);
    if (!status &&
        !(copy->shape && jsym_copy_rules_at(copy, (uint32_t)(pc - copy->function.start), rules)))
        status = JITSYM_ERROR_NO_UNWIND_RULES;
    jsym_end_reading(reading);
    return status;
}

jitsym_status jsym_step_by(const struct jsym_frame_rules *rules, jitsym_frame *frame,
                           struct jsym_pages *pages)
{
    const struct jsym_arch *arch = jsym_host_arch;
    uintptr_t cfa = frame->registers[rules->cfa_reg] + (uintptr_t)rules->cfa_distance;
    uintptr_t caller[JSYM_FRAME_REGISTERS];

    if (jsym_register_in(rules->undefined, arch->return_column))
        return JITSYM_ERROR_NO_CALLER;
    if (rules->cfa_is_loaded) {
        if (!read_stack(frame, pages, cfa, &cfa))
            return JITSYM_ERROR_BAD_FRAME;
        cfa += rules->cfa_addend;
    }
    memcpy(caller, frame->registers, sizeof caller);
    uint64_t changed = rules->held | rules->undefined | rules->saved;
    uint64_t tracked = arch->general_registers | UINT64_C(1) << arch->return_column;
    for (uint64_t left = changed & tracked; left; left &= left - 1) {
        unsigned reg = (unsigned)__builtin_ctzll(left);
        if (jsym_register_in(rules->held, reg))
            caller[reg] = frame->registers[rules->holder[reg]];
        if (jsym_register_in(rules->undefined, reg))
            caller[reg] = 0;
        if (jsym_register_in(rules->saved, reg) &&
            !read_stack(frame, pages, cfa + (uintptr_t)rules->from_cfa[reg], &caller[reg]))
            return JITSYM_ERROR_BAD_FRAME;
    }
    caller[arch->stack_pointer] = cfa;

    uintptr_t return_address = jsym_without_signature(caller[arch->return_column]);
    if (!return_address)
        return JITSYM_ERROR_NO_CALLER;
    if (return_address - 1 == (uintptr_t)frame->pc &&
        (cfa == frame->registers[arch->stack_pointer] ||
         !jsym_register_in(rules->saved, arch->return_column)))
        return JITSYM_ERROR_BAD_FRAME;
    frame->pc = (const void *)(return_address - 1);
    memcpy(frame->registers, caller, sizeof caller);
    return JITSYM_OK;
}

jitsym_status jitsym_step(jitsym_frame *frame)
{
    struct jsym_frame_rules rules;

    if (!is_frame(frame))
        return JITSYM_ERROR_INVALID_ARGUMENT;
    jitsym_status status = jsym_find_rules((uintptr_t)frame->pc, &rules);
    if (status == JITSYM_ERROR_NO_UNWIND_RULES)
        return JITSYM_ERROR_NO_CALLER;
    return status ? status : jsym_step_by(&rules, frame, NULL);
}
