/* The builder's rarer unwind rules, and the shorthand for a standard frame. */
#include "registrar/builder/builder.h"
#include "registrar/support/memory.h"

static jitsym_status known_if(bool known)
{
    return known ? JITSYM_OK : JITSYM_ERROR_UNKNOWN_REGISTER;
}

void jitsym_held_in(jitsym_builder *b, uint32_t offset, unsigned reg, unsigned holder)
{
    jsym_builder_add_step(b, offset, jsym_step(JSYM_RULE_HELD, reg, (int32_t)holder),
                          known_if(jsym_can_be_held_in(jsym_host_arch, reg, holder)));
}

void jitsym_undefined(jitsym_builder *b, uint32_t offset, unsigned reg)
{
    jsym_builder_add_step(b, offset, jsym_step(JSYM_RULE_UNDEFINED, reg, 0),
                          known_if(jsym_is_savable(jsym_host_arch, reg)));
}

void jitsym_outermost(jitsym_builder *b, uint32_t offset)
{
    jitsym_undefined(b, offset, jsym_host_arch->return_column);
}

void jitsym_cfa_loaded(jitsym_builder *b, uint32_t offset, unsigned reg, int32_t distance,
                       uint32_t addend)
{
    jsym_builder_add_step(b, offset, jsym_loaded_cfa_step(reg, distance, (uint16_t)addend),
                          addend > JITSYM_MAX_CFA_ADDEND
                              ? JITSYM_ERROR_OUT_OF_RANGE
                              : known_if(jsym_register_in(jsym_host_arch->general_registers, reg)));
}

void jitsym_as_at_entry(jitsym_builder *b, uint32_t offset)
{
    jsym_builder_add_step(b, offset, jsym_step(JSYM_RULE_AS_AT_ENTRY, 0, 0), JITSYM_OK);
}

void jitsym_personality(jitsym_builder *b, void (*routine)(void), const void *lsda)
{
    struct jsym_personality personality = {(uintptr_t)routine, (uintptr_t)lsda};

    if (!b || b->closed)
        return;
    /* No other section is added before the commit, so this replaces only an earlier call's. */
    b->sections_length = 0;
    b->flags &= ~(uint32_t)JSYM_HAS_SECTIONS;
    if (routine) {
        jsym_builder_add_section(b, JSYM_SECTION_PERSONALITY, &personality, sizeof personality);
    } else {
        jsym_free(b->sections);
        b->sections = NULL;
    }
}

/* The standard frame --------------------------------------------------------------------------- */

/* Everywhere it is the return address, and below that the caller's frame pointer. */
enum { RETURN_SLOT = -8, FRAME_POINTER_SLOT = -16, FRAME_SIZE = 16 };

static void note_frame_saved(jitsym_builder *b, uint32_t offset)
{
    const struct jsym_arch *arch = jsym_host_arch;

    jitsym_saved(b, offset, arch->frame_pointer, FRAME_POINTER_SLOT);
    if (!arch->entry_return_slot)
        jitsym_saved(b, offset, arch->return_column, RETURN_SLOT);
}

void jitsym_frame_prologue(jitsym_builder *b, uint32_t start)
{
    const struct jsym_arch *arch = jsym_host_arch;

    if (start > UINT32_MAX - arch->frame.linked) {
        jsym_builder_add_step(b, start, 0, JITSYM_ERROR_OFFSET_PAST_END);
        return;
    }
    jitsym_cfa(b, start + arch->frame.allocated, arch->stack_pointer, FRAME_SIZE);
    note_frame_saved(b, start + arch->frame.saved);
    jitsym_cfa(b, start + arch->frame.linked, arch->frame_pointer, arch->frame.cfa_distance);
}

void jitsym_frame_epilogue(jitsym_builder *b, uint32_t start, uint32_t end)
{
    const struct jsym_arch *arch = jsym_host_arch;

    if (end <= (uint64_t)start + arch->frame.freed) {
        jsym_builder_add_step(b, start, 0, JITSYM_ERROR_INVALID_ARGUMENT);
        return;
    }
    uint32_t reloaded = start + arch->frame.reloaded;
    if (arch->frame.reloaded != arch->frame.freed)
        jitsym_cfa(b, reloaded, arch->stack_pointer, FRAME_SIZE);
    jitsym_restored(b, reloaded, arch->frame_pointer);
    if (!arch->entry_return_slot)
        jitsym_restored(b, reloaded, arch->return_column);
    jitsym_cfa(b, start + arch->frame.freed, arch->stack_pointer, arch->entry_cfa_distance);

    note_frame_saved(b, end);
    jitsym_cfa(b, end, arch->frame_pointer, arch->frame.cfa_distance);
}
