/* pprof: "start end name" lines in pprof-PID.txt as functions come, and the profile itself in
 * pprof-PID.pb, which the format wants in gzip. */
#include "registrar/listeners/gzip.h"
#include "registrar/listeners/log.h"
#include "registrar/listeners/outputs.h"
#include "registrar/listeners/pprof_proto.h"
#include "registrar/sampling/stacks.h"
#include "registrar/support/text.h"

#include <stdio.h>

static void write_symbol_line(void *context, const jitsym_function *function);
static bool write_pprof(const struct jsym_profile *profile, const char *folder, const char *id);

static struct jsym_reporter pprof_reporter = {.word = "pprof"};
static struct jsym_recorder recorder = {.reporter = &pprof_reporter,
                                        .prefix = "pprof-",
                                        .suffix = ".pb",
                                        .write = write_pprof,
                                        .takes_arcs = true,
                                        .stacks = &jsym_stack_calls};
static struct jsym_log listing = {.reporter = &pprof_reporter,
                                  .prefix = "pprof-",
                                  .suffix = ".txt",
                                  .describe = write_symbol_line};
static struct jsym_buffer symbol_line;

static void write_symbol_line(void *context, const jitsym_function *function)
{
    uintptr_t start = (uintptr_t)jitsym_function_code(function);

    (void)context;
    if (!jsym_log_is_open(&listing) || recorder.has_failed)
        return;
    jsym_put_listing_entry(&symbol_line, start, start + jitsym_function_size(function),
                           jitsym_function_name(function));
    jsym_buffer_put(&symbol_line, "\n", 1);
    jsym_log_flush(&listing, &symbol_line);
}

static bool write_pprof(const struct jsym_profile *profile, const char *folder, const char *id)
{
    struct jsym_file_path path = {.folder = folder};
    struct jsym_buffer proto = {0};
    struct jsym_buffer file = {0};

    snprintf(path.name, sizeof path.name, "pprof-%s.pb", id);
    jsym_put_pprof_proto(&proto, profile);
    if (!proto.failed)
        jsym_put_gzip(&file, proto.bytes, proto.length);
    bool is_whole = !proto.failed && !file.failed;
    if (!is_whole)
        jsym_report_no_memory(&pprof_reporter);
    bool written = is_whole && jsym_replace_file(&pprof_reporter, &path, file.bytes, file.length);
    jsym_buffer_free(&proto);
    jsym_buffer_free(&file);
    return written;
}

static jitsym_status pprof_reserve(void *context, const jitsym_function *function)
{
    jsym_log_follow_fork(&listing, function);
    return jsym_recorder_reserve(context, function);
}

static void pprof_moved(void *context, const jitsym_function *function, const void *from)
{
    jsym_recorder_moved(context, function, from);
    write_symbol_line(context, function);
}

static jitsym_status open_pprof(jitsym_listener *listener)
{
    jitsym_status status = jsym_log_open(&listing);

    if (!status)
        status = jsym_recorder_open(&recorder, listener);
    if (status)
        jsym_log_close(&listing);
    listener->reserve = pprof_reserve;
    listener->emitted = write_symbol_line;
    listener->moved = pprof_moved;
    return status;
}

static bool save_pprof(void *context)
{
    jsym_log_save(&listing);
    return listing.state != JSYM_LOG_OFF && jsym_recorder_save(context);
}

static void close_pprof(void *context)
{
    jsym_recorder_close(context);
    jsym_log_close(&listing);
    jsym_buffer_free(&symbol_line);
}

static void pprof_after_fork(void)
{
    jsym_log_after_fork(&listing);
}

const struct jsym_output jsym_pprof_output = {
    .open = open_pprof, .save = save_pprof, .close = close_pprof, .after_fork = pprof_after_fork};
