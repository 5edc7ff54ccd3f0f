/* Copies the table of stacks into a profile, while signal handlers may be adding to it. */
#include "registrar/sampling/stacks.h"
#include "registrar/sampling/tables.h"
#include "registrar/support/text.h"
#include "registrar/support/word_map.h"

/* The maps give an index in the profile plus 1, or the offset of a path. */
struct stack_reader {
    struct jsym_profile *profile;
    struct jsym_buffer text;
    struct jsym_word_map paths, objects, routines, places, nodes;
};

struct stored_pair {
    uint32_t number;
    uint64_t first, second;
};

/* A pair refers only to earlier ones, unless its sample lasted through two resets. */
static struct stored_pair pair_before(uint32_t referrer, uint32_t number)
{
    if (!number || number >= referrer)
        return (struct stored_pair){0};
    const struct jsym_count *entry = jsym_counts_entry(&jsym_stacks, number - 1);
    return (struct stored_pair){number, entry->ends[0], entry->ends[1]};
}

static uint32_t keep_index(struct stack_reader *r, struct jsym_word_map *map, uint64_t key,
                           uint64_t value)
{
    r->profile->nodes.failed |= !jsym_word_map_set(map, key, value);
    return (uint32_t)value;
}

/* Returns its offset in `r->text`. */
static size_t read_text(struct stack_reader *r, uint32_t referrer, uint32_t number)
{
    size_t start = r->text.length;

    for (struct stored_pair pair = pair_before(referrer, number); pair.number;
         pair = pair_before(pair.number, (uint32_t)pair.second))
        jsym_buffer_put(&r->text, &pair.first, sizeof pair.first);
    jsym_buffer_put_zeros(&r->text, 1);
    return start;
}

static const char *text_at(const struct stack_reader *r, size_t offset)
{
    return r->text.failed ? "" : (const char *)r->text.bytes + offset;
}

static size_t read_path(struct stack_reader *r, struct stored_pair path)
{
    size_t offset = jsym_word_map_get(&r->paths, path.number);

    if (offset || !path.number)
        return offset;
    size_t directory = read_text(r, path.number, (uint32_t)path.first);
    size_t file = read_text(r, path.number, (uint32_t)path.second);
    offset = jsym_profile_next_string(r->profile);
    jsym_put_source_path(
        &r->profile->strings,
        &(jitsym_line_row){.directory = text_at(r, directory), .file = text_at(r, file)});
    keep_index(r, &r->paths, path.number, offset);
    return offset;
}

static uint32_t read_object(struct stack_reader *r, struct stored_pair pair)
{
    uint32_t known = (uint32_t)jsym_word_map_get(&r->objects, pair.number);

    if (known || !pair.number)
        return known;
    const char *path = text_at(r, read_text(r, pair.number, (uint32_t)(pair.first >> 32)));
    struct jsym_profiled_object object = {jsym_profile_next_string(r->profile), pair.second,
                                          (uint32_t)pair.first};
    jsym_buffer_put(&r->profile->strings, path, strlen(path) + 1);
    jsym_buffer_put(&r->profile->objects, &object, sizeof object);
    return keep_index(r, &r->objects, pair.number, JSYM_ITEM_COUNT(r->profile->objects, object));
}

static uint32_t read_routine(struct stack_reader *r, struct stored_pair frame, size_t file)
{
    uint32_t known = (uint32_t)jsym_word_map_get(&r->routines, frame.first);

    if (known)
        return known - 1;
    size_t name = read_text(r, frame.number, (uint32_t)(frame.first >> 32));
    uint32_t index = jsym_profile_add_routine(r->profile, text_at(r, name));
    if (!r->profile->routines.failed)
        jsym_profile_routine(r->profile, index)->file = file;
    return keep_index(r, &r->routines, frame.first, index + UINT64_C(1)) - 1;
}

/* Adds the frame's place, followed by those of the calls that are inlined there. */
static uint32_t read_place(struct stack_reader *r, struct stored_pair frame, uintptr_t address)
{
    uint32_t known = address ? 0 : (uint32_t)jsym_word_map_get(&r->places, frame.number);
    uint32_t index = jsym_place_count(r->profile);

    if (known)
        return known - 1;
    if (!address)
        keep_index(r, &r->places, frame.number, index + UINT64_C(1));
    do {
        struct jsym_place place = {.address = address, .routine = JSYM_NO_ROUTINE};
        uint32_t inlined = (uint32_t)(frame.second >> 32);
        r->text.length = 0;
        if (inlined == JSYM_NATIVE_FRAME) {
            place.address = frame.first;
            place.object = read_object(r, pair_before(frame.number, (uint32_t)frame.second));
        } else {
            place.file = read_path(r, pair_before(frame.number, (uint32_t)frame.first));
            place.line = (uint32_t)frame.second;
            place.routine = read_routine(r, frame, place.file);
        }
        frame = pair_before(frame.number, inlined);
        place.calls_next = frame.number != 0;
        jsym_buffer_put(&r->profile->places, &place, sizeof place);
    } while (frame.number);
    return index;
}

/* Adds the nodes that the profile lacks, from the outermost. */
static void read_stack_nodes(struct stack_reader *r, uint32_t number, uint64_t nanoseconds,
                             struct jsym_buffer *missing)
{
    struct stored_pair stack = pair_before(number + 1, number);
    struct jsym_buffer *nodes = &r->profile->nodes;
    uint32_t node;

    missing->length = 0;
    while (!(node = (uint32_t)jsym_word_map_get(&r->nodes, stack.number)) && stack.number) {
        jsym_buffer_put(missing, &stack, sizeof stack);
        stack = pair_before(stack.number, (uint32_t)(stack.first >> 32));
    }
    for (size_t i = JSYM_ITEM_COUNT(*missing, stack); i--;) {
        stack = ((const struct stored_pair *)missing->bytes)[i];
        struct stored_pair frame = pair_before(stack.number, (uint32_t)stack.first);
        struct jsym_stack_node added = {node, read_place(r, frame, stack.second), 0};
        jsym_buffer_put(nodes, &added, sizeof added);
        node = keep_index(r, &r->nodes, stack.number, jsym_node_count(r->profile));
    }
    nodes->failed |= missing->failed || r->text.failed;
    if (!nodes->failed)
        jsym_profile_node(r->profile, node - 1)->nanoseconds = nanoseconds;
}

void jsym_profile_add_stacks(struct jsym_profile *profile)
{
    struct stack_reader r = {.profile = profile};
    struct jsym_buffer missing = {0};
    uint32_t length = jsym_counts_length(&jsym_stacks);

    for (uint32_t i = 0; i < length && !jsym_profile_has_failed(profile); i++) {
        uint64_t nanoseconds = jsym_count_of(jsym_counts_entry(&jsym_stacks, i));
        if (nanoseconds)
            read_stack_nodes(&r, i + 1, nanoseconds, &missing);
    }
    profile->dropped[JSYM_SAMPLES] = jsym_stacks.dropped;
    jsym_buffer_free(&missing);
    jsym_buffer_free(&r.text);
    jsym_word_map_free(&r.paths);
    jsym_word_map_free(&r.objects);
    jsym_word_map_free(&r.routines);
    jsym_word_map_free(&r.places);
    jsym_word_map_free(&r.nodes);
}
