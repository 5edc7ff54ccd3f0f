/* The Linux Standard Base has the layout, under "Exception Frames". */
#include "registrar/object/personality.h"

#include "registrar/object/numbers.h"
#include "registrar/support/code_bytes.h"

#include <jitsym/extend.h>

enum { FORMAT_MASK = 0x0f, INDIRECT = 0x80 };

struct pointer {
    unsigned encoding;
    uint64_t field;  /* where it is stored */
    uint64_t target; /* 0: it is null, or its symbol is not defined in the object */
};

/* 0 for an encoding that compilers do not use. */
static size_t size_of(unsigned encoding)
{
    if (encoding & ~(unsigned)(FORMAT_MASK | DW_EH_PE_pcrel | INDIRECT))
        return 0;
    switch (encoding & FORMAT_MASK) {
    case DW_EH_PE_udata4:
    case DW_EH_PE_sdata4:
        return 4;
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return 8;
    default:
        return 0;
    }
}

static uint64_t decode(unsigned encoding, uint64_t stored, uint64_t field)
{
    if ((encoding & FORMAT_MASK) == DW_EH_PE_sdata4)
        stored = (uint64_t)(int32_t)stored;
    return stored && encoding & DW_EH_PE_pcrel ? stored + field : stored;
}

/* `at` is a part of `data`. The addresses are link addresses. */
static struct pointer get_pointer(const struct jsym_augmentation_data *data, struct jsym_cursor *at,
                                  unsigned encoding)
{
    uint64_t field = data->link_address + (jsym_left(&data->bytes) - jsym_left(at));

    if (!size_of(encoding))
        jsym_fail(at);
    return (struct pointer){encoding, field,
                            decode(encoding, jsym_get_fixed(at, size_of(encoding)), field)};
}

static bool read_pointers(const struct jsym_frame_entry *entry, struct pointer *routine,
                          struct pointer *lsda)
{
    struct jsym_cursor cie = entry->cie_data.bytes;
    struct jsym_cursor fde = entry->fde_data.bytes;

    if (entry->augmentation[0] != 'z')
        return false;
    for (const char *letter = entry->augmentation + 1; *letter; letter++) {
        if (!strchr("PLR", *letter))
            return false;
        unsigned encoding = jsym_get_u8(&cie);
        if (*letter == 'P')
            *routine = get_pointer(&entry->cie_data, &cie, encoding);
        else if (*letter == 'L' && encoding != DW_EH_PE_omit)
            *lsda = get_pointer(&entry->fde_data, &fde, encoding);
    }
    return !cie.failed && !fde.failed && !(lsda->encoding & INDIRECT);
}

/* 0 if that is in no loaded section. */
static uint64_t load_address_of(struct jsym_personalities *state, uint64_t link_address)
{
    const struct jsym_elf *elf = state->elf;

    for (size_t tried = 0; link_address && tried < elf->section_count; tried++) {
        const Elf64_Shdr *section = &elf->sections[state->section];
        uint64_t offset = link_address - elf->link_addresses[state->section];
        if (section->sh_flags & SHF_ALLOC && section->sh_type != SHT_NOBITS &&
            offset < section->sh_size)
            return section->sh_addr ? section->sh_addr + offset : 0;
        state->section = (state->section + 1) % elf->section_count;
    }
    return 0;
}

/* 0 if there is no memory there. */
static uint64_t read_loaded(uint64_t address, size_t size)
{
    uint64_t value = 0;

    return address && jsym_read_if_readable(&value, (const void *)address, size) == size ? value
                                                                                         : 0;
}

/* Only the JIT's linker knows what an undefined symbol means, so its work is read back. Until it
 * has relocated the object, that gives 0. */
static uint64_t find_routine(struct jsym_personalities *state, struct pointer pointer)
{
    uint64_t target = load_address_of(state, pointer.target);

    if (!pointer.target) {
        uint64_t field = load_address_of(state, pointer.field);
        target = decode(pointer.encoding, read_loaded(field, size_of(pointer.encoding)), field);
    }
    return pointer.encoding & INDIRECT ? read_loaded(target, sizeof target) : target;
}

void jsym_pass_personality(struct jsym_personalities *state, const struct jsym_frame_entry *entry,
                           jitsym_builder *b)
{
    struct pointer routine = {0};
    struct pointer lsda = {0};

    if (!entry->augmentation || !jitsym_is_recording(b))
        return;
    if (!read_pointers(entry, &routine, &lsda)) {
        jitsym_omit_from_unwind(b);
        return;
    }
    if (state->routine_field != routine.field)
        state->routine = find_routine(state, routine);
    state->routine_field = routine.field;

    uint64_t loaded_lsda = load_address_of(state, lsda.target);
    if (state->routine && (loaded_lsda || !lsda.target))
        jitsym_personality(b, (void (*)(void))state->routine, (const void *)loaded_lsda);
    else
        jitsym_omit_from_unwind(b);
}
