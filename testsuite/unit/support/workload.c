#include "testsuite/unit/support/workload.h"

#include "testsuite/unit/support/random.h"

enum { LARGEST_FUNCTION = 256, MARGIN = 1 << 16, SPARSE_STRIDE = 1 << 16 };

static size_t usable_size(const struct workload *w)
{
    size_t one_stream = (2 * w->population + w->churn_steps + 8) * 2 * LARGEST_FUNCTION;

    if (w->layout == LAYOUT_DENSE)
        return (w->population + 1) * 3 * LARGEST_FUNCTION;
    if (w->layout == LAYOUT_SPARSE)
        return (w->population + 1) * SPARSE_STRIDE;
    return w->layout == LAYOUT_STREAMS ? STREAM_COUNT * one_stream : one_stream;
}

size_t workload_arena_size(const struct workload *workload)
{
    return usable_size(workload) + 2 * MARGIN;
}

static uintptr_t base_of(const struct workload *w)
{
    return (w->arena ? (uintptr_t)w->arena : UINT64_C(0x200000000000)) + MARGIN;
}

static uintptr_t fresh_address(struct workload *w, uint32_t size)
{
    if (w->layout == LAYOUT_EVERYWHERE)
        return MARGIN + random_below(&w->random, UINT64_C(1) << 48);
    if (w->layout == LAYOUT_DENSE || w->layout == LAYOUT_SPARSE)
        return base_of(w) + random_below(&w->random, usable_size(w));

    size_t streams = w->layout == LAYOUT_STREAMS ? STREAM_COUNT : 1;
    size_t stream = random_below(&w->random, streams);
    size_t length = usable_size(w) / streams;
    size_t used = w->stream_used[stream] + (one_in(&w->random, 2) ? 0 : size % 16);
    w->stream_used[stream] = used + size;
    bool downward = w->layout == LAYOUT_DOWNWARD || stream % 2;
    return base_of(w) + stream * length + (downward ? length - used - size : used);
}

static struct function pick_function(struct workload *w, const struct model *model)
{
    return model->functions[random_below(&w->random, model->count)];
}

static uintptr_t address_near(struct workload *w, struct function function)
{
    return function.start - LARGEST_FUNCTION / 2 + random_below(&w->random, LARGEST_FUNCTION);
}

/* Fresh, in a hole, or on top of live code. Only a new function can shrink to fit its hole. */
static void choose_place(struct workload *w, const struct model *model, struct change *change)
{
    uint64_t choice = w->phase == PHASE_GROW ? 0 : random_below(&w->random, 8);
    struct function *function = &change->function;
    struct function *hole = &w->holes[random_below(&w->random, REMEMBERED_HOLES)];

    if (choice >= 4 && hole->size) {
        function->start = hole->start;
        if (change->kind == CHANGE_ADD && function->size > hole->size)
            function->size = hole->size;
        hole->size = 0;
    } else if (choice == 3 && model->count) {
        struct function target = pick_function(w, model);
        function->start = one_in(&w->random, 2) ? target.start : address_near(w, target);
    } else {
        function->start = fresh_address(w, function->size);
    }
}

static struct change plan_add(struct workload *w, const struct model *model)
{
    struct change change = {.kind = CHANGE_ADD, .function.id = ++w->last_id};

    change.function.size = 1 + (uint32_t)random_below(&w->random, LARGEST_FUNCTION);
    change.function.wild = one_in(&w->random, w->wild_odds);
    choose_place(w, model, &change);
    return change;
}

static void note_hole(struct workload *w, struct function function)
{
    w->holes[random_below(&w->random, REMEMBERED_HOLES)] = function;
}

static struct change plan_move(struct workload *w, const struct model *model)
{
    struct function function = pick_function(w, model);
    struct change change = {CHANGE_MOVE, function, function.start, 0};

    if (one_in(&w->random, 4))
        change.function.start = address_near(w, function);
    else
        choose_place(w, model, &change);
    note_hole(w, function);
    return change;
}

static struct change plan_remove(struct workload *w, const struct model *model)
{
    struct function function = pick_function(w, model);

    note_hole(w, function);
    return (struct change){.kind = CHANGE_REMOVE, .from = function.start};
}

/* Its ends fall inside functions, at their edges and between them. */
static struct change plan_range(struct workload *w, const struct model *model, size_t most)
{
    size_t first = random_below(&w->random, model->count);
    size_t last = first + random_below(&w->random, most);
    struct function low = model->functions[first];
    struct function high = model->functions[last < model->count ? last : model->count - 1];
    uintptr_t start = low.start + random_below(&w->random, 3) * low.size / 2;
    uintptr_t end = high.start + random_below(&w->random, 3) * high.size / 2;

    note_hole(w, high);
    return (struct change){
        .kind = CHANGE_REMOVE_RANGE, .from = start, .range_size = end > start ? end - start : 1};
}

static struct change plan_churn(struct workload *w, const struct model *model)
{
    uint64_t choice = random_below(&w->random, 100);

    if (!model->count || choice < (model->count < w->population ? 60u : 35u))
        return plan_add(w, model);
    if (choice < 80)
        return plan_remove(w, model);
    return choice < 97 ? plan_move(w, model) : plan_range(w, model, 12);
}

static struct change plan_shrink(struct workload *w, const struct model *model)
{
    if (one_in(&w->random, 16))
        return plan_range(w, model, model->count / 8 + 2);
    return one_in(&w->random, 8) ? plan_add(w, model) : plan_remove(w, model);
}

bool workload_next(struct workload *w, const struct model *model, struct change *change)
{
    if ((w->phase == PHASE_GROW && model->count >= w->population) ||
        (w->phase == PHASE_CHURN && w->steps_in_phase >= w->churn_steps)) {
        w->phase++;
        w->steps_in_phase = 0;
    }
    w->steps_in_phase++;
    if (w->phase == PHASE_GROW)
        *change = plan_add(w, model);
    else if (w->phase == PHASE_CHURN)
        *change = plan_churn(w, model);
    else if (model->count)
        *change = plan_shrink(w, model);
    else
        return false;
    return true;
}
