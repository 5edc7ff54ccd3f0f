/* Decodes each instruction once, the surest first: what jumps lead to, then what follows calls,
 * then the cases of tables, and last whatever is left. */
#include "registrar/infer/graph.h"

#include "registrar/infer/tables.h"
#include "registrar/support/buffer.h"

#include <stdlib.h>

/* What is known of one byte. */
enum {
    STARTS_BLOCK = 1,
    JUMPED_TO = 2,
    JUMPED_FORWARD_TO = 4,
    CALLED = 8,
    LABELLED = 16, /* an instruction takes its address */
    DATA = 32,
    DECODED = 64,
    DISPATCHES = 128
};

enum { USUAL_INSTRUCTION_LENGTH = 4, LEAST_CODE_ALIGNMENT = 8 };

struct table {
    struct jsym_origin origin;
    uint32_t jump;  /* an instruction */
    uint32_t start; /* an offset */
};

struct search {
    const struct jsym_machine *machine;
    const struct jsym_code *code;
    const struct jsym_entries *entries;
    void *decoder;
    uint8_t *marks;
    uint32_t *number_at; /* of the instruction at each offset, plus one; later, of the block */
    struct jsym_buffer instructions, cases;
    struct jsym_buffer targets, returns, tables; /* still to be followed */
    struct jsym_origins origins;
    bool is_sweeping, has_data, restores_stack;
};

static struct jsym_instruction *instruction_numbered(const struct search *s, uint32_t number)
{
    return (struct jsym_instruction *)s->instructions.bytes + number;
}

static uint32_t instruction_count(const struct search *s)
{
    return (uint32_t)JSYM_ITEM_COUNT(s->instructions, struct jsym_instruction);
}

static bool pop(struct jsym_buffer *stack, void *item, size_t size)
{
    if (!stack->length)
        return false;
    stack->length -= size;
    memcpy(item, stack->bytes + stack->length, size);
    return true;
}

static void mark(struct search *s, uint32_t offset, uint32_t size, uint8_t marks)
{
    for (; size && offset < s->code->size; size--)
        s->marks[offset++] |= marks;
}

static void lead_to(struct search *s, uint32_t target, uint8_t marks)
{
    s->marks[target] |= STARTS_BLOCK | marks;
    if (!s->number_at[target])
        jsym_buffer_put(&s->targets, &target, sizeof target);
}

/* Until there are blocks, an indirect jump's `target` is its first case, and cases hold offsets. */
static void add_case(struct search *s, uint32_t jump, uint32_t target)
{
    struct jsym_instruction *instruction = instruction_numbered(s, jump);
    struct jsym_case added = {target, instruction->target};
    uint32_t number = (uint32_t)JSYM_ITEM_COUNT(s->cases, struct jsym_case);

    jsym_buffer_put(&s->cases, &added, sizeof added);
    if (!s->cases.failed)
        instruction->target = number;
    lead_to(s, target, JUMPED_TO | JUMPED_FORWARD_TO);
}

static void note_indirect_jump(struct search *s, uint32_t jump)
{
    const struct jsym_instruction *instruction = instruction_numbered(s, jump);
    struct jsym_origin origin = jsym_origin_of(&s->origins, instruction->through);

    if (origin.kind == JSYM_LABEL)
        add_case(s, jump, origin.place);
    else if (origin.kind != JSYM_OPAQUE)
        s->marks[instruction->offset] |= DISPATCHES;
    if (origin.kind == JSYM_FROM_TABLE)
        jsym_buffer_put(&s->tables, &(struct table){origin, jump, origin.place},
                        sizeof(struct table));
}

static void note_references(struct search *s, const struct jsym_instruction *instruction)
{
    for (unsigned i = 0; i < instruction->effect_count; i++) {
        const struct jsym_effect *effect = &instruction->effects[i];
        s->restores_stack |= jsym_restores_stack(s->machine, effect);
        if (effect->kind == JSYM_ADDRESS) {
            mark(s, (uint32_t)effect->value, 1, LABELLED);
        } else if (effect->kind == JSYM_READ_DATA) {
            mark(s, (uint32_t)effect->value, effect->size, DATA);
            s->has_data = true;
        }
    }
}

/* Decodes from `offset` for as long as the code surely goes on. Only a sure start may lead into
 * data or into the middle of an instruction, as a jump over a `lock` prefix does. */
static void trace(struct search *s, uint32_t offset, bool is_sure)
{
    bool starts_block = true, in_padding = true;

    s->origins.written = 0;
    while (offset < s->code->size && !s->number_at[offset]) {
        if (!is_sure && s->marks[offset] & (DATA | DECODED))
            break;
        struct jsym_instruction *is = jsym_buffer_extend(&s->instructions, sizeof *is);
        if (!is)
            return;
        *is = (struct jsym_instruction){.offset = offset, .target = JSYM_OUTSIDE};
        s->machine->summarise(s->decoder, s->code, is);
        s->number_at[offset] = instruction_count(s);
        if (starts_block || (in_padding && !is->is_padding))
            s->marks[offset] |= STARTS_BLOCK;
        in_padding &= is->is_padding;
        starts_block = is->flow != JSYM_GOES_ON;
        mark(s, offset, is->length, DECODED);
        note_references(s, is);
        jsym_track_origins(&s->origins, is);

        if (is->target != JSYM_OUTSIDE)
            lead_to(s, is->target,
                    is->flow == JSYM_CALLS ? (s->is_sweeping ? 0 : CALLED)
                    : is->target > offset  ? JUMPED_TO | JUMPED_FORWARD_TO
                                           : JUMPED_TO);
        offset += is->length;
        if (is->flow == JSYM_JUMPS_INDIRECTLY)
            note_indirect_jump(s, instruction_count(s) - 1);
        else if (is->flow == JSYM_CALLS || is->flow == JSYM_PAUSES)
            jsym_buffer_put(&s->returns, &offset, sizeof offset);
        s->has_data |= is->flow == JSYM_UNDECODABLE;
        if (is->flow != JSYM_GOES_ON && is->flow != JSYM_BRANCHES)
            return;
    }
    /* A block's instructions have consecutive numbers, so another run's must start a new one. */
    mark(s, offset, 1, STARTS_BLOCK);
}

/* Nothing says how long a table is. It ends at an entry that leads nowhere, or where something else
 * begins, so each case is followed before the next entry is read. */
static void take_entry(struct search *s, struct table table)
{
    uint32_t place = table.origin.place, target = jsym_read_entry(s->code, &table.origin);

    if (target == JSYM_OUTSIDE || target % s->machine->instruction_alignment ||
        target - place < table.origin.width || s->marks[target] & DATA ||
        (s->marks[target] & DECODED && !s->number_at[target]) ||
        (place != table.start && s->marks[place] & LABELLED))
        return;
    for (unsigned i = 0; i < table.origin.width; i++)
        if (s->marks[place + i] & (DATA | JUMPED_TO) ||
            (s->marks[place + i] & DECODED && place != table.start &&
             !(s->marks[table.start] & DECODED)))
            return;
    mark(s, place, table.origin.width, DATA);
    s->has_data = true;
    add_case(s, table.jump, target);
    table.origin.place += table.origin.width;
    jsym_buffer_put(&s->tables, &table, sizeof table);
}

static void follow_leads(struct search *s)
{
    uint32_t offset;
    struct table table;

    for (;;) {
        if (pop(&s->targets, &offset, sizeof offset))
            trace(s, offset, !s->is_sweeping);
        else if (pop(&s->returns, &offset, sizeof offset))
            trace(s, offset, false);
        else if (pop(&s->tables, &table, sizeof table))
            take_entry(s, table);
        else
            return;
    }
}

static void decode_all(struct search *s)
{
    for (size_t i = s->entries->count; i--;)
        lead_to(s, s->entries->of[i].offset, JUMPED_TO | JUMPED_FORWARD_TO);
    follow_leads(s);
    s->is_sweeping = true;
    for (uint64_t offset = 0; offset < s->code->size; offset += s->machine->instruction_alignment) {
        if (!(s->marks[offset] & (DATA | DECODED))) {
            trace(s, (uint32_t)offset, false);
            follow_leads(s);
        }
    }
}

/* Blocks --------------------------------------------------------------------------------------- */

static bool starts_block(const struct search *s, uint32_t offset)
{
    return s->marks[offset] & STARTS_BLOCK && s->number_at[offset];
}

static struct jsym_block block_from(const struct search *s, uint32_t offset)
{
    uint8_t marks = s->marks[offset];
    struct jsym_block block = {.offset = offset,
                               .end = offset,
                               .first = s->number_at[offset] - 1,
                               .is_jumped_to = marks & JUMPED_TO,
                               .is_jumped_forward_to = marks & JUMPED_FORWARD_TO,
                               .is_called = marks & CALLED,
                               .is_filler = !(marks & (JUMPED_TO | CALLED)),
                               .is_data = marks & DATA};
    const struct jsym_instruction *is;

    do {
        is = instruction_numbered(s, block.first + block.count++);
        block.end += is->length;
        block.is_filler &= is->is_padding;
    } while (is->flow == JSYM_GOES_ON && block.end < s->code->size && s->number_at[block.end] &&
             !starts_block(s, block.end));
    return block;
}

static uint32_t block_at(const struct search *s, uint32_t offset)
{
    return offset < s->code->size && starts_block(s, offset) ? s->number_at[offset] - 1 : JSYM_NONE;
}

static void link_block(const struct search *s, struct jsym_graph *graph, struct jsym_block *block)
{
    const struct jsym_instruction *last = jsym_last_of(graph, block);
    uint32_t next = block_at(s, block->end);
    bool jumps = last->flow == JSYM_BRANCHES || last->flow == JSYM_JUMPS;

    block->target = jumps ? block_at(s, last->target) : JSYM_NONE;
    block->callee = last->flow == JSYM_CALLS ? block_at(s, last->target) : JSYM_NONE;
    block->first_case = last->flow == JSYM_JUMPS_INDIRECTLY ? last->target : JSYM_NONE;
    block->dispatches = s->marks[last->offset] & DISPATCHES && block->first_case == JSYM_NONE;
    block->next = JSYM_NONE;
    if (next != JSYM_NONE && (last->flow == JSYM_GOES_ON || last->flow == JSYM_BRANCHES)) {
        block->next = next;
        graph->blocks[next].is_run_into |= !block->is_filler;
    } else if (next != JSYM_NONE && (last->flow == JSYM_CALLS || last->flow == JSYM_PAUSES)) {
        if (graph->blocks[next].is_filler &&
            jsym_last_of(graph, &graph->blocks[next])->flow == JSYM_GOES_ON)
            next = block_at(s, graph->blocks[next].end);
        if (next != JSYM_NONE && !graph->blocks[next].is_data)
            block->next = next;
    }
}

/* A `nop` that aligns nothing may be the first instruction of a case. */
static void confirm_filler(const struct search *s, struct jsym_graph *graph, uint32_t number)
{
    struct jsym_block *block = &graph->blocks[number];

    if (block->is_filler && jsym_last_of(graph, block)->flow == JSYM_GOES_ON &&
        jsym_last_of(graph, block - 1)->flow != JSYM_CALLS &&
        jsym_last_of(graph, block - 1)->flow != JSYM_PAUSES && block->end < s->code->size &&
        (s->code->address + block->end) % LEAST_CODE_ALIGNMENT)
        block->is_filler = false;
}

static bool make_blocks(struct search *s, struct jsym_graph *graph)
{
    uint32_t count = 0;

    for (uint32_t number = 0; number < instruction_count(s); number++)
        count += starts_block(s, instruction_numbered(s, number)->offset);
    graph->blocks = count ? calloc(count, sizeof *graph->blocks) : NULL;
    if (!graph->blocks)
        return false;
    for (uint32_t offset = 0; offset < s->code->size; offset++) {
        if (starts_block(s, offset)) {
            graph->blocks[graph->block_count++] = block_from(s, offset);
            s->number_at[offset] = graph->block_count;
        }
    }
    for (uint32_t number = 1; number < count; number++)
        confirm_filler(s, graph, number);
    for (uint32_t number = 0; number < count; number++)
        link_block(s, graph, &graph->blocks[number]);
    for (size_t i = 0; i < JSYM_ITEM_COUNT(s->cases, struct jsym_case); i++)
        graph->cases[i].target = block_at(s, graph->cases[i].target);
    for (size_t i = 0; i < s->entries->count; i++) {
        struct jsym_entry *entry = &s->entries->of[i];
        entry->block = block_at(s, entry->offset);
        graph->blocks[entry->block].is_entry = true;
    }
    return true;
}

bool jsym_build_graph(struct jsym_graph *graph, const struct jsym_machine *machine, void *decoder,
                      const struct jsym_code *code, const struct jsym_entries *entries)
{
    struct search s = {.machine = machine, .code = code, .entries = entries, .decoder = decoder};

    s.number_at = calloc(code->size, sizeof *s.number_at + sizeof *s.marks);
    if (s.number_at) {
        s.marks = (uint8_t *)(s.number_at + code->size);
        jsym_buffer_room(&s.instructions,
                         code->size / USUAL_INSTRUCTION_LENGTH * sizeof(struct jsym_instruction));
        decode_all(&s);
    }
    *graph = (struct jsym_graph){.instructions = (struct jsym_instruction *)s.instructions.bytes,
                                 .cases = (struct jsym_case *)s.cases.bytes,
                                 .restores_stack = s.restores_stack,
                                 .has_data = s.has_data};
    bool done = s.number_at && !s.instructions.failed && !s.cases.failed && !s.targets.failed &&
                !s.returns.failed && !s.tables.failed && make_blocks(&s, graph);
    jsym_buffer_free(&s.targets);
    jsym_buffer_free(&s.returns);
    jsym_buffer_free(&s.tables);
    free(s.number_at);
    return done;
}

void jsym_free_graph(struct jsym_graph *graph)
{
    free(graph->instructions);
    free(graph->blocks);
    free(graph->cases);
}
