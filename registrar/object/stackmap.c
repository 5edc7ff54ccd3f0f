/* Parsing and searching stack maps. A first pass checks and counts, and a second fills in. */
#include "format/bytes.h"
#include "registrar/object/stackmap_list.h"

#include <stdlib.h>

enum { NEWEST_VERSION = 3, ALIGNMENT = 8 };

struct counts {
    size_t functions, constants, records, locations, live_outs;
};

/* One block, with the arrays behind it. */
struct jitsym_stackmap {
    struct jsym_listed_map listed;
    struct counts counts;
    struct jsym_record_key *by_id;
    jitsym_stackmap_function *functions;
    uint64_t *constants;
    jitsym_stackmap_record *records;
    jitsym_stackmap_location *locations;
    jitsym_stackmap_live_out *live_outs;
};

struct parser {
    struct jsym_cursor in;
    const uint8_t *start;
    jitsym_stackmap *out; /* NULL in the first pass */
    struct counts counts;
    unsigned version;
    struct jsym_cursor constants;
};

static uint64_t get(struct jsym_cursor *in, size_t size)
{
    struct jsym_cursor field = jsym_get_span(in, size);
    uint64_t value = 0;

    if (!in->failed)
        memcpy(&value, field.at, size);
    return value;
}

static void skip_padding(struct parser *p)
{
    jsym_get_span(&p->in, (size_t)(p->start - p->in.at) % ALIGNMENT);
}

static void parse_location(struct parser *p)
{
    bool is_wide = p->version >= 3;
    jitsym_stackmap_location location;

    location.kind = (jitsym_location_kind)(uint8_t)get(&p->in, is_wide ? 2 : 1);
    location.size = (uint16_t)get(&p->in, is_wide ? 2 : 1);
    location.reg = (uint16_t)get(&p->in, is_wide ? 4 : 2);
    location.value = (int32_t)get(&p->in, 4);
    if (location.kind == JITSYM_LOCATION_LARGE_CONSTANT) {
        struct jsym_cursor constants = p->constants;
        jsym_get_span(&constants, (uint32_t)location.value * sizeof(uint64_t));
        location.value = (int64_t)get(&constants, 8);
        if (constants.failed)
            jsym_fail(&p->in);
    }
    if (location.kind < JITSYM_LOCATION_REGISTER || location.kind > JITSYM_LOCATION_LARGE_CONSTANT)
        jsym_fail(&p->in);
    if (p->out)
        p->out->locations[p->counts.locations] = location;
    p->counts.locations++;
}

static void parse_live_out(struct parser *p)
{
    jitsym_stackmap_live_out live_out;

    live_out.reg = (uint16_t)get(&p->in, 3);
    live_out.size = (uint16_t)get(&p->in, 1);
    if (p->out)
        p->out->live_outs[p->counts.live_outs] = live_out;
    p->counts.live_outs++;
}

static void parse_record(struct parser *p, const jitsym_stackmap_function *function)
{
    jitsym_stackmap_record record = {.function = function};

    if (p->out) {
        record.locations = p->out->locations + p->counts.locations;
        record.live_outs = p->out->live_outs + p->counts.live_outs;
    }
    record.id = get(&p->in, 8);
    record.offset = (uint32_t)get(&p->in, 4);
    record.address = function ? function->address + record.offset : 0;
    record.flags = (uint16_t)get(&p->in, 2);
    record.location_count = (uint16_t)get(&p->in, 2);
    for (unsigned i = 0; i < record.location_count && !p->in.failed; i++)
        parse_location(p);
    skip_padding(p);
    record.live_out_count = (uint16_t)(get(&p->in, 4) >> 16);
    for (unsigned i = 0; i < record.live_out_count && !p->in.failed; i++)
        parse_live_out(p);
    skip_padding(p);
    if (p->out)
        p->out->records[p->counts.records] = record;
    p->counts.records++;
}

/* Returns how many of the records the function owns. */
static uint64_t parse_function(struct parser *p, struct jsym_cursor *table,
                               uint64_t version_1_count)
{
    jitsym_stackmap_function function;

    function.address = get(table, 8);
    function.stack_size = get(table, 8);
    function.record_count = p->version > 1 ? get(table, 8) : version_1_count;
    if (p->out)
        p->out->functions[p->counts.functions] = function;
    p->counts.functions++;
    return function.record_count;
}

static void parse_map(struct parser *p)
{
    size_t function_count = get(&p->in, 4);
    size_t constant_count = get(&p->in, 4);
    uint64_t records_left = get(&p->in, 4);
    struct jsym_cursor table = jsym_get_span(&p->in, function_count * (p->version > 1 ? 24 : 16));

    p->constants = jsym_get_span(&p->in, constant_count * sizeof(uint64_t));
    if (p->out)
        memcpy(p->out->constants + p->counts.constants, p->constants.at, jsym_left(&p->constants));
    p->counts.constants += constant_count;

    for (size_t i = 0; i < function_count && !p->in.failed; i++) {
        uint64_t owned = parse_function(p, &table, function_count == 1 ? records_left : 0);
        if (owned > records_left)
            jsym_fail(&p->in);
        for (; owned && !p->in.failed; owned--, records_left--)
            parse_record(p, p->out ? &p->out->functions[p->counts.functions - 1] : NULL);
    }
    if (records_left && p->version > 1)
        jsym_fail(&p->in);
    for (; records_left && !p->in.failed; records_left--)
        parse_record(p, NULL);
}

static jitsym_status parse_section(const void *bytes, size_t size, jitsym_stackmap *out,
                                   struct counts *counts)
{
    struct parser p = {.in = jsym_cursor_over(bytes, size), .start = bytes, .out = out};

    do {
        p.version = (uint8_t)get(&p.in, 4);
        /* After a whole map, what is no map is more likely a wrong size than a new version. */
        if (!p.in.failed && (!p.version || p.version > NEWEST_VERSION))
            return p.in.at - 4 == p.start ? JITSYM_ERROR_STACK_MAP_VERSION
                                          : JITSYM_ERROR_BAD_STACK_MAP;
        parse_map(&p);
    } while (jsym_left(&p.in));
    *counts = p.counts;
    return p.in.failed ? JITSYM_ERROR_BAD_STACK_MAP : JITSYM_OK;
}

static jitsym_stackmap *allocate_map(struct counts n)
{
    jitsym_stackmap *map =
        malloc(sizeof *map + n.records * (2 * sizeof *map->by_id + sizeof *map->records) +
               n.functions * sizeof *map->functions + n.constants * sizeof *map->constants +
               n.locations * sizeof *map->locations + n.live_outs * sizeof *map->live_outs);

    if (!map)
        return NULL;
    map->listed.record_count = n.records;
    map->listed.by_address = (void *)(map + 1);
    map->by_id = map->listed.by_address + n.records;
    map->functions = (void *)(map->by_id + n.records);
    map->constants = (void *)(map->functions + n.functions);
    map->records = (void *)(map->constants + n.constants);
    map->locations = (void *)(map->records + n.records);
    map->live_outs = (void *)(map->locations + n.locations);
    return map;
}

static int compare_keys(const void *left, const void *right)
{
    const struct jsym_record_key *a = left;
    const struct jsym_record_key *b = right;

    if (a->key != b->key)
        return a->key < b->key ? -1 : 1;
    return (a->record > b->record) - (a->record < b->record);
}

static void index_records(jitsym_stackmap *map)
{
    for (size_t i = 0; i < map->counts.records; i++) {
        const jitsym_stackmap_record *record = &map->records[i];
        map->by_id[i] = (struct jsym_record_key){record->id, record};
        map->listed.by_address[i] = (struct jsym_record_key){record->address, record};
    }
    qsort(map->by_id, map->counts.records, sizeof *map->by_id, compare_keys);
    qsort(map->listed.by_address, map->counts.records, sizeof *map->by_id, compare_keys);
}

jitsym_status jitsym_stackmap_parse(const void *bytes, size_t size, jitsym_stackmap **map)
{
    struct counts counts;

    if (map)
        *map = NULL;
    if (!map || !bytes)
        return JITSYM_ERROR_INVALID_ARGUMENT;
    if (size > JITSYM_MAX_OBJECT_SIZE)
        return JITSYM_ERROR_OBJECT_TOO_LARGE;
    jitsym_status status = parse_section(bytes, size, NULL, &counts);
    if (status)
        return status;
    *map = allocate_map(counts);
    if (!*map)
        return JITSYM_ERROR_NO_MEMORY;
    (*map)->counts = counts;
    parse_section(bytes, size, *map, &counts);
    index_records(*map);
    jsym_list_map(&(*map)->listed);
    return JITSYM_OK;
}

void jitsym_stackmap_free(jitsym_stackmap *map)
{
    if (map)
        jsym_unlist_map(&map->listed);
    free(map);
}

/* Reading -------------------------------------------------------------------------------------- */

const jitsym_stackmap_function *jitsym_stackmap_function_at(const jitsym_stackmap *map,
                                                            size_t index)
{
    return map && index < map->counts.functions ? &map->functions[index] : NULL;
}

const uint64_t *jitsym_stackmap_constant_at(const jitsym_stackmap *map, size_t index)
{
    return map && index < map->counts.constants ? &map->constants[index] : NULL;
}

const jitsym_stackmap_record *jitsym_stackmap_record_at(const jitsym_stackmap *map, size_t index)
{
    return map && index < map->counts.records ? &map->records[index] : NULL;
}

static const jitsym_stackmap_record *find(const struct jsym_record_key *keys, size_t count,
                                          uint64_t key, size_t nth)
{
    size_t low = 0;

    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (keys[middle].key < key)
            low = middle + 1;
        else
            high = middle;
    }
    return nth < count - low && keys[low + nth].key == key ? keys[low + nth].record : NULL;
}

const jitsym_stackmap_record *jitsym_stackmap_find_id(const jitsym_stackmap *map, uint64_t id,
                                                      size_t nth)
{
    return map ? find(map->by_id, map->counts.records, id, nth) : NULL;
}

const jitsym_stackmap_record *jitsym_stackmap_find_address(const jitsym_stackmap *map,
                                                           const void *address, size_t nth)
{
    if (!map || !address)
        return NULL;
    return find(map->listed.by_address, map->counts.records, (uintptr_t)address, nth);
}

jitsym_status jitsym_stackmap_read(const jitsym_stackmap_location *location,
                                   jitsym_register_reader *read_register, void *context,
                                   void *value, size_t size)
{
    if (!location || !read_register || !value)
        return JITSYM_ERROR_INVALID_ARGUMENT;
    bool is_in_register = location->kind == JITSYM_LOCATION_REGISTER;
    bool is_a_word = !is_in_register && location->kind != JITSYM_LOCATION_INDIRECT;
    uint64_t word = (uint64_t)location->value;
    size_t length = is_a_word && location->size > sizeof word ? sizeof word : location->size;
    const void *from = &word;

    if (length > size)
        return JITSYM_ERROR_OUT_OF_RANGE;
    if (location->kind < JITSYM_LOCATION_CONSTANT) {
        size_t available = 0;
        const uint8_t *bytes = read_register(context, location->reg, &available);
        uint64_t base;
        if (!bytes || available < (is_in_register ? word / 8 + length : sizeof base))
            return JITSYM_ERROR_UNKNOWN_REGISTER;
        if (is_in_register) {
            from = bytes + word / 8;
        } else {
            memcpy(&base, bytes, sizeof base);
            word += base;
            from = is_a_word ? from : (const void *)word;
        }
    }
    memmove(value, from, length);
    memset((uint8_t *)value + length, 0, size - length);
    return JITSYM_OK;
}
