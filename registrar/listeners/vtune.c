/* vtune: calls the collector that Intel's tools name in the environment, as the stub in Intel's
 * jitprofiling library does. */
#include "format/intel_jit.h"
#include "registrar/core/registry.h"
#include "registrar/core/store.h"
#include "registrar/listeners/outputs.h"
#include "registrar/support/libraries.h"
#include "registrar/support/report.h"
#include "registrar/support/text.h"
#include "registrar/support/word_map.h"

#include <dlfcn.h>
#include <jitsym/variables.h>
#include <stdio.h>
#include <stdlib.h>

#define COLLECTOR_VARIABLE "INTEL_JIT_PROFILER64"

enum event { SHUTDOWN = 2, METHOD_LOAD = 13, METHOD_UNLOAD = 14, INLINE_LOAD = 16 };

enum { FIRST_METHOD_ID = 1000 }; /* Intel's manual reserves the lower ones */

typedef unsigned initialize_call(void);
typedef unsigned notify_call(unsigned event, void *data);

static struct jsym_reporter vtune_reporter = {.word = "vtune"};
static initialize_call *_Atomic collector_initialize;
static notify_call *_Atomic collector_notify;
static atomic_bool is_own_collector;
static notify_call *notify; /* NULL unless the collector is running */
static bool has_shut_down;
static bool has_failed;
static uint32_t next_id = FIRST_METHOD_ID;
static struct jsym_word_map id_by_code;

static uint32_t new_id(void)
{
    if (next_id < FIRST_METHOD_ID)
        next_id = FIRST_METHOD_ID;
    return next_id++;
}

/* Line tables ---------------------------------------------------------------------------------- */

/* The rows for a stretch of code, which all belong to one file. */
struct vtune_lines {
    struct jsym_buffer rows;
    struct jsym_buffer path;
    const char *file;
    uint32_t start;
    uint32_t line_start;
    uint32_t line;
};

static void end_line(struct vtune_lines *table, uint32_t offset)
{
    if (offset > table->line_start)
        jsym_buffer_put(&table->rows, &(struct jsym_intel_row){offset - table->start, table->line},
                        sizeof(struct jsym_intel_row));
    table->line_start = offset;
}

static void start_line(struct vtune_lines *table, const jitsym_line_row *row)
{
    if (row->file && !table->file) {
        table->file = row->file;
        jsym_put_source_path(&table->path, row);
    }
    if (row->line != table->line)
        end_line(table, row->offset);
    table->line = row->line;
}

/* Ends the table at `end`, sends it, and frees it. */
static void send_table(struct vtune_lines *table, uint32_t end, const jitsym_function *function,
                       const char *name, uint32_t id, uint32_t parent_id)
{
    if (table->file)
        end_line(table, end);

    struct jsym_intel_method method = {
        .id = id,
        .parent_id = parent_id,
        .name = name,
        .code = (const char *)jitsym_function_code(function) + table->start,
        .size = end - table->start,
        .row_count = (uint32_t)JSYM_ITEM_COUNT(table->rows, struct jsym_intel_row),
        .rows = (const struct jsym_intel_row *)table->rows.bytes};
    *(parent_id ? &method.source.file : &method.v1.source.file) = (const char *)table->path.bytes;
    has_failed |= table->rows.failed || table->path.failed;
    if (!has_failed)
        notify(parent_id ? INLINE_LOAD : METHOD_LOAD, &method);
    else if (!parent_id) /* so that it is not unloaded either */
        jsym_word_map_remove(&id_by_code, (uintptr_t)method.code);
    jsym_buffer_free(&table->rows);
    jsym_buffer_free(&table->path);
    *table = (struct vtune_lines){0};
}

/* A method has one file, that of its first line. Each stretch from another file goes as a method
 * inlined into it. */
struct vtune_load {
    const jitsym_function *function;
    const char *name;
    uint32_t id;
    const char *own_file;
    bool has_other_files;
    struct vtune_lines table;
};

static bool is_same_file(const char *a, const char *b)
{
    return a == b || (a && b && strcmp(a, b) == 0);
}

static bool is_from_other_file(const struct vtune_load *load, const jitsym_line_row *row)
{
    return row->file && !is_same_file(row->file, load->own_file);
}

static void add_own_row(void *context, const jitsym_line_row *row)
{
    struct vtune_load *load = context;

    if (!load->own_file)
        load->own_file = row->file;
    if (is_from_other_file(load, row))
        load->has_other_files = true;
    else
        start_line(&load->table, row);
}

static void add_other_row(void *context, const jitsym_line_row *row)
{
    struct vtune_load *load = context;

    if (load->table.file && !is_same_file(row->file, load->table.file))
        send_table(&load->table, row->offset, load->function, load->name, new_id(), load->id);
    if (!is_from_other_file(load, row))
        return;
    if (!load->table.file)
        load->table.start = load->table.line_start = row->offset;
    start_line(&load->table, row);
}

/* Inlined calls -------------------------------------------------------------------------------- */

/* Each stretch of an inlined call is a method. The function itself counts as one of depth 0. */
struct outline {
    const jitsym_function *function;
    struct jsym_buffer stretches;
    struct jsym_buffer lines; /* only if there are inlined calls */
};

static void note_stretch(void *buffer, const jitsym_inlined_row *row)
{
    jsym_buffer_put(buffer, row, sizeof *row);
}

static void note_line(void *buffer, const jitsym_line_row *row)
{
    jsym_buffer_put(buffer, row, sizeof *row);
}

static void visit_lines_between(const struct outline *outline, uint32_t start, uint32_t end,
                                jitsym_line_visitor *visit, struct vtune_load *load)
{
    const jitsym_line_row *rows = (const jitsym_line_row *)outline->lines.bytes;
    size_t count = JSYM_ITEM_COUNT(outline->lines, *rows);
    size_t index = 0;

    for (size_t left = count; left > 1; left -= left / 2)
        index += rows[index + left / 2].offset <= start ? left / 2 : 0;
    for (; start < end && index < count && rows[index].offset < end; index++) {
        jitsym_line_row row = rows[index];
        row.offset = row.offset < start ? start : row.offset;
        visit(load, &row);
    }
}

/* Visits a stretch's rows. Those of a call inlined into it are replaced by the call's own line. */
static void visit_own_lines(const struct outline *outline, const jitsym_inlined_row *stretch,
                            jitsym_line_visitor *visit, struct vtune_load *load)
{
    if (!outline->stretches.length) {
        jitsym_function_lines(outline->function, visit, load);
        return;
    }
    const jitsym_inlined_row *first = (const jitsym_inlined_row *)outline->stretches.bytes;
    const jitsym_inlined_row *end = first + JSYM_ITEM_COUNT(outline->stretches, *first);
    uint32_t offset = stretch->offset;

    for (const jitsym_inlined_row *inner = stretch->depth ? stretch + 1 : first;
         inner < end && inner->depth > stretch->depth; inner++) {
        if (inner->depth > stretch->depth + 1)
            continue;
        visit_lines_between(outline, offset, inner->offset, visit, load);
        /* Methods with one parent must not overlap, so a stretch from another file ends here. */
        visit(load, visit == add_other_row
                        ? &(jitsym_line_row){.offset = inner->offset}
                        : &(jitsym_line_row){inner->offset, inner->call_line, inner->call_column,
                                             inner->call_file, inner->call_directory});
        offset = inner->end;
    }
    visit_lines_between(outline, offset, stretch->end, visit, load);
}

/* Returns the method's file, which is `file` unless that is NULL. */
static const char *send_method(const struct outline *outline, const jitsym_inlined_row *stretch,
                               uint32_t id, uint32_t parent_id, const char *file)
{
    struct vtune_load load = {.function = outline->function,
                              .name = stretch->name,
                              .id = id,
                              .own_file = file,
                              .table = {.start = stretch->offset, .line_start = stretch->offset}};

    visit_own_lines(outline, stretch, add_own_row, &load);
    send_table(&load.table, stretch->end, load.function, load.name, id, parent_id);
    if (load.has_other_files)
        visit_own_lines(outline, stretch, add_other_row, &load);
    if (load.table.file)
        send_table(&load.table, stretch->end, load.function, load.name, new_id(), id);
    return load.own_file;
}

static const char *send_piece(const jitsym_function *function, uint32_t id, const char *file)
{
    struct outline outline = {.function = function};
    jitsym_inlined_row whole = {.end = (uint32_t)jitsym_function_size(function),
                                .name = jitsym_function_name(function)};
    uint32_t id_by_depth[JITSYM_MAX_NESTING + 1] = {id};

    has_failed |= !jsym_word_map_set(&id_by_code, (uintptr_t)jitsym_function_code(function), id);
    jitsym_function_inlined(function, note_stretch, &outline.stretches);
    if (outline.stretches.length)
        jitsym_function_lines(function, note_line, &outline.lines);
    has_failed |= outline.stretches.failed || outline.lines.failed;
    file = send_method(&outline, &whole, id, 0, file);
    for (size_t i = 0; i < JSYM_ITEM_COUNT(outline.stretches, whole) && !has_failed; i++) {
        const jitsym_inlined_row *stretch = (const jitsym_inlined_row *)outline.stretches.bytes + i;
        id_by_depth[stretch->depth] = new_id();
        send_method(&outline, stretch, id_by_depth[stretch->depth], id_by_depth[stretch->depth - 1],
                    NULL);
    }
    jsym_buffer_free(&outline.stretches);
    jsym_buffer_free(&outline.lines);
    return file;
}

/* Events --------------------------------------------------------------------------------------- */

/* Loads that share an id are pieces of one method, which has the name and file of the first. So the
 * entry goes first. `sibling` is a piece through which the registry knows the others. */
static void send_function(const jitsym_function *entry, const jitsym_function *sibling)
{
    jitsym_function piece;

    if (!notify || has_failed)
        return;
    uint32_t id = new_id();
    const char *file = send_piece(entry, id, NULL);
    for (size_t i = 0; !has_failed && jsym_registry_piece(sibling, i, &piece); i++)
        if (piece.start != entry->start)
            send_piece(&piece, id, file);
    if (has_failed)
        jsym_report_no_memory(&vtune_reporter);
}

/* In a commit the entry comes last, and joins its siblings only after its event. */
static void vtune_emitted(void *context, const jitsym_function *function)
{
    static uintptr_t latest_later_piece;
    jitsym_function sibling;

    (void)context;
    if (function->flags & JSYM_IS_LATER_PIECE) {
        latest_later_piece = function->start;
        return;
    }
    if (function->flags & JSYM_IS_PIECE && !jsym_registry_piece(function, 1, &sibling) &&
        jsym_store_first(latest_later_piece, latest_later_piece + 1, &sibling))
        send_function(function, &sibling);
    else
        send_function(function, function);
}

static void unload_method(const jitsym_function *function, const void *code)
{
    struct jsym_intel_method method = {
        .id = (uint32_t)jsym_word_map_remove(&id_by_code, (uintptr_t)code),
        .name = jitsym_function_name(function),
        .code = code,
        .size = (uint32_t)jitsym_function_size(function)};

    if (notify && method.id)
        notify(METHOD_UNLOAD, &method);
}

static void vtune_freed(void *context, const jitsym_function *function)
{
    (void)context;
    unload_method(function, jitsym_function_code(function));
}

/* An unload may take the whole method, so all the pieces go, and come back under a new id. */
static void vtune_moved(void *context, const jitsym_function *function, const void *from)
{
    jitsym_function piece;

    (void)context;
    for (size_t i = 0; jsym_registry_piece(function, i, &piece); i++)
        unload_method(&piece, piece.start == function->start ? from : (const void *)piece.start);
    if (jsym_registry_piece(function, 0, &piece))
        send_function(&piece, function);
}

/* The collector -------------------------------------------------------------------------------- */

static const char *collector_path(void)
{
    const char *path = secure_getenv(COLLECTOR_VARIABLE);
    return path && *path ? path : NULL;
}

struct attempt {
    const char *path;
    char failure[1024]; /* empty if there was none */
};

static struct attempt at_startup;

static void try_collector(struct attempt *attempt)
{
    if (!attempt->path || collector_notify || is_own_collector)
        return;
    void *library = jsym_open_library(attempt->path, RTLD_LAZY);
    /* A collector that uses jitsym, as ours does, would hand each function back. */
    if (library && dlsym(library, "jitsym_commit")) {
        is_own_collector = true;
        dlclose(library);
        return;
    }
    void *initialize_address = library ? dlsym(library, "Initialize") : NULL;
    void *notify_address = initialize_address ? dlsym(library, "NotifyEvent") : NULL;
    if (notify_address) {
        collector_initialize = (initialize_call *)initialize_address;
        collector_notify = (notify_call *)notify_address;
        return;
    }
    const char *cause = dlerror();
    snprintf(attempt->failure, sizeof attempt->failure, "%s", cause ? cause : "not a collector");
    if (library)
        dlclose(library);
}

static void preload_collector(void)
{
    at_startup.path = collector_path();
    try_collector(&at_startup);
}

static void load_collector(void)
{
    struct attempt attempt = {.path = collector_path()};

    if (attempt.path == at_startup.path)
        attempt = at_startup;
    else
        try_collector(&attempt);
    if (*attempt.failure)
        jsym_report_failure(&vtune_reporter, COLLECTOR_VARIABLE, attempt.failure);
}

static jitsym_status open_vtune(jitsym_listener *listener)
{
    if (!collector_notify)
        return collector_path() && !is_own_collector ? JITSYM_ERROR_OUTPUT_FAILED : JITSYM_OK;
    /* Intel's stub forwards events whatever mode Initialize returns, and so do we. */
    if (!notify && !has_shut_down) {
        collector_initialize();
        notify = collector_notify;
    }
    has_failed = false;
    listener->emitted = vtune_emitted;
    listener->moved = vtune_moved;
    listener->freed = vtune_freed;
    return JITSYM_OK;
}

/* The collector stays, since it cannot be started twice, and would go on naming what it has. */
static void close_vtune(void *context)
{
    jsym_store_for_each(0, UINTPTR_MAX, vtune_freed, context);
    jsym_word_map_free(&id_by_code);
}

static void shut_down(void)
{
    if (notify)
        notify(SHUTDOWN, NULL);
    notify = NULL;
    has_shut_down = true;
}

const struct jsym_output jsym_vtune_output = {.load_libraries = load_collector,
                                              .preload = preload_collector,
                                              .open = open_vtune,
                                              .close = close_vtune,
                                              .at_exit = shut_down};
