#include "testsuite/unit/support/model.h"

#include "testsuite/unit/support/require.h"

#include <string.h>

struct stretch model_overlaps(const struct model *model, uintptr_t start, size_t size)
{
    struct stretch found = {0, 0};

    for (size_t high = model->count; found.first < high;) {
        size_t middle = (found.first + high) / 2;
        if (model->functions[middle].start + model->functions[middle].size <= start)
            found.first = middle + 1;
        else
            high = middle;
    }
    found.end = found.first;
    while (found.end < model->count && model->functions[found.end].start < start + size)
        found.end++;
    return found;
}

const struct function *model_find(const struct model *model, uintptr_t address)
{
    struct stretch found = model_overlaps(model, address, 1);
    return found.first < found.end ? &model->functions[found.first] : NULL;
}

struct stretch model_overlapped(const struct model *model, const struct change *change)
{
    if (change->kind == CHANGE_ADD || change->kind == CHANGE_MOVE)
        return model_overlaps(model, change->function.start, change->function.size);
    return model_overlaps(model, change->from,
                          change->kind == CHANGE_REMOVE ? 1 : change->range_size);
}

static void drop(struct model *model, struct stretch stretch)
{
    if (stretch.first == stretch.end)
        return;
    memmove(model->functions + stretch.first, model->functions + stretch.end,
            (model->count - stretch.end) * sizeof *model->functions);
    model->count -= stretch.end - stretch.first;
}

void model_apply(struct model *model, const struct change *change)
{
    if (change->kind == CHANGE_MOVE)
        drop(model, model_overlaps(model, change->from, 1));
    struct stretch overlapped = model_overlapped(model, change);
    drop(model, overlapped);
    if (change->kind != CHANGE_ADD && change->kind != CHANGE_MOVE)
        return;
    model->functions = with_room(model->functions, model->count, sizeof *model->functions);
    struct function *place = model->functions + overlapped.first;
    memmove(place + 1, place, (model->count++ - overlapped.first) * sizeof *place);
    *place = change->function;
}

void model_free(struct model *model)
{
    free(model->functions);
    *model = (struct model){0};
}

jitsym_status perform_change(const struct change *change)
{
    const void *from = (const void *)change->from;

    switch (change->kind) {
    case CHANGE_ADD:
        return commit_function(change->function);
    case CHANGE_REMOVE:
        return jitsym_remove(from);
    case CHANGE_REMOVE_RANGE:
        return jitsym_remove_range(from, change->range_size);
    default:
        return jitsym_move(from, (const void *)change->function.start);
    }
}
