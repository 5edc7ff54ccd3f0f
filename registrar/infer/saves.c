/* Decides which registers are saved where, if calls with the same frame differ in that.
 *
 * GCC for AArch64, for one, saves each register only around the code that needs it. The depth then
 * does not show which call a landing pad belongs to, nor that the call before it never returns. But
 * a save shows that its register was in place, a restore that it was saved, and either holds in all
 * the code around, up to the next such event. So this spreads them forwards and backwards. Where
 * they disagree, or none arrives at a landing pad, the register counts as lost. */
#include "registrar/infer/search.h"
#include "registrar/infer/signs.h"
#include "registrar/infer/traffic.h"

#include <stdlib.h>

enum status { IN_PLACE, SAVED, STATUSES };

enum weight {
    FACT,      /* it came along edges that are surely real */
    HINT,      /* it decides where there is no fact, if nothing contradicts it */
    OBJECTION, /* it can only contradict a hint */
    WEIGHTS
};

/* The start or the end of a block. */
struct node {
    uint64_t registers[WEIGHTS][STATUSES]; /* each weight includes those before it */
    uint64_t unsaved;                      /* at an end, as the search saw it */
    uint32_t first_link, next_queued;
    bool is_queued;
};

struct link {
    uint64_t passes[STATUSES];
    uint32_t to, next;
    enum weight weight; /* the most that anything has once it has passed */
};

struct web {
    struct search *s;
    uint64_t optional;
    bool *may_be_pad; /* one for each block */
    struct node *nodes;
    struct jsym_buffer links;
};

static struct node *start_of(const struct web *w, uint32_t block)
{
    return &w->nodes[2 * (size_t)block];
}

static struct node *end_of(const struct web *w, uint32_t block)
{
    return start_of(w, block) + 1;
}

static uint64_t either(const uint64_t registers[STATUSES])
{
    return registers[IN_PLACE] | registers[SAVED];
}

static uint64_t only(const uint64_t registers[STATUSES], enum status status)
{
    return registers[status] & ~registers[!status];
}

static const struct region *region_of(const struct web *w, uint32_t block)
{
    return &w->s->regions[w->s->a->verdicts[block].region];
}

/* The web -------------------------------------------------------------------------------------- */

static void add_link(struct web *w, struct node *from, const struct node *to, struct link link)
{
    link.to = (uint32_t)(to - w->nodes);
    link.next = from->first_link;
    from->first_link = (uint32_t)JSYM_ITEM_COUNT(w->links, struct link);
    jsym_buffer_put(&w->links, &link, sizeof link);
}

static void add_edge(struct web *w, uint32_t from, uint32_t to, enum weight forwards,
                     enum weight backwards)
{
    struct link link = {.passes = {w->optional, w->optional}, .weight = forwards};

    if (to == JSYM_NONE || w->s->a->verdicts[to].doubt)
        return;
    add_link(w, end_of(w, from), start_of(w, to), link);
    link.weight = backwards;
    add_link(w, start_of(w, to), end_of(w, from), link);
}

/* Notes the saves that the block would start with as a case of a table outside. */
static void suppose_case(struct web *w, uint32_t block, enum weight weight)
{
    const struct jsym_analysis *a = w->s->a;
    uint64_t *registers = start_of(w, block)->registers[weight];

    for (const struct jsym_layout *layout = a->layouts; layout < a->layouts + a->layout_count;
         layout++) {
        if (layout->dispatches &&
            jsym_have_same_layout(a, &layout->state, jsym_state_of(a, block))) {
            registers[IN_PLACE] |= w->optional & ~layout->saved_by_all;
            registers[SAVED] |= w->optional & layout->saved_by_some;
        }
    }
}

static void add_block(struct web *w, uint32_t number)
{
    const struct jsym_analysis *a = w->s->a;
    const struct jsym_block *block = &a->graph.blocks[number];
    struct node *start = start_of(w, number), *end = end_of(w, number);
    struct jsym_traffic traffic = jsym_traffic_of(a, number, w->optional);
    uint64_t unmoved = w->optional & ~traffic.moved;
    struct link link = {.passes = {[IN_PLACE] = unmoved & ~traffic.written, [SAVED] = unmoved}};

    start->registers[FACT][IN_PLACE] = traffic.saved_first;
    start->registers[FACT][SAVED] = traffic.restored_first;
    if (block->is_entry || block->is_called || block->is_helper) {
        uint64_t saved = jsym_saved(a->machine, jsym_state_of(a, number));
        uint64_t unchanged = jsym_unchanged(a->machine, jsym_state_of(a, number));
        start->registers[FACT][IN_PLACE] |= w->optional & unchanged & ~saved;
        start->registers[FACT][SAVED] |= w->optional & saved;
    }
    /* Elsewhere a use shows nothing: the caller may keep something there for the code to read. */
    if (!region_of(w, number)->may_return || region_of(w, number)->is_assumed)
        start->registers[HINT][SAVED] = traffic.used_first;
    /* Unseen code that is no landing pad comes from a jump, and any other may. */
    if (a->verdicts[number].starts_with != JSYM_NO_LAYOUT)
        suppose_case(w, number, w->may_be_pad[number] ? OBJECTION : HINT);
    end->registers[FACT][IN_PLACE] = traffic.leaves ? w->optional : traffic.restored_last;
    end->registers[FACT][SAVED] = traffic.saved_last;
    end->unsaved = traffic.unsaved;
    add_link(w, start, end, link);
    add_link(w, end, start, link);
}

/* Whether something other than the block's call would explain the code after it. */
static bool may_not_return(const struct web *w, uint32_t number)
{
    const struct jsym_analysis *a = w->s->a;
    const struct jsym_block *block = &a->graph.blocks[number];

    return !a->verdicts[number].doubt && jsym_last_of(&a->graph, block)->flow >= JSYM_CALLS &&
           block->next != JSYM_NONE && !a->verdicts[block->next].doubt &&
           (a->graph.blocks[block->next].is_jumped_to || w->may_be_pad[block->next] ||
            w->s->has_dispatches);
}

static void add_sure_edges(struct web *w, uint32_t number)
{
    const struct jsym_graph *graph = &w->s->a->graph;
    const struct jsym_block *block = &graph->blocks[number];

    add_edge(w, number, block->target, FACT, FACT);
    for (uint32_t i = block->first_case; i != JSYM_NONE; i = graph->cases[i].next)
        add_edge(w, number, graph->cases[i].target, FACT, FACT);
    if (!may_not_return(w, number))
        add_edge(w, number, block->next, FACT, FACT);
}

static bool never_returns(const struct web *w, uint32_t call)
{
    const uint64_t *before = end_of(w, call)->registers[FACT];
    const uint64_t *after = start_of(w, w->s->a->graph.blocks[call].next)->registers[FACT];

    return (only(before, SAVED) & only(after, IN_PLACE)) ||
           (only(before, IN_PLACE) & only(after, SAVED));
}

/* Most landing pads end in a call that never returns, so what follows them says little about them:
 * it is the next pad, a case, or code that is jumped to. */
static void add_doubtful_edge(struct web *w, uint32_t call)
{
    const struct jsym_block *blocks = w->s->a->graph.blocks;
    uint32_t next = blocks[call].next;
    bool stands_apart =
        region_of(w, next)->may_return
            ? blocks[next].is_jumped_to || jsym_starts_as_pad(w->s->a, &blocks[next])
            : w->may_be_pad[next];

    add_edge(w, call, next, HINT, stands_apart || w->s->has_dispatches ? OBJECTION : HINT);
    if (!region_of(w, next)->may_return)
        suppose_case(w, next, OBJECTION);
}

/* Spreading ------------------------------------------------------------------------------------ */

/* Returns whether any of it was news. */
static bool take_in(struct node *node, enum weight weight, enum status status, uint64_t registers)
{
    uint64_t news = registers & ~node->registers[weight][status] &
                    ~(weight == FACT ? 0 : either(node->registers[FACT]));

    node->registers[weight][status] |= news;
    return news;
}

/* Each node is visited at most twice for each register. */
static void spread(struct web *w, enum weight weight)
{
    const struct link *links = (const struct link *)w->links.bytes;
    uint32_t queued = JSYM_NONE;

    for (uint32_t number = 0; number < 2 * w->s->a->graph.block_count; number++) {
        struct node *node = &w->nodes[number];
        for (enum status status = 0; weight != FACT && status < STATUSES; status++) {
            node->registers[weight][status] &= ~either(node->registers[FACT]);
            node->registers[weight][status] |= node->registers[weight - 1][status];
        }
        node->next_queued = queued;
        node->is_queued = true;
        queued = number;
    }
    while (queued != JSYM_NONE && !w->links.failed) {
        struct node *node = &w->nodes[queued];
        queued = node->next_queued;
        node->is_queued = false;
        for (uint32_t i = node->first_link; i != JSYM_NONE; i = links[i].next) {
            struct node *to = &w->nodes[links[i].to];
            bool has_news = false;

            for (enum status status = 0; links[i].weight <= weight && status < STATUSES; status++)
                has_news |= take_in(to, weight, status,
                                    node->registers[weight][status] & links[i].passes[status]);
            if (has_news && !to->is_queued) {
                to->is_queued = true;
                to->next_queued = queued;
                queued = links[i].to;
            }
        }
    }
}

/* Conclusions ---------------------------------------------------------------------------------- */

/* Those of the registers `at_stake` that nothing decides are lost. */
static struct jsym_saves saves_at(const struct node *node, uint64_t at_stake)
{
    const uint64_t *hints = node->registers[HINT], *all = node->registers[OBJECTION];
    struct jsym_saves saves = {.in_place = at_stake & hints[IN_PLACE] & only(all, IN_PLACE),
                               .saved = at_stake & hints[SAVED] & only(all, SAVED)};

    saves.lost = at_stake & ~saves.in_place & ~saves.saved;
    return saves;
}

static struct jsym_saves saves_after_call(const struct web *w, uint32_t call)
{
    const struct node *node = start_of(w, w->s->a->graph.blocks[call].next);
    const uint64_t *facts = node->registers[FACT];

    if (never_returns(w, call))
        return saves_at(node, w->optional);
    /* Code that contradicts itself, or overwrites a register unsaved, keeps to no such plan. */
    return saves_at(node, either(node->registers[OBJECTION]) & ~(facts[IN_PLACE] & facts[SAVED]) &
                              ~end_of(w, call)->unsaved);
}

static void weigh(struct web *w)
{
    struct jsym_analysis *a = w->s->a;
    uint32_t count = a->graph.block_count;

    for (uint32_t block = 0; block < count; block++)
        start_of(w, block)->first_link = end_of(w, block)->first_link = JSYM_NONE;
    for (uint32_t block = 0; block < count; block++) {
        if (!a->verdicts[block].doubt) {
            add_block(w, block);
            add_sure_edges(w, block);
        }
    }
    spread(w, FACT);
    for (uint32_t block = 0; block < count; block++)
        if (may_not_return(w, block) && !never_returns(w, block))
            add_doubtful_edge(w, block);
    spread(w, HINT);
    spread(w, OBJECTION);
    for (uint32_t block = 0; block < count; block++) {
        unsigned layout = a->verdicts[block].starts_with;
        if (layout != JSYM_NO_LAYOUT)
            a->saves[block] = saves_at(start_of(w, block), jsym_optional_saves(w->s, layout));
        if (may_not_return(w, block))
            a->saves[a->graph.blocks[block].next] = saves_after_call(w, block);
    }
}

void jsym_settle_saves(struct search *s)
{
    struct jsym_analysis *a = s->a;
    struct web w = {.s = s};

    for (unsigned layout = 0; layout < a->layout_count; layout++)
        s->optional |= jsym_optional_saves(s, layout);
    w.optional = s->optional & s->with_slot & ~s->with_several_slots;
    if (!w.optional)
        return;
    w.may_be_pad = jsym_find_possible_pads(a);
    w.nodes = calloc(a->graph.block_count, 2 * sizeof *w.nodes);
    a->saves = calloc(a->graph.block_count, sizeof *a->saves);
    if (w.may_be_pad && w.nodes && a->saves)
        weigh(&w);
    s->failed |= !w.may_be_pad || !w.nodes || !a->saves || w.links.failed;
    jsym_buffer_free(&w.links);
    free(w.may_be_pad);
    free(w.nodes);
}
