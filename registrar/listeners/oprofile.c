/* oprofile: loads, lines and unloads. oprofile_sink.h has the two ways out. */
#include "registrar/listeners/oprofile_sink.h"
#include "registrar/listeners/outputs.h"
#include "registrar/support/text.h"

static struct jsym_reporter oprofile_reporter = {.word = "oprofile"};
static const struct jsym_oprofile_sink *sink; /* NULL: off */

/* The paths move as they grow, so until the end a row's `file` is an offset into them. */
struct oprofile_lines {
    struct jsym_buffer rows;
    struct jsym_buffer paths;
    struct jsym_oprofile_row latest;
    const char *latest_file;
    uintptr_t code;
};

static void put_oprofile_row(struct oprofile_lines *table, size_t offset, uint32_t line)
{
    table->latest.address = table->code + offset;
    table->latest.line = line;
    jsym_buffer_put(&table->rows, &table->latest, sizeof table->latest);
}

static void add_row(void *context, const jitsym_line_row *row)
{
    struct oprofile_lines *table = context;

    if (row->file && row->file != table->latest_file) {
        table->latest_file = row->file;
        table->latest.file = (const char *)table->paths.length;
        jsym_put_source_path(&table->paths, row);
    } else if (row->line == table->latest.line) {
        return;
    }
    put_oprofile_row(table, row->offset, row->line);
}

static void turn_oprofile_off(void)
{
    if (sink)
        sink->close();
    sink = NULL;
}

static void oprofile_emitted(void *context, const jitsym_function *function);

static bool go_on_without_agent(void)
{
    sink =
        jsym_oprofile_file.open(&oprofile_reporter, oprofile_emitted) ? NULL : &jsym_oprofile_file;
    return sink != NULL;
}

static void unload_code(const void *code)
{
    if (sink && !sink->unload(code) && go_on_without_agent())
        sink->unload(code);
}

static void oprofile_emitted(void *context, const jitsym_function *function)
{
    struct oprofile_lines table = {.code = (uintptr_t)jitsym_function_code(function)};

    (void)context;
    if (!sink)
        return;
    jitsym_function_lines(function, add_row, &table);
    /* The converter ends the table at the last row, so that row must be at the end. */
    if (table.rows.length)
        put_oprofile_row(&table, jitsym_function_size(function), table.latest.line);

    if (table.rows.failed || table.paths.failed) {
        jsym_report_no_memory(&oprofile_reporter);
        turn_oprofile_off();
    } else {
        struct jsym_oprofile_row *rows = (struct jsym_oprofile_row *)table.rows.bytes;
        size_t count = JSYM_ITEM_COUNT(table.rows, *rows);
        for (size_t i = 0; i < count; i++)
            rows[i].file = (const char *)table.paths.bytes + (uintptr_t)rows[i].file;
        if (!sink->load(function, rows, count) && go_on_without_agent())
            sink->load(function, rows, count);
    }
    jsym_buffer_free(&table.rows);
    jsym_buffer_free(&table.paths);
}

static jitsym_status oprofile_reserve(void *context, const jitsym_function *function)
{
    (void)context;
    (void)function;
    if (sink)
        sink->follow_fork();
    return JITSYM_OK;
}

static void oprofile_moved(void *context, const jitsym_function *function, const void *from)
{
    unload_code(from);
    oprofile_emitted(context, function);
}

static void oprofile_freed(void *context, const jitsym_function *function)
{
    (void)context;
    unload_code(jitsym_function_code(function));
}

static jitsym_status open_oprofile(jitsym_listener *listener)
{
    const struct jsym_oprofile_sink *chosen =
        jsym_has_oprofile_agent() ? &jsym_oprofile_agent : &jsym_oprofile_file;
    jitsym_status status = chosen->open(&oprofile_reporter, oprofile_emitted);

    sink = status ? NULL : chosen;
    listener->reserve = oprofile_reserve;
    listener->emitted = oprofile_emitted;
    listener->moved = oprofile_moved;
    listener->freed = oprofile_freed;
    return status;
}

static bool save_oprofile(void *context)
{
    oprofile_reserve(context, NULL);
    return true;
}

static void close_oprofile(void *context)
{
    (void)context;
    turn_oprofile_off();
}

static void oprofile_after_fork(void)
{
    if (sink)
        sink->after_fork();
}

const struct jsym_output jsym_oprofile_output = {.load_libraries = jsym_load_oprofile_agent,
                                                 .preload = jsym_preload_oprofile_agent,
                                                 .open = open_oprofile,
                                                 .save = save_oprofile,
                                                 .close = close_oprofile,
                                                 .after_fork = oprofile_after_fork,
                                                 .at_exit = turn_oprofile_off};
