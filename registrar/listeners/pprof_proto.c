#include "registrar/listeners/pprof_proto.h"

#include <inttypes.h>
#include <stdio.h>

/* The field numbers of each message. */
enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_MAPPING = 3,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING = 6,
    PROFILE_PERIOD_TYPE = 11,
    PROFILE_PERIOD = 12,
    PROFILE_COMMENT = 13,
    PROFILE_DEFAULT_SAMPLE_TYPE = 14
};
enum { VALUE_TYPE = 1, VALUE_UNIT = 2 };
enum { SAMPLE_LOCATION = 1, SAMPLE_VALUE = 2 };
enum { MAPPING_ID = 1, MAPPING_LIMIT = 3, MAPPING_HAS_FUNCTIONS = 7, MAPPING_HAS_INLINES = 10 };
enum { LOCATION_ID = 1, LOCATION_MAPPING = 2, LOCATION_ADDRESS = 3, LOCATION_LINE = 4 };
enum { LINE_FUNCTION = 1, LINE_NUMBER = 2 };
enum { FUNCTION_ID = 1, FUNCTION_NAME = 2, FUNCTION_FILE = 4, FUNCTION_START_LINE = 5 };

enum { THE_MAPPING = 1 };

/* Protocol buffers ----------------------------------------------------------------------------- */

enum wire_type { VARINT = 0, LENGTH_PREFIXED = 2 };

enum { LONGEST_FIELD = 1 + 10, MOST_FIELDS = 8 };

/* Enough for any message here that has no list. */
struct message {
    uint8_t bytes[MOST_FIELDS * LONGEST_FIELD];
    size_t length;
};

static void add_field(struct message *message, unsigned field, enum wire_type type, uint64_t value)
{
    uint8_t *out = jsym_put_uleb(message->bytes + message->length, field << 3 | type);
    message->length = (size_t)(jsym_put_uleb(out, value) - message->bytes);
}

static void add_number(struct message *message, unsigned field, uint64_t value)
{
    add_field(message, field, VARINT, value);
}

static void add_message(struct message *message, unsigned field, const struct message *inner)
{
    add_field(message, field, LENGTH_PREFIXED, inner->length);
    memcpy(message->bytes + message->length, inner->bytes, inner->length);
    message->length += inner->length;
}

struct writer {
    struct jsym_buffer *out;
    const struct jsym_profile *profile;
    uint64_t string_count;
    struct jsym_buffer list; /* a message of any length, while it is made */
};

static void put_field(struct writer *writer, unsigned field, enum wire_type type, uint64_t value)
{
    struct message head = {0};

    add_field(&head, field, type, value);
    jsym_buffer_put(writer->out, head.bytes, head.length);
}

static void put_message(struct writer *writer, unsigned field, const struct message *message)
{
    put_field(writer, field, LENGTH_PREFIXED, message->length);
    jsym_buffer_put(writer->out, message->bytes, message->length);
}

/* Moves the fields of `message` to the end of the writer's list. */
static void extend_list(struct writer *writer, struct message *message)
{
    jsym_buffer_put(&writer->list, message->bytes, message->length);
    message->length = 0;
}

static void put_list(struct writer *writer, unsigned field)
{
    put_field(writer, field, LENGTH_PREFIXED, writer->list.length);
    jsym_buffer_put(writer->out, writer->list.bytes, writer->list.length);
    writer->out->failed |= writer->list.failed;
    writer->list.length = 0;
}

/* Returns the string's index. */
static uint64_t put_string(struct writer *writer, const char *text)
{
    if (!*text && writer->string_count)
        return 0;
    put_field(writer, PROFILE_STRING, LENGTH_PREFIXED, strlen(text));
    jsym_buffer_put(writer->out, text, strlen(text));
    return writer->string_count++;
}

/* The profile ---------------------------------------------------------------------------------- */

static void put_value_type(struct writer *writer, unsigned field, const char *type,
                           const char *unit)
{
    struct message message = {0};

    add_number(&message, VALUE_TYPE, put_string(writer, type));
    add_number(&message, VALUE_UNIT, put_string(writer, unit));
    put_message(writer, field, &message);
}

/* It claims to be symbolized in every way, so that pprof looks for no binary. */
static void put_mapping(struct writer *writer)
{
    struct message message = {0};

    add_number(&message, MAPPING_ID, THE_MAPPING);
    add_number(&message, MAPPING_LIMIT, INT64_MAX);
    for (unsigned field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINES; field++)
        add_number(&message, field, true);
    put_message(writer, PROFILE_MAPPING, &message);
}

/* With no system name: given one equal to the name, pprof shortens "f<int>(x)" to "f". */
static void put_function(struct writer *writer, uint64_t id, const struct jsym_routine *routine,
                         size_t file)
{
    const struct jsym_profile *profile = writer->profile;
    struct message message = {0};

    add_number(&message, FUNCTION_ID, id);
    add_number(&message, FUNCTION_NAME,
               put_string(writer, jsym_profile_string(profile, routine->name)));
    add_number(&message, FUNCTION_FILE, put_string(writer, jsym_profile_string(profile, file)));
    add_number(&message, FUNCTION_START_LINE, file == routine->file ? routine->line : 0);
    put_message(writer, PROFILE_FUNCTION, &message);
}

/* A pprof function has one file, so a place in another gets a function of its own. */
static uint64_t put_function_of(struct writer *writer, uint32_t index)
{
    const struct jsym_place *place = jsym_profile_place(writer->profile, index);
    const struct jsym_routine *routine = jsym_profile_routine(writer->profile, place->routine);
    uint64_t own_id = jsym_routine_count(writer->profile) + UINT64_C(1) + index;

    if (place->file == routine->file)
        return place->routine + UINT64_C(1);
    put_function(writer, own_id, routine, place->file);
    return own_id;
}

/* Its lines go from the innermost inlined call outwards. Returns the next location's place. */
static uint32_t put_location(struct writer *writer, uint32_t first)
{
    struct message location = {0};
    uint32_t end = first;

    while (jsym_profile_place(writer->profile, end++)->calls_next)
        continue;
    add_number(&location, LOCATION_ID, first + UINT64_C(1));
    add_number(&location, LOCATION_MAPPING, THE_MAPPING);
    add_number(&location, LOCATION_ADDRESS, jsym_profile_place(writer->profile, first)->address);
    for (uint32_t index = end; index-- > first;) {
        struct message line = {0};
        add_number(&line, LINE_FUNCTION, put_function_of(writer, index));
        add_number(&line, LINE_NUMBER, jsym_profile_place(writer->profile, index)->line);
        add_message(&location, LOCATION_LINE, &line);
        extend_list(writer, &location);
    }
    put_list(writer, PROFILE_LOCATION);
    return end;
}

/* An arc is a stack of two, innermost first. */
static void put_arc_sample(struct writer *writer, const struct jsym_tally *arc)
{
    struct message message = {0};

    add_number(&message, SAMPLE_LOCATION, arc->places[1] + UINT64_C(1));
    add_number(&message, SAMPLE_LOCATION, arc->places[0] + UINT64_C(1));
    add_number(&message, SAMPLE_VALUE, arc->count);
    add_number(&message, SAMPLE_VALUE, 0);
    put_message(writer, PROFILE_SAMPLE, &message);
}

static void put_stack_sample(struct writer *writer, uint32_t index)
{
    struct message message = {0};

    add_number(&message, SAMPLE_VALUE, 0);
    add_number(&message, SAMPLE_VALUE, jsym_profile_node(writer->profile, index)->nanoseconds);
    for (uint32_t number = index + 1; number;) {
        const struct jsym_stack_node *node = jsym_profile_node(writer->profile, number - 1);
        add_number(&message, SAMPLE_LOCATION, node->place + UINT64_C(1));
        extend_list(writer, &message);
        number = node->caller;
    }
    put_list(writer, PROFILE_SAMPLE);
}

static void put_loss(struct writer *writer, uint64_t amount, const char *what)
{
    char text[96];

    snprintf(text, sizeof text, "%" PRIu64 " %s", amount, what);
    if (amount)
        put_field(writer, PROFILE_COMMENT, VARINT, put_string(writer, text));
}

void jsym_put_pprof_proto(struct jsym_buffer *out, const struct jsym_profile *profile)
{
    struct writer writer = {.out = out, .profile = profile};

    put_string(&writer, "");
    put_value_type(&writer, PROFILE_SAMPLE_TYPE, "calls", "count");
    put_value_type(&writer, PROFILE_SAMPLE_TYPE, "cpu", "nanoseconds");
    put_field(&writer, PROFILE_DEFAULT_SAMPLE_TYPE, VARINT, put_string(&writer, "cpu"));
    put_value_type(&writer, PROFILE_PERIOD_TYPE, "cpu", "nanoseconds");
    put_field(&writer, PROFILE_PERIOD, VARINT, JSYM_NANOSECONDS / profile->sample_rate);
    put_loss(&writer, profile->dropped[JSYM_ARCS], "calls dropped: the table was full");
    put_loss(&writer, profile->calls_skipped, "calls skipped: outside known code");
    put_loss(&writer, profile->dropped[JSYM_SAMPLES], "nanoseconds dropped: the table was full");
    put_mapping(&writer);

    for (uint32_t i = 0; i < jsym_routine_count(profile); i++)
        put_function(&writer, i + UINT64_C(1), jsym_profile_routine(profile, i),
                     jsym_profile_routine(profile, i)->file);
    for (uint32_t i = 0; i < jsym_place_count(profile);)
        i = put_location(&writer, i);
    for (size_t i = 0; i < jsym_tally_count(profile, JSYM_ARCS); i++)
        put_arc_sample(&writer, jsym_profile_tally(profile, JSYM_ARCS, i));
    for (uint32_t i = 0; i < jsym_node_count(profile); i++)
        if (jsym_profile_node(profile, i)->nanoseconds)
            put_stack_sample(&writer, i);
    jsym_buffer_free(&writer.list);
}
