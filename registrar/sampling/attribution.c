#include "registrar/sampling/attribution.h"

#include "registrar/core/store.h"
#include "registrar/sampling/sampler.h"
#include "registrar/sampling/tables.h"
#include "registrar/support/memory.h"
#include "registrar/support/text.h"

enum { BLOCK_SIZE = 256 };

/* A link names one end of one entry: twice the entry's place, plus the end, plus 1. */
struct note {
    uint64_t credited;
    uint32_t next_link[2];
    bool is_filed;
};

/* The function that an event is about, at the address that it is leaving. */
struct departure {
    const jitsym_function *function;
    uintptr_t start;
};

static struct jsym_counts *table_of(enum jsym_tally_kind kind)
{
    return kind == JSYM_ARCS ? &jsym_arcs : &jsym_samples;
}

static unsigned end_count(enum jsym_tally_kind kind)
{
    return kind == JSYM_ARCS ? 2 : 1;
}

static void remember(struct jsym_attribution *attribution, struct jsym_word_map *map, uint64_t key,
                     uint64_t value)
{
    attribution->failed |= !jsym_word_map_set(map, key, value);
}

/* Places --------------------------------------------------------------------------------------- */

/* A live function's rows, decoded once: it can have as many places as rows. */
struct line_table {
    struct jsym_buffer rows;
    jitsym_line_row first; /* that has a file */
};

static void keep_row(void *context, const jitsym_line_row *row)
{
    struct line_table *table = context;

    if (!table->first.file)
        table->first = *row;
    jsym_buffer_put(&table->rows, row, sizeof *row);
}

static void free_line_table(uint64_t address)
{
    struct line_table *table = (struct line_table *)(uintptr_t)address;

    if (table)
        jsym_buffer_free(&table->rows);
    jsym_free(table);
}

/* NULL if memory has run out. */
static const struct line_table *line_table_of(struct jsym_attribution *attribution,
                                              const jitsym_function *function, uint32_t routine)
{
    struct jsym_word_map *tables = &attribution->line_table_by_routine;
    struct line_table *table = (struct line_table *)(uintptr_t)jsym_word_map_get(tables, routine);

    if (table)
        return table;
    table = jsym_calloc(1, sizeof *table);
    if (table)
        jitsym_function_lines(function, keep_row, table);
    if (table && !table->rows.failed && jsym_word_map_set(tables, routine, (uintptr_t)table))
        return table;
    free_line_table((uintptr_t)table);
    attribution->failed = true;
    return NULL;
}

static jitsym_line_row row_at(const struct line_table *table, uint32_t offset)
{
    const jitsym_line_row *rows = (const jitsym_line_row *)table->rows.bytes;
    size_t count = JSYM_ITEM_COUNT(table->rows, *rows);
    size_t index = 0;

    for (size_t left = count; left > 1; left -= left / 2)
        index += rows[index + left / 2].offset <= offset ? left / 2 : 0;
    return count && rows[index].offset <= offset ? rows[index] : (jitsym_line_row){0};
}

static size_t add_path(struct jsym_profile *profile, const jitsym_line_row *row)
{
    size_t offset = jsym_profile_next_string(profile);

    if (!row->file)
        return 0;
    jsym_put_source_path(&profile->strings, row);
    return offset;
}

/* The routine's file is that of its first line, and places in that file share its string. */
static void find_line(struct jsym_profile *profile, const struct line_table *table, uint32_t offset,
                      struct jsym_place *place)
{
    struct jsym_routine *routine = jsym_profile_routine(profile, place->routine);
    jitsym_line_row found = row_at(table, offset);

    if (!routine->file) {
        routine->file = add_path(profile, &table->first);
        routine->line = table->first.line;
    }
    bool is_elsewhere = found.file && found.file != table->first.file;
    place->file = is_elsewhere ? add_path(profile, &found) : routine->file;
    place->line = found.line;
}

static uint32_t add_place(struct jsym_attribution *attribution, struct jsym_word_map *map,
                          uint64_t key, struct jsym_place place)
{
    uint32_t index = jsym_place_count(&attribution->profile);

    jsym_buffer_put(&attribution->profile.places, &place, sizeof place);
    remember(attribution, map, key, index + UINT64_C(1));
    return index;
}

static uint32_t place_in_function(struct jsym_attribution *attribution,
                                  const jitsym_function *function, uintptr_t start,
                                  uintptr_t address)
{
    struct jsym_profile *profile = &attribution->profile;
    uint64_t routine_number = jsym_word_map_get(&attribution->routine_by_code, start);

    if (!routine_number) {
        routine_number = jsym_profile_add_routine(profile, jitsym_function_name(function)) + 1;
        remember(attribution, &attribution->routine_by_code, start, routine_number);
    }
    uint64_t key = routine_number << 32 | (address - start);
    uint64_t number = jsym_word_map_get(&attribution->place_by_routine_and_offset, key);
    if (number || jsym_profile_has_failed(profile))
        return (uint32_t)number - 1;

    struct jsym_place place = {.address = address, .routine = (uint32_t)routine_number - 1};
    const struct line_table *table = line_table_of(attribution, function, place.routine);
    if (table)
        find_line(profile, table, (uint32_t)(address - start), &place);
    return add_place(attribution, &attribution->place_by_routine_and_offset, key, place);
}

struct place_search {
    struct jsym_attribution *attribution;
    uintptr_t address;
    bool found;
    uint32_t place;
};

static void take_function(void *context, const jitsym_function *function)
{
    struct place_search *search = context;

    search->found = true;
    search->place = place_in_function(search->attribution, function,
                                      (uintptr_t)jitsym_function_code(function), search->address);
}

static uint32_t place_of(struct jsym_attribution *attribution, uintptr_t address,
                         struct departure departure)
{
    struct place_search search = {.attribution = attribution, .address = address};

    if (departure.function && address - departure.start < jitsym_function_size(departure.function))
        return place_in_function(attribution, departure.function, departure.start, address);
    jsym_store_for_each(address, address + 1, take_function, &search);
    if (search.found)
        return search.place;

    uint64_t number = jsym_word_map_get(&attribution->place_by_native_address, address);
    return number ? (uint32_t)number - 1
                  : add_place(attribution, &attribution->place_by_native_address, address,
                              (struct jsym_place){.address = address, .routine = JSYM_NO_ROUTINE});
}

/* Accounts ------------------------------------------------------------------------------------- */

static struct note *note_at(const struct jsym_table_state *state, uint32_t index)
{
    return (struct note *)state->notes.bytes + index;
}

static uint32_t note_count(const struct jsym_table_state *state)
{
    return (uint32_t)JSYM_ITEM_COUNT(state->notes, struct note);
}

static void free_state(struct jsym_table_state *state)
{
    jsym_buffer_free(&state->notes);
    jsym_word_map_free(&state->link_by_block);
    jsym_word_map_free(&state->count_by_places);
    state->all_filed_before = 0;
}

static void file_entry(struct jsym_attribution *attribution, enum jsym_tally_kind kind,
                       uint32_t index)
{
    struct jsym_table_state *state = &attribution->states[kind];
    const struct jsym_count *entry = jsym_counts_entry(table_of(kind), index);
    struct note *note = note_at(state, index);
    uint64_t count = entry->count;

    note->is_filed = count != 0;
    for (unsigned end = 0; count && count != JSYM_COUNT_ABANDONED && end < end_count(kind); end++) {
        uintptr_t block = entry->ends[end] / BLOCK_SIZE;
        note->next_link[end] = (uint32_t)jsym_word_map_get(&state->link_by_block, block);
        remember(attribution, &state->link_by_block, block, 2 * index + end + 1);
    }
}

/* Files the entries that are new. One that a thread is still filling in waits for the next time. */
static void catch_up(struct jsym_attribution *attribution, enum jsym_tally_kind kind)
{
    struct jsym_table_state *state = &attribution->states[kind];
    uint32_t length = jsym_counts_length(table_of(kind));

    if (state->reset_count != table_of(kind)->reset_count) {
        free_state(state);
        state->reset_count = table_of(kind)->reset_count;
    }
    if (length > note_count(state))
        jsym_buffer_put_zeros(&state->notes, (length - note_count(state)) * sizeof(struct note));
    attribution->failed |= state->notes.failed;
    for (uint32_t i = state->all_filed_before; i < length && !attribution->failed; i++) {
        if (!note_at(state, i)->is_filed)
            file_entry(attribution, kind, i);
        if (note_at(state, i)->is_filed && i == state->all_filed_before)
            state->all_filed_before++;
    }
}

struct attribution_range {
    uintptr_t first;
    uintptr_t last;
};

static bool holds(struct attribution_range range, uintptr_t address)
{
    return range.first <= address && address <= range.last;
}

static void credit_entry(struct jsym_attribution *attribution, enum jsym_tally_kind kind,
                         uint32_t index, struct attribution_range range, struct departure departure)
{
    struct jsym_table_state *state = &attribution->states[kind];
    const struct jsym_count *entry = jsym_counts_entry(table_of(kind), index);
    struct note *note = note_at(state, index);
    uint64_t count = jsym_count_of(entry);
    uintptr_t from = entry->ends[0];
    uintptr_t to = entry->ends[end_count(kind) - 1];

    if (count <= note->credited || !(holds(range, from) || holds(range, to)))
        return;
    uint64_t key = (uint64_t)place_of(attribution, from, departure) << 32;
    key |= place_of(attribution, to, departure);
    remember(attribution, &state->count_by_places, key,
             jsym_word_map_get(&state->count_by_places, key) + count - note->credited);
    note->credited = count;
}

static void credit_state(struct jsym_attribution *attribution, enum jsym_tally_kind kind,
                         struct attribution_range range, struct departure departure)
{
    struct jsym_table_state *state = &attribution->states[kind];

    if ((range.last - range.first) / BLOCK_SIZE >= note_count(state)) {
        for (uint32_t i = 0; i < note_count(state); i++)
            credit_entry(attribution, kind, i, range, departure);
        return;
    }
    for (uintptr_t block = range.first / BLOCK_SIZE; block <= range.last / BLOCK_SIZE; block++) {
        uint32_t link = (uint32_t)jsym_word_map_get(&state->link_by_block, block);
        for (; link; link = note_at(state, (link - 1) / 2)->next_link[(link - 1) % 2])
            credit_entry(attribution, kind, (link - 1) / 2, range, departure);
    }
}

static void credit(struct jsym_attribution *attribution, struct attribution_range range,
                   struct departure departure)
{
    for (enum jsym_tally_kind kind = 0; kind < attribution->kind_count && !attribution->failed;
         kind++) {
        catch_up(attribution, kind);
        if (!attribution->failed)
            credit_state(attribution, kind, range, departure);
        attribution->failed |= jsym_profile_has_failed(&attribution->profile);
    }
}

/* Events --------------------------------------------------------------------------------------- */

static struct attribution_range attribution_range_at(const void *start,
                                                     const jitsym_function *function)
{
    return (struct attribution_range){(uintptr_t)start,
                                      (uintptr_t)start + jitsym_function_size(function) - 1};
}

static void credit_live_function(void *attribution, const jitsym_function *function)
{
    credit(attribution, attribution_range_at(jitsym_function_code(function), function),
           (struct departure){0});
}

/* The functions that are in the way go when a moving one is at neither address, so do them now. */
void jsym_attribution_reserve(struct jsym_attribution *attribution, const jitsym_function *function)
{
    bool has_counts = false;

    for (enum jsym_tally_kind kind = 0; kind < attribution->kind_count; kind++)
        has_counts |= jsym_counts_length(table_of(kind)) != 0;
    if (!has_counts)
        return;
    jsym_store_for_each(function->start, jsym_function_end(function), credit_live_function,
                        attribution);
    credit_live_function(attribution, function);
}

/* Returns what `routine_by_code` held for the function. */
static uint64_t depart(struct jsym_attribution *attribution, const jitsym_function *function,
                       const void *from)
{
    credit(attribution, attribution_range_at(from, function),
           (struct departure){function, (uintptr_t)from});
    return jsym_word_map_remove(&attribution->routine_by_code, (uintptr_t)from);
}

void jsym_attribution_moved(struct jsym_attribution *attribution, const jitsym_function *function,
                            const void *from)
{
    uint64_t routine_number = depart(attribution, function, from);

    if (routine_number)
        remember(attribution, &attribution->routine_by_code,
                 (uintptr_t)jitsym_function_code(function), routine_number);
}

void jsym_attribution_freed(struct jsym_attribution *attribution, const jitsym_function *function)
{
    uint64_t routine_number = depart(attribution, function, jitsym_function_code(function));

    if (routine_number)
        free_line_table(
            jsym_word_map_remove(&attribution->line_table_by_routine, routine_number - 1));
}

/* Results -------------------------------------------------------------------------------------- */

static void copy_tallies(struct jsym_buffer *tallies, const struct jsym_word_map *count_by_places)
{
    for (uint32_t i = 0; i < count_by_places->entry_count; i++) {
        struct jsym_word_pair pair = jsym_word_map_entry(count_by_places, i);
        struct jsym_tally tally = {{(uint32_t)(pair.key >> 32), (uint32_t)pair.key}, pair.value};
        if (pair.value)
            jsym_buffer_put(tallies, &tally, sizeof tally);
    }
}

struct jsym_profile jsym_attribution_profile(struct jsym_attribution *attribution)
{
    const struct jsym_profile *own = &attribution->profile;
    struct jsym_profile copy = {.sample_rate = jsym_sampler_rate()};

    credit(attribution, (struct attribution_range){0, UINTPTR_MAX}, (struct departure){0});
    if (attribution->failed) {
        copy.places.failed = true;
        return copy;
    }
    jsym_buffer_put(&copy.strings, own->strings.bytes, own->strings.length);
    jsym_buffer_put(&copy.routines, own->routines.bytes, own->routines.length);
    jsym_buffer_put(&copy.places, own->places.bytes, own->places.length);
    for (enum jsym_tally_kind kind = 0; kind < JSYM_TALLY_KINDS; kind++) {
        copy_tallies(&copy.tallies[kind], &attribution->states[kind].count_by_places);
        copy.dropped[kind] = table_of(kind)->dropped;
    }
    return copy;
}

void jsym_attribution_free(struct jsym_attribution *attribution)
{
    jsym_profile_free(&attribution->profile);
    for (unsigned kind = 0; kind < JSYM_TALLY_KINDS; kind++)
        free_state(&attribution->states[kind]);
    jsym_word_map_free(&attribution->routine_by_code);
    jsym_word_map_free(&attribution->place_by_routine_and_offset);
    jsym_word_map_free(&attribution->place_by_native_address);
    for (uint32_t i = 0; i < attribution->line_table_by_routine.entry_count; i++)
        free_line_table(jsym_word_map_entry(&attribution->line_table_by_routine, i).value);
    jsym_word_map_free(&attribution->line_table_by_routine);
    *attribution = (struct jsym_attribution){0};
}
