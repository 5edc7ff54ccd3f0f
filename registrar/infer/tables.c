#include "registrar/infer/tables.h"

#include <string.h>

struct jsym_origin jsym_origin_of(const struct jsym_origins *origins, unsigned reg)
{
    return reg != JSYM_NO_REGISTER && origins->written & JSYM_BIT(reg) ? origins->of[reg]
                                                                       : (struct jsym_origin){0};
}

static uint32_t label_in(const struct jsym_origins *origins, unsigned reg)
{
    if (reg == JSYM_NO_REGISTER)
        return JSYM_OUTSIDE;
    if (origins->written & JSYM_BIT(reg))
        return origins->of[reg].kind == JSYM_LABEL ? origins->of[reg].place : JSYM_OUTSIDE;
    return origins->labelled & JSYM_BIT(reg) ? origins->last_label[reg] : JSYM_OUTSIDE;
}

static struct jsym_origin element(const struct jsym_origins *origins,
                                  const struct jsym_effect *load)
{
    uint32_t start = load->base == JSYM_NO_REGISTER ? 0 : label_in(origins, load->base);

    if (start == JSYM_OUTSIDE || load->value == INT32_MAX)
        return (struct jsym_origin){.kind = JSYM_COMPUTED};
    return (struct jsym_origin){.kind = JSYM_FROM_TABLE,
                                .place = start + (uint32_t)load->value,
                                .base = JSYM_OUTSIDE,
                                .width = load->size,
                                .is_signed = load->is_signed};
}

static struct jsym_origin sum(const struct jsym_origins *origins, const struct jsym_effect *add)
{
    bool entry_is_other = jsym_origin_of(origins, add->other).kind == JSYM_FROM_TABLE;
    struct jsym_origin table = jsym_origin_of(origins, entry_is_other ? add->other : add->base);
    uint32_t base = label_in(origins, entry_is_other ? add->base : add->other);

    if (table.kind != JSYM_FROM_TABLE || table.base != JSYM_OUTSIDE || base == JSYM_OUTSIDE ||
        (add->size && add->size < table.width) || (add->shift && !entry_is_other))
        return (struct jsym_origin){.kind = JSYM_COMPUTED};
    table.base = base;
    table.shift = add->shift;
    if (add->size == table.width)
        table.is_signed = add->is_signed;
    return table;
}

void jsym_track_origins(struct jsym_origins *origins, const struct jsym_instruction *instruction)
{
    for (unsigned i = 0; i < instruction->effect_count; i++) {
        const struct jsym_effect *effect = &instruction->effects[i];
        struct jsym_origin origin = {0};

        if (effect->kind == JSYM_STORE || effect->reg == JSYM_NO_REGISTER)
            continue;
        if (effect->kind == JSYM_ADDRESS) {
            origin = (struct jsym_origin){.kind = JSYM_LABEL, .place = (uint32_t)effect->value};
            origins->last_label[effect->reg] = origin.place;
            origins->labelled |= JSYM_BIT(effect->reg);
        } else if (effect->kind == JSYM_LOAD_ELEMENT) {
            origin = element(origins, effect);
        } else if (effect->kind == JSYM_SUM) {
            origin = sum(origins, effect);
        } else if (effect->kind == JSYM_COPY && !effect->value) {
            origin = jsym_origin_of(origins, effect->base);
        }
        origins->of[effect->reg] = origin;
        origins->written |= JSYM_BIT(effect->reg);
    }
    origins->written |= instruction->clobbers;
    for (uint64_t set = instruction->clobbers; set;)
        origins->of[jsym_take_register(&set)].kind = JSYM_OPAQUE;
}

uint32_t jsym_read_entry(const struct jsym_code *code, const struct jsym_origin *table)
{
    uint64_t entry = 0;

    if (!table->width || table->width > sizeof entry ||
        (uint64_t)table->place + table->width > code->size)
        return JSYM_OUTSIDE;
    memcpy(&entry, code->bytes + table->place, table->width);
    if (table->is_signed) {
        uint64_t sign = UINT64_C(1) << (8 * table->width - 1);
        entry = (entry ^ sign) - sign;
    }
    if (table->base != JSYM_OUTSIDE)
        entry = code->address + table->base + (entry << table->shift);
    return jsym_offset_of(code, entry);
}
