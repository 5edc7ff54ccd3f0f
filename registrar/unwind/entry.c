#include "registrar/unwind/entry.h"

#include "registrar/symfile/dwarf_frame.h"

#include <elf.h>

/* Both libunwinds (LLVM 14 to 19, nongnu 1.6) give up on a frame with a rule for an xmm register.
 * No caller expects to get one back, and libgcc ignores them. */
static void erase_xmm_rules(uint8_t *fde, const jitsym_function *function)
{
    enum { AUGMENTATION_LENGTH = 24 };
    struct jsym_rule_reader reader = jsym_function_read_rules(function);
    uint8_t *at = fde + AUGMENTATION_LENGTH + 1 + fde[AUGMENTATION_LENGTH];

    /* The FDE has the bytes of each phrase, but an advance, if any, in the place of its length. */
    for (;;) {
        bool starts_phrase = !jsym_left(&reader.phrase);
        const uint8_t *rule = reader.phrase.at + starts_phrase;
        uint32_t offset_before = reader.rule.offset;

        if (!jsym_next_rule(&reader))
            return;
        if (starts_phrase && reader.rule.offset != offset_before)
            at += *at > DW_CFA_advance_loc4 ? 1 : 1 + (1 << (*at - DW_CFA_advance_loc1));
        size_t length = (size_t)(reader.phrase.at - rule);
        size_t prefix = *rule == DW_CFA_remember_state || *rule >> 6 == DW_CFA_advance_loc >> 6;
        if (reader.rule.reg > jsym_host_arch->return_column)
            memset(at + prefix, DW_CFA_nop, length - prefix);
        at += length;
    }
}

static const struct jsym_personality *personality_of(const jitsym_function *function,
                                                     struct jsym_personality *storage)
{
    struct jsym_cursor section = jsym_function_section(function, JSYM_SECTION_PERSONALITY);

    return jsym_left(&section) ? memcpy(storage, section.at, sizeof *storage) : NULL;
}

size_t jsym_unwind_entry_bound(const jitsym_function *function)
{
    _Alignas(8) uint8_t cie[JSYM_MAX_CIE_BYTES];
    struct jsym_personality storage;
    const struct jsym_personality *personality = personality_of(function, &storage);

    return sizeof(struct jsym_unwind_entry) + (size_t)(jsym_put_eh_cie(cie, personality) - cie) +
           jsym_eh_fde_bound(function) + (personality ? sizeof personality->lsda : 0) +
           sizeof(uint32_t);
}

void jsym_unwind_entry_init(struct jsym_unwind_entry *entry, const jitsym_function *function)
{
    struct jsym_personality storage;
    const struct jsym_personality *personality = personality_of(function, &storage);

    entry->start = function->start;
    entry->end = jsym_function_end(function);
    entry->fde = jsym_put_eh_cie(entry->cie, personality);
    jsym_put_u32(jsym_put_eh_fde(entry->fde, function, personality), 0);
    jsym_place_eh_fde(entry->fde, entry->cie, (uintptr_t)entry->cie, function->start);
    if (jsym_host_arch->elf_machine == EM_X86_64)
        erase_xmm_rules(entry->fde, function);
}
