/* perf-map: "start size name" lines in perf-PID.map. The format cannot take a line back. */
#include "registrar/listeners/log.h"
#include "registrar/listeners/outputs.h"
#include "registrar/support/text.h"

/* perf 6.1 passes over a line with a shorter name. */
enum { SHORTEST_NAME = 3 };

static struct jsym_reporter perf_map_reporter = {.word = "perf-map"};
static struct jsym_buffer map_line;

static void write_map_line(void *context, const jitsym_function *function)
{
    const char *name = jitsym_function_name(function);
    struct jsym_log *log = context;

    if (!jsym_log_is_open(log))
        return;
    jsym_put_listing_entry(&map_line, (uintptr_t)jitsym_function_code(function),
                           jitsym_function_size(function), name);
    for (size_t length = strnlen(name, SHORTEST_NAME); length < SHORTEST_NAME; length++)
        jsym_buffer_put(&map_line, " ", 1);
    jsym_buffer_put(&map_line, "\n", 1);
    jsym_log_flush(log, &map_line);
}

static struct jsym_log map_file = {.reporter = &perf_map_reporter,
                                   .prefix = "perf-",
                                   .suffix = ".map",
                                   .has_other_writers = true,
                                   .describe = write_map_line};

static void perf_map_moved(void *context, const jitsym_function *function, const void *from)
{
    (void)from;
    write_map_line(context, function);
}

static jitsym_status open_perf_map(jitsym_listener *listener)
{
    listener->context = &map_file;
    listener->reserve = jsym_log_follow_fork;
    listener->emitted = write_map_line;
    listener->moved = perf_map_moved;
    return jsym_log_open(&map_file);
}

static void close_perf_map(void *context)
{
    jsym_log_close(context);
    jsym_buffer_free(&map_line);
}

static void perf_map_after_fork(void)
{
    jsym_log_after_fork(&map_file);
}

const struct jsym_output jsym_perf_map_output = {.open = open_perf_map,
                                                 .save = jsym_log_save,
                                                 .close = close_perf_map,
                                                 .after_fork = perf_map_after_fork};
