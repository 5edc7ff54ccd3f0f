/* folded: stacks-PID.folded, the input of flame graph tools. Each line is a stack from its root,
 * with ";" between the frames, then a space and the number of samples. */
#include "registrar/listeners/outputs.h"
#include "registrar/sampling/stacks.h"
#include "registrar/support/files.h"
#include "registrar/support/hash.h"
#include "registrar/support/memory.h"

#include <inttypes.h>
#include <stdio.h>

static struct jsym_reporter folded_reporter = {.word = "folded"};

/* The profile's nodes, with those merged that differ only in lines or addresses. */
struct folded_node {
    uint32_t caller; /* an index plus 1 */
    const char *name;
    uint64_t nanoseconds;
};

struct folding {
    struct jsym_buffer nodes;
    struct jsym_word_map number_by_hash; /* after a collision, by the next free hash */
};

static struct folded_node *folded_node_at(const struct folding *f, uint32_t number)
{
    return (struct folded_node *)f->nodes.bytes + number - 1;
}

static uint32_t fold_frame(struct folding *f, uint32_t caller, const char *name)
{
    uint64_t key = (uint64_t)jsym_hash_bytes(name, strlen(name)) << 32 | caller;
    uint32_t number;

    for (; (number = (uint32_t)jsym_word_map_get(&f->number_by_hash, key)); key += 1ull << 32)
        if (strcmp(folded_node_at(f, number)->name, name) == 0)
            return number;
    struct folded_node node = {caller, name, 0};
    jsym_buffer_put(&f->nodes, &node, sizeof node);
    number = (uint32_t)JSYM_ITEM_COUNT(f->nodes, node);
    f->nodes.failed = f->nodes.failed || !jsym_word_map_set(&f->number_by_hash, key, number);
    return number;
}

static void fold_stacks(struct folding *f, const struct jsym_profile *profile)
{
    uint32_t *numbers = jsym_calloc(jsym_node_count(profile) + 1, sizeof *numbers);

    f->nodes.failed = !numbers;
    for (uint32_t i = 0; i < jsym_node_count(profile) && !f->nodes.failed; i++) {
        const struct jsym_stack_node *node = jsym_profile_node(profile, i);
        const struct jsym_place *place = jsym_profile_place(profile, node->place);
        uint32_t number = numbers[node->caller];
        do {
            size_t name = jsym_profile_routine(profile, place->routine)->name;
            number = fold_frame(f, number, jsym_profile_string(profile, name));
        } while (place++->calls_next);
        numbers[i + 1] = number;
        if (!f->nodes.failed)
            folded_node_at(f, number)->nanoseconds += node->nanoseconds;
    }
    jsym_free(numbers);
}

/* Flame graph tools would take the end of "trace 12" for the first count of a comparison. */
static bool is_like_count(const char *text)
{
    return *text == ' ' && text[1] && !text[1 + strspn(text + 1, "0123456789.")];
}

/* The profile has already spelled control characters in this way. */
static void put_folded_name(struct jsym_buffer *file, const char *name)
{
    for (;; name++) {
        size_t length = strcspn(name, "; ");
        jsym_buffer_put(file, name, length);
        if (!*(name += length))
            return;
        const char *spelling = *name == ';' ? "\\x3b" : is_like_count(name) ? "\\x20" : " ";
        jsym_buffer_put(file, spelling, strlen(spelling));
    }
}

static void put_sample_count(struct jsym_buffer *file, uint64_t nanoseconds, uint64_t period)
{
    uint64_t count = (nanoseconds + period / 2) / period;
    char text[sizeof " 18446744073709551615\n"];

    jsym_buffer_put(file, text, (size_t)sprintf(text, " %" PRIu64 "\n", count ? count : 1));
}

static void put_folded_stacks(struct jsym_buffer *file, const struct folding *f, uint64_t period)
{
    struct jsym_buffer names = {0};

    for (uint32_t leaf = 1; leaf <= JSYM_ITEM_COUNT(f->nodes, struct folded_node); leaf++) {
        if (!folded_node_at(f, leaf)->nanoseconds)
            continue;
        names.length = 0;
        for (uint32_t number = leaf; number; number = folded_node_at(f, number)->caller)
            jsym_buffer_put(&names, &folded_node_at(f, number)->name, sizeof(const char *));
        for (size_t i = JSYM_ITEM_COUNT(names, const char *); i--;) {
            put_folded_name(file, ((const char **)names.bytes)[i]);
            jsym_buffer_put(file, ";", i != 0);
        }
        put_sample_count(file, folded_node_at(f, leaf)->nanoseconds, period);
    }
    file->failed |= names.failed;
    jsym_buffer_free(&names);
}

static bool write_folded(const struct jsym_profile *profile, const char *folder, const char *id)
{
    uint64_t period = JSYM_NANOSECONDS / profile->sample_rate;
    struct jsym_file_path path = {.folder = folder};
    struct folding folding = {0};
    struct jsym_buffer file = {0};

    snprintf(path.name, sizeof path.name, "stacks-%s.folded", id);
    fold_stacks(&folding, profile);
    if (!folding.nodes.failed)
        put_folded_stacks(&file, &folding, period);
    if (profile->dropped[JSYM_SAMPLES]) {
        put_folded_name(&file, "[dropped]");
        put_sample_count(&file, profile->dropped[JSYM_SAMPLES], period);
    }
    bool is_whole = !folding.nodes.failed && !file.failed;
    if (!is_whole)
        jsym_report_no_memory(&folded_reporter);
    bool written = is_whole && jsym_replace_file(&folded_reporter, &path, file.bytes, file.length);
    jsym_buffer_free(&folding.nodes);
    jsym_word_map_free(&folding.number_by_hash);
    jsym_buffer_free(&file);
    return written;
}

static jitsym_status open_folded(jitsym_listener *listener)
{
    static struct jsym_recorder recorder = {.reporter = &folded_reporter,
                                            .prefix = "stacks-",
                                            .suffix = ".folded",
                                            .write = write_folded,
                                            .stacks = &jsym_stack_calls};
    return jsym_recorder_open(&recorder, listener);
}

const struct jsym_output jsym_folded_output = {
    .open = open_folded, .save = jsym_recorder_save, .close = jsym_recorder_close};
