/* oprofile: loads, lines and unloads. oprofile_sink.h has the two ways out. */
#include "registrar/listeners/oprofile_sink.h"
#include "registrar/listeners/outputs.h"
#include "registrar/support/text.h"

static struct jsym_reporter reporter = {.word = "oprofile"};
static const struct jsym_oprofile_sink *sink; /* NULL: off */

/* The paths move as they grow, so until the end a row's `file` is an offset into them. */
struct table {
    struct jsym_buffer rows;
    struct jsym_buffer paths;
    struct jsym_oprofile_row latest;
    const char *latest_file;
    uintptr_t code;
};

static void put_row(struct table *table, size_t offset, uint32_t line)
{
    table->latest.address = table->code + offset;
    table->latest.line = line;
    jsym_buffer_put(&table->rows, &table->latest, sizeof table->latest);
}

static void add_row(void *context, const jitsym_line_row *row)
{
    struct table *table = context;

    if (row->file && row->file != table->latest_file) {
        table->latest_file = row->file;
        table->latest.file = (const char *)table->paths.length;
        jsym_put_source_path(&table->paths, row);
    } else if (row->line == table->latest.line) {
        return;
    }
    put_row(table, row->offset, row->line);
}

static void turn_off(void)
{
    if (sink)
        sink->close();
    sink = NULL;
}

static void on_emitted(void *context, const jitsym_function *function)
{
    struct table table = {.code = (uintptr_t)jitsym_function_code(function)};

    (void)context;
    if (!sink)
        return;
    jitsym_function_lines(function, add_row, &table);
    /* The converter ends the table at the last row, so that row must be at the end. */
    if (table.rows.length)
        put_row(&table, jitsym_function_size(function), table.latest.line);

    if (table.rows.failed || table.paths.failed) {
        jsym_report_no_memory(&reporter);
        turn_off();
    } else {
        struct jsym_oprofile_row *rows = (struct jsym_oprofile_row *)table.rows.bytes;
        size_t count = JSYM_ITEM_COUNT(table.rows, *rows);
        for (size_t i = 0; i < count; i++)
            rows[i].file = (const char *)table.paths.bytes + (uintptr_t)rows[i].file;
        sink->load(function, rows, count);
    }
    jsym_buffer_free(&table.rows);
    jsym_buffer_free(&table.paths);
}

static jitsym_status on_reserve(void *context, const jitsym_function *function)
{
    (void)context;
    (void)function;
    if (sink)
        sink->follow_fork();
    return JITSYM_OK;
}

static void on_moved(void *context, const jitsym_function *function, const void *from)
{
    if (sink)
        sink->unload(from);
    on_emitted(context, function);
}

static void on_freed(void *context, const jitsym_function *function)
{
    (void)context;
    if (sink)
        sink->unload(jitsym_function_code(function));
}

static jitsym_status open_oprofile(jitsym_listener *listener)
{
    const struct jsym_oprofile_sink *chosen =
        jsym_has_oprofile_agent() ? &jsym_oprofile_agent : &jsym_oprofile_file;
    jitsym_status status = chosen->open(&reporter, on_emitted);

    sink = status ? NULL : chosen;
    listener->reserve = on_reserve;
    listener->emitted = on_emitted;
    listener->moved = on_moved;
    listener->freed = on_freed;
    return status;
}

static void close_oprofile(void *context)
{
    (void)context;
    turn_off();
}

static void after_fork(void)
{
    if (sink)
        sink->after_fork();
}

const struct jsym_output jsym_oprofile_output = {.word = "oprofile",
                                                 .load_libraries = jsym_load_oprofile_agent,
                                                 .open = open_oprofile,
                                                 .close = close_oprofile,
                                                 .after_fork = after_fork,
                                                 .at_exit = turn_off};
