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
    for (uint32_t i = spills->count; spills->count == JSYM_MAX_SPILLS && i--;)
        if (spills->of[i].is_pending)
            drop(spills, i);
    if (spills->count < JSYM_MAX_SPILLS)
        spills->of[spills->count++] = spill;
}

static const struct jsym_spill *find(const struct jsym_spills *spills, unsigned base,
                                     int64_t distance)
{
    for (uint32_t i = 0; i < spills->count; i++)
        if (spills->of[i].base == base && spills->of[i].distance == distance)
            return &spills->of[i];
    return NULL;
}

const struct jsym_spill *jsym_find_spill(const struct jsym_spills *spills, unsigned base,
                                         int64_t distance)
{
    const struct jsym_spill *found = find(spills, base, distance);

    return found && !found->is_pending ? found : NULL;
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

void jsym_copy_pending_spills(struct jsym_spills *spills, unsigned to, unsigned from,
                              int32_t amount, bool is_stack)
{
    struct jsym_spills old = *spills;

    for (struct jsym_spill *spill = old.of; spill < old.of + old.count; spill++) {
        if (spill->base != from || !spill->is_pending || amount == INT32_MAX ||
            __builtin_sub_overflow(spill->distance, amount, &spill->distance))
            continue;
        spill->base = (uint8_t)to;
        spill->is_pending = !is_stack;
        jsym_add_spill(spills, *spill);
    }
}

void jsym_forget_pending_spills(struct jsym_spills *spills)
{
    for (uint32_t i = spills->count; i--;)
        if (spills->of[i].is_pending)
            drop(spills, i);
}

bool jsym_meet_spills(struct jsym_spills *spills, const struct jsym_spills *other)
{
    uint32_t count = spills->count;

    for (uint32_t i = count; i--;) {
        const struct jsym_spill *spill = &spills->of[i];
        const struct jsym_spill *match = find(other, spill->base, spill->distance);
        if (!match || match->from_cfa != spill->from_cfa || match->is_pending != spill->is_pending)
            drop(spills, i);
    }
    return spills->count != count;
}
