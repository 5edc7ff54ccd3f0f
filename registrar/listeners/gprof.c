/* gprof: gmon-PID.out, and gmon-PID.syms to give to gprof in place of a program.
 *
 * The format has no time axis, so it cannot say that an address was reused. The addresses in both
 * files are therefore made up: each function gets one bin of the histogram to itself. */
#include "registrar/listeners/outputs.h"
#include "registrar/sampling/recorder.h"
#include "registrar/support/files.h"
#include "registrar/support/memory.h"
#include "registrar/symfile/names.h"

#include <stdio.h>

enum {
    HISTOGRAM_TAG = 0,
    ARC_TAG = 1,
    FIRST_ADDRESS = 0x1000,
    /* gprof 2.40 loses or doubles samples in bins of one byte. */
    BIN_BYTES = 2
};

static struct jsym_reporter gprof_reporter = {.word = "gprof"};

static uint64_t address_of(uint32_t routine)
{
    return FIRST_ADDRESS + (uint64_t)routine * BIN_BYTES;
}

static uint32_t routine_at(const struct jsym_profile *profile, uint32_t place)
{
    return jsym_profile_place(profile, place)->routine;
}

static uint64_t take_up_to(uint64_t *left, uint64_t limit)
{
    uint64_t taken = *left < limit ? *left : limit;

    *left -= taken;
    return taken;
}

/* Takes what fits out of `samples`, and returns whether any is left. */
static bool put_histogram(struct jsym_buffer *gmon, uint64_t *samples, uint32_t count,
                          uint32_t rate)
{
    static const char unit[16] = {'s', 'e', 'c', 'o', 'n', 'd', 's', [15] = 's'}; /* long, short */
    uint8_t *out = jsym_buffer_extend(gmon, 1 + 2 * sizeof(uint64_t) + 2 * sizeof(uint32_t) +
                                                sizeof unit + count * sizeof(uint16_t));
    bool any_left = false;

    if (!out)
        return false;
    *out++ = HISTOGRAM_TAG;
    out = jsym_put_u64(jsym_put_u64(out, address_of(0)), address_of(count));
    out = jsym_put_u32(jsym_put_u32(out, count), rate);
    out = jsym_put_bytes(out, unit, sizeof unit);
    for (uint32_t i = 0; i < count; i++) {
        out = jsym_put_u16(out, (uint16_t)take_up_to(&samples[i], UINT16_MAX));
        any_left |= samples[i] != 0;
    }
    return any_left;
}

/* Histograms over one range add up. Without any, gprof prints "-nan" for each time. */
static void put_histograms(struct jsym_buffer *gmon, const struct jsym_profile *profile)
{
    uint32_t count = jsym_routine_count(profile) + 1;
    uint64_t *samples = jsym_calloc(count, sizeof *samples);
    uint64_t period = JSYM_NANOSECONDS / profile->sample_rate;

    if (!samples) {
        gmon->failed = true;
        return;
    }
    for (size_t i = 0; i < jsym_tally_count(profile, JSYM_SAMPLES); i++) {
        const struct jsym_tally *sample = jsym_profile_tally(profile, JSYM_SAMPLES, i);
        samples[routine_at(profile, sample->places[0])] += sample->count;
    }
    for (uint32_t i = 0; i < count; i++)
        samples[i] = (samples[i] + period / 2) / period;
    while (put_histogram(gmon, samples, count, profile->sample_rate))
        continue;
    jsym_free(samples);
}

/* Repeated arcs add up too. */
static void put_arc(struct jsym_buffer *gmon, uint32_t caller, uint32_t callee, uint64_t count)
{
    while (count) {
        uint8_t record[1 + 2 * sizeof(uint64_t) + sizeof(uint32_t)] = {ARC_TAG};
        uint8_t *out = jsym_put_u64(record + 1, address_of(caller));
        out = jsym_put_u64(out, address_of(callee));
        jsym_put_u32(out, (uint32_t)take_up_to(&count, UINT32_MAX));
        jsym_buffer_put(gmon, record, sizeof record);
    }
}

static void put_gmon(struct jsym_buffer *gmon, const struct jsym_profile *profile)
{
    static const char header[20] = "gmon\1"; /* version 1 */

    jsym_buffer_put(gmon, header, sizeof header);
    put_histograms(gmon, profile);
    for (size_t i = 0; i < jsym_tally_count(profile, JSYM_ARCS); i++) {
        const struct jsym_tally *arc = jsym_profile_tally(profile, JSYM_ARCS, i);
        put_arc(gmon, routine_at(profile, arc->places[0]), routine_at(profile, arc->places[1]),
                arc->count);
    }
}

/* gprof 2.40 gives the highest symbol no time, so a dummy comes last. */
static bool create_symbols(struct jsym_image *image, const struct jsym_profile *profile)
{
    uint32_t count = jsym_routine_count(profile);
    jitsym_function *symbols = jsym_malloc((count + 1) * sizeof *symbols);

    if (!symbols)
        return false;
    for (uint32_t i = 0; i < count; i++)
        symbols[i] =
            jsym_bare_name(jsym_profile_string(profile, jsym_profile_routine(profile, i)->name),
                           address_of(i), BIN_BYTES);
    symbols[count] = jsym_bare_name("[end]", address_of(count), BIN_BYTES);

    struct jsym_range text = {address_of(0), address_of(count + 1)};
    struct jsym_image_contents contents = {.count = count + 1, .texts = &text, .text_count = 1};
    bool created = jsym_image_create(image, &jsym_names_format, symbols, &contents);
    jsym_free(symbols);
    return created;
}

static struct jsym_new_file gprof_file(const char *folder, const char *id, const char *suffix,
                                       const void *bytes, size_t length)
{
    struct jsym_new_file file = {{.folder = folder}, bytes, length};

    snprintf(file.path.name, sizeof file.path.name, "gmon-%s.%s", id, suffix);
    return file;
}

static bool write_files(const struct jsym_profile *profile, const char *folder, const char *id)
{
    struct jsym_buffer gmon = {0};
    struct jsym_image symbols;
    bool written = false;

    put_gmon(&gmon, profile);
    if (!gmon.failed && create_symbols(&symbols, profile)) {
        struct jsym_new_file pair[] = {gprof_file(folder, id, "syms", symbols.bytes, symbols.size),
                                       gprof_file(folder, id, "out", gmon.bytes, gmon.length)};
        written = jsym_replace_files(&gprof_reporter, pair, 2);
        jsym_image_destroy(&symbols);
    } else {
        jsym_report_no_memory(&gprof_reporter);
    }
    jsym_buffer_free(&gmon);
    return written;
}

static jitsym_status open_gprof(jitsym_listener *listener)
{
    static struct jsym_recorder recorder = {.reporter = &gprof_reporter,
                                            .prefix = "gmon-",
                                            .suffix = ".out",
                                            .write = write_files,
                                            .takes_arcs = true};
    return jsym_recorder_open(&recorder, listener);
}

const struct jsym_output jsym_gprof_output = {
    .open = open_gprof, .save = jsym_recorder_save, .close = jsym_recorder_close};
