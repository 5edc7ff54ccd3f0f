#include "registrar/symfile/dwarf_frame.h"

#include "format/rules.h"
#include "registrar/core/shared.h"
#include "registrar/symfile/image.h"

enum { LENGTH_FIELD = 4, FDE_START = 8, FDE_SIZE = 16, FDE_HEADER = 24, ENTRY_ALIGNMENT = 8 };

static uint64_t last_word(const uint8_t *end)
{
    uint64_t word;
    memcpy(&word, end - sizeof word, sizeof word);
    return word;
}

/* Pads the entry that began at `entry`, and fills in its length. */
static inline uint8_t *finish_entry(uint8_t *entry, uint8_t *out)
{
    size_t padding = (size_t)(entry - out) % ENTRY_ALIGNMENT;

    if (padding) /* one store: the entry's last word, shifted to end in DW_CFA_nop, which is zero */
        out = jsym_put_u64(out + padding - ENTRY_ALIGNMENT, last_word(out) >> 8 * padding);
    jsym_put_u32(entry, (uint32_t)(out - entry - LENGTH_FIELD));
    return out;
}

/* `mark` is what tells a CIE from an FDE. */
static uint8_t *put_cie_header(uint8_t *out, uint32_t mark, const char *augmentation)
{
    out = jsym_put_u32(out + LENGTH_FIELD, mark);
    *out++ = 1; /* version */
    out = jsym_put_bytes(out, augmentation, strlen(augmentation) + 1);
    *out++ = 1; /* code alignment */
    out = jsym_put_sleb(out, JSYM_RULE_DATA_ALIGNMENT);
    *out++ = jsym_host_arch->return_column;
    return out;
}

static uint8_t *put_entry_rules(uint8_t *out)
{
    const struct jsym_arch *arch = jsym_host_arch;

    *out++ = DW_CFA_def_cfa;
    *out++ = arch->stack_pointer;
    *out++ = (uint8_t)arch->entry_cfa_distance;
    if (arch->entry_return_slot) {
        *out++ = DW_CFA_offset | arch->return_column;
        *out++ = (uint8_t)(arch->entry_return_slot * JSYM_RULE_DATA_ALIGNMENT);
    }
    return out;
}

uint8_t *jsym_put_cie(uint8_t *out)
{
    const struct jsym_arch *arch = jsym_host_arch;
    uint8_t *entry = out;

    out = put_entry_rules(put_cie_header(out, UINT32_MAX, ""));
    /* GDB complains of a DW_CFA_restore whose register has no rule here. */
    for (uint64_t left = arch->general_registers & arch->savable_registers; left;
         left &= left - 1) {
        *out++ = DW_CFA_same_value;
        *out++ = (uint8_t)__builtin_ctzll(left);
    }
    return finish_entry(entry, out);
}

static uint8_t *put_advance(uint8_t *out, uint32_t distance)
{
    if (distance < DW_CFA_advance_loc) {
        *out = (uint8_t)(DW_CFA_advance_loc | distance);
        return out + (distance != 0);
    }
    if (distance <= UINT8_MAX) {
        *out++ = DW_CFA_advance_loc1;
        *out++ = (uint8_t)distance;
        return out;
    }
    *out++ = distance <= UINT16_MAX ? DW_CFA_advance_loc2 : DW_CFA_advance_loc4;
    return distance <= UINT16_MAX ? jsym_put_u16(out, (uint16_t)distance)
                                  : jsym_put_u32(out, distance);
}

__attribute__((noinline, cold)) static bool first_cfa_is_moved(const jitsym_function *function)
{
    const struct jsym_arch *arch = jsym_host_arch;
    const struct jsym_shared *shape = jsym_shared_item(function->shape_id);
    const uint8_t *gap = function->record + function->gaps;
    bool is_moved = false;

    for (size_t i = 0; i < shape->key_length / sizeof(uint64_t); i++) {
        struct jsym_rule rule = jsym_rule_of_step(shape->bytes, i);
        if (rule.offset == JSYM_STARTS_PHRASE ? jsym_take_uleb(&gap) : rule.offset)
            break;
        if (rule.kind == JSYM_RULE_CFA)
            is_moved = rule.reg != arch->stack_pointer || rule.value != arch->entry_cfa_distance;
    }
    return is_moved;
}

/* On x86-64, LLDB 14 takes code that starts inside a usual frame, as a cold piece does, for a
 * function just called, and unwinds it by its instructions. It trusts an FDE whose first row looks
 * unusual, so there the return address is found by an expression. */
enum { UNUSUAL_START_BYTES = 5 };

static inline bool may_need_unusual_start(const jitsym_function *function)
{
    return jsym_host_arch->entry_return_slot && !function->record[function->gaps];
}

static uint8_t *put_unusual_start(uint8_t *out)
{
    *out++ = DW_CFA_expression;
    *out++ = jsym_host_arch->return_column;
    *out++ = 2; /* the length of what follows, which starts with the CFA on the stack */
    *out++ = (uint8_t)(DW_OP_lit0 - jsym_host_arch->entry_return_slot);
    *out++ = DW_OP_minus;
    return out;
}

size_t jsym_fde_bound(const jitsym_function *function)
{
    /* An advance takes the place of a phrase's length byte and its gap. Only that of a three-byte
     * gap can be longer than those, by one. */
    size_t gaps = function->lines - function->gaps;
    size_t bytes = FDE_HEADER + jsym_shared_item(function->shape_id)->length + gaps + gaps / 3;

    if (__builtin_expect(may_need_unusual_start(function), 0))
        bytes += UNUSUAL_START_BYTES;
    return (bytes + ENTRY_ALIGNMENT - 1) / ENTRY_ALIGNMENT * ENTRY_ALIGNMENT;
}

static inline uint8_t *put_rules(uint8_t *out, const jitsym_function *function)
{
    const struct jsym_shared *shape = jsym_shared_item(function->shape_id);
    const uint8_t *end = shape->value + shape->length;
    const uint8_t *gap = function->record + function->gaps;

    for (const uint8_t *phrase = shape->value; phrase < end; phrase += 1 + *phrase)
        out = jsym_put_short_bytes(put_advance(out, jsym_take_uleb(&gap)), phrase + 1, *phrase);
    return out;
}

uint8_t *jsym_put_fde(uint8_t *out, const jitsym_function *function)
{
    uint8_t *entry = out;

    out = jsym_put_u32(out + LENGTH_FIELD, 0); /* the CIE's offset */
    out = jsym_put_u64(out, function->start);
    out = jsym_put_u64(out, function->size);
    if (__builtin_expect(may_need_unusual_start(function), 0) && first_cfa_is_moved(function))
        out = put_unusual_start(out);
    return finish_entry(entry, put_rules(out, function));
}

void jsym_erase_fde(uint8_t *fde)
{
    jsym_store_at_once(fde + FDE_SIZE, 0);
    /* A search by address must not land here in place of a later function at the same address. */
    jsym_store_at_once(fde + FDE_START, 0);
}

/* .eh_frame ------------------------------------------------------------------------------------ */

uint8_t *jsym_put_eh_cie(uint8_t *out, const struct jsym_personality *personality)
{
    uint8_t *entry = out;
    uint8_t *data_length = put_cie_header(out, 0, personality ? "zPLR" : "zR");

    out = data_length + 1;
    if (personality) {
        *out++ = DW_EH_PE_absptr;
        out = jsym_put_u64(out, personality->routine);
        *out++ = DW_EH_PE_absptr; /* of the LSDA */
    }
    *out++ = DW_EH_PE_pcrel | DW_EH_PE_sdata8;
    *data_length = (uint8_t)(out - data_length - 1);
    return finish_entry(entry, put_entry_rules(out));
}

size_t jsym_eh_fde_bound(const jitsym_function *function)
{
    return jsym_fde_bound(function) + ENTRY_ALIGNMENT;
}

uint8_t *jsym_put_eh_fde(uint8_t *out, const jitsym_function *function,
                         const struct jsym_personality *personality)
{
    uint8_t *entry = out;

    out = jsym_put_u64(out + FDE_SIZE, function->size);
    *out++ = personality ? sizeof personality->lsda : 0; /* the length of the augmentation's data */
    if (personality)
        out = jsym_put_u64(out, personality->lsda);
    return finish_entry(entry, put_rules(out, function));
}

void jsym_place_eh_fde(uint8_t *fde, const uint8_t *cie, uintptr_t cie_address, uintptr_t code)
{
    size_t offset = (size_t)(fde - cie);

    jsym_put_u32(fde + LENGTH_FIELD, (uint32_t)(offset + LENGTH_FIELD));
    jsym_put_u64(fde + FDE_START, code - (cie_address + offset + FDE_START));
}
