#include "registrar/infer/spills.h"

#include <string.h>

enum { WORD = 8 };

static void drop(struct jsym_spills *spills, uint32_t i)
{
    spills->count--;
    memmove(&spills->of[i], &spills->of[i + 1], (spills->count - i) * sizeof *spills->of);
}

void jsym_add_spill(struct jsym_spills *spills, struct jsym_spill spill)
{
    if (spills->count < JSYM_MAX_SPILLS)
        spills->of[spills->count++] = spill;
}

const struct jsym_spill *jsym_find_spill(const struct jsym_spills *spills, unsigned base,
                                         int64_t distance)
{
    for (uint32_t i = 0; i < spills->count; i++)
        if (spills->of[i].base == base && spills->of[i].distance == distance)
            return &spills->of[i];
    return NULL;
}

void jsym_overwrite_spills(struct jsym_spills *spills, unsigned base, int64_t from, int64_t to)
{
    for (uint32_t i = spills->count; i--;) {
        int64_t distance = spills->of[i].distance;
        if (spills->of[i].base == base && from < distance + WORD && distance < to)
            drop(spills, i);
    }
}

void jsym_rebase_spills(struct jsym_spills *spills, unsigned base, int32_t amount)
{
    for (uint32_t i = spills->count; i--;) {
        int32_t *distance = &spills->of[i].distance;
        if (spills->of[i].base == base &&
            (amount == INT32_MAX || __builtin_sub_overflow(*distance, amount, distance)))
            drop(spills, i);
    }
}

void jsym_forget_spills(struct jsym_spills *spills, uint64_t bases)
{
    for (uint32_t i = spills->count; i--;)
        if (bases >> spills->of[i].base & 1)
            drop(spills, i);
}

bool jsym_meet_spills(struct jsym_spills *spills, const struct jsym_spills *other)
{
    uint32_t count = spills->count;

    for (uint32_t i = count; i--;) {
        const struct jsym_spill *spill = &spills->of[i];
        const struct jsym_spill *twin = jsym_find_spill(other, spill->base, spill->distance);
        if (!twin || twin->from_cfa != spill->from_cfa)
            drop(spills, i);
    }
    return spills->count != count;
}
