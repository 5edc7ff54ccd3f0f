/* A reader's symbol table has one source file, and claims everything from its lowest block to its
 * highest; where claims overlap, GDB takes the narrowest. So neighbouring functions that begin in
 * the same file share a table, and a stretch that comes from another file gets a small one of its
 * own inside that. */
#include "reader/symbols.h"

#include "format/statements.h"
#include "reader/contents.h"
#include "reader/demangle.h"
#include "reader/host_gdb.h"

#include <jitsym.h>
#include <stdio.h>
#include <stdlib.h>

enum { NO_FILE = 0 }; /* no shared item has this id */

struct table {
    struct gdb_symtab *symtab; /* NULL: none is open */
    uint32_t file_id;
    uint16_t text_section;
    bool takes_lines;
    struct gdb_line_mapping *rows;
    bool *is_statement; /* for each row */
    size_t row_count;
    size_t row_capacity;
};

struct translation {
    struct gdb_symbol_callbacks *gdb;
    struct gdb_object *object;
    struct jsym_contents contents;
    struct table home;
    struct table guest;
    /* Of the current function: */
    const char *name;
    uint64_t start;
    uint32_t stretch_file_id;
    uint64_t stretch_start;
    uint32_t file_ids[JITSYM_MAX_FILES];
};

static void close_table(struct translation *job, struct table *table)
{
    if (!table->symtab)
        return;
    if (table->row_count > 1)
        jsym_add_line_table(job->gdb, table->symtab, table->rows, table->is_statement,
                            (int)table->row_count);
    job->gdb->symtab_close(job->gdb, table->symtab);
    table->symtab = NULL;
    table->row_count = 0;
}

/* The name to give GDB for a file, or NULL if its lines must be left out. */
static const char *file_name(struct translation *job, uint32_t id, char buffer[PATH_MAX])
{
    struct jsym_cursor item;
    struct jsym_source_file file;

    if (id == NO_FILE)
        return NULL;
    if (jsym_contents_item(&job->contents, id, &item) && jsym_parse_source_file(item, &file) &&
        *file.path)
        return jsym_name_for_lines(file, buffer);
    job->contents.lost_functions = true;
    return NULL;
}

/* GDB crashes on a table with no block, so the caller adds one at once. */
static void open_table(struct translation *job, struct table *table, uint32_t file_id,
                       const char *name)
{
    table->symtab =
        job->gdb->symtab_open(job->gdb, job->object, name ? name : jsym_name_for_no_lines());
    table->file_id = file_id;
    table->takes_lines = name != NULL;
}

static bool grow_table(struct table *table)
{
    size_t capacity = 2 * table->row_capacity + 64;
    void *rows =
        capacity < INT_MAX / 32 ? realloc(table->rows, capacity * sizeof *table->rows) : NULL;

    if (!rows)
        return false;
    table->rows = rows;
    void *flags = realloc(table->is_statement, capacity * sizeof *table->is_statement);
    if (!flags)
        return false;
    table->is_statement = flags;
    table->row_capacity = capacity;
    return true;
}

static bool is_in_line(const struct table *table)
{
    return table->row_count && table->rows[table->row_count - 1].line;
}

/* Line 0 ends the line before. */
static void add_row(struct translation *job, struct table *table, uint64_t pc, uint32_t line,
                    bool is_statement)
{
    if (!table->takes_lines || (!line && !is_in_line(table)))
        return;
    if (table->row_count && !is_in_line(table) && table->rows[table->row_count - 1].pc == pc)
        table->row_count--;
    if (table->row_count == table->row_capacity && !grow_table(table)) {
        job->contents.out_of_memory = true;
        table->takes_lines = false;
        table->row_count = 0;
        return;
    }
    table->is_statement[table->row_count] = is_statement;
    table->rows[table->row_count++] = (struct gdb_line_mapping){(int)line, pc};
}

static void end_line(struct translation *job, struct table *table, uint64_t pc)
{
    add_row(job, table, pc, 0, true);
}

/* Checks the rows, and finds the file of the first that has a line, or else of the declaration. */
static bool check_lines(const struct translation *job, const struct jsym_record *record,
                        uint32_t size, uint32_t *first_file_id)
{
    struct jsym_line_reader lines = jsym_read_lines(record);
    uint64_t lowest_offset = 0;

    *first_file_id = NO_FILE;
    while (jsym_next_line(&lines)) {
        const struct jsym_line *row = &lines.row;
        if (row->offset < lowest_offset || row->offset >= size || row->line > JITSYM_MAX_LINE ||
            (row->line && row->file >= record->file_count))
            return false;
        lowest_offset = row->offset + (uint64_t)1;
        if (row->line && *first_file_id == NO_FILE)
            *first_file_id = job->file_ids[row->file];
    }
    if (*first_file_id == NO_FILE && record->has_line_zero && record->declared_line &&
        record->declared_file < record->file_count)
        *first_file_id = job->file_ids[record->declared_file];
    return !lines.program.failed;
}

static void close_guest(struct translation *job, uint64_t end)
{
    if (!job->guest.symtab)
        return;
    end_line(job, &job->guest, end);
    /* One that has only the line of an inlined call has no code, and `break NAME` must pass it. */
    job->gdb->block_open(job->gdb, job->guest.symtab, NULL, job->stretch_start, end,
                         job->stretch_start < end ? job->name : "<call>");
    close_table(job, &job->guest);
}

/* GDB ends a step wherever there is no line, and runs out of the function at the next. So code with
 * no source keeps the line before it. A file of its own, as in DWARF, would take a table and a
 * block for each such stretch, and GDB would see the function in pieces. */
static void add_statement(void *context, enum jsym_statement_kind kind, struct jsym_line place)
{
    struct translation *job = context;
    uint64_t pc = job->start + place.offset;
    uint32_t id = job->file_ids[place.file];
    bool is_at_home = id == job->home.file_id;
    char buffer[PATH_MAX];

    if (!place.line)
        return;
    if (id != job->stretch_file_id) {
        close_guest(job, pc);
        const char *name = is_at_home ? NULL : file_name(job, id, buffer);
        if (name)
            open_table(job, &job->guest, id, name);
        job->stretch_start = pc;
        job->stretch_file_id = id;
    }
    if (!is_at_home)
        end_line(job, &job->home, pc);
    if (is_at_home || job->guest.symtab)
        add_row(job, is_at_home ? &job->home : &job->guest, pc, place.line,
                kind == JSYM_STATEMENT || kind == JSYM_CALLING_LINE);
}

static void add_lines(struct translation *job, const struct jsym_compact_function *function,
                      const struct jsym_record *record)
{
    uint64_t end = function->start + function->size;

    job->name = record->name;
    job->start = function->start;
    job->stretch_file_id = job->home.file_id;
    jsym_visit_statements(record, function->size, add_statement, job);
    close_guest(job, end);
    end_line(job, &job->home, end);
}

static bool add_function(struct translation *job, const struct jsym_compact_function *function)
{
    struct table *home = &job->home;
    struct jsym_record record;
    uint32_t file_id;
    char buffer[PATH_MAX];

    if (!jsym_contents_record(&job->contents, function, &record) ||
        record.file_count > JITSYM_MAX_FILES)
        return false;
    jsym_record_file_ids(&record, job->file_ids);
    if (!check_lines(job, &record, function->size, &file_id))
        return false;

    char piece_name[PATH_MAX];
    if (record.flags & JSYM_IS_LATER_PIECE && jsym_gdb_finds_blocks_by_name()) {
        snprintf(piece_name, sizeof piece_name, "%s" JSYM_LATER_PIECE_SUFFIX, record.name);
        record.name = piece_name;
    }

    /* Between two text sections there may be native code, which a table must not claim. */
    if (!home->symtab || home->text_section != function->text_section ||
        (file_id != home->file_id && file_id != NO_FILE)) {
        const char *name = file_name(job, file_id, buffer);
        if (name || !home->symtab || home->takes_lines ||
            home->text_section != function->text_section) {
            close_table(job, home);
            open_table(job, home, file_id, name);
        }
        home->file_id = file_id;
        home->text_section = function->text_section;
    }
    char *demangled = jsym_demangle(record.name);
    if (demangled)
        record.name = demangled;
    job->gdb->block_open(job->gdb, home->symtab, NULL, function->start,
                         function->start + function->size, record.name);
    add_lines(job, function, &record);
    free(demangled);
    return true;
}

static void add_functions(struct translation *job, struct jsym_code_map *map)
{
    struct jsym_contents *contents = &job->contents;
    const struct jsym_compact_function *first = contents->functions;

    for (size_t i = 0; i < contents->function_count; i++) {
        const struct jsym_compact_function *function = &contents->functions[i];
        if (!add_function(job, function))
            contents->lost_functions = true;
        if (i + 1 < contents->function_count && function[1].text_section == first->text_section)
            continue;
        if (!jsym_code_map_note_code(map, first->start, function->start + function->size))
            contents->out_of_memory = true;
        first = function + 1;
    }
    close_table(job, &job->home);
    free(job->home.rows);
    free(job->home.is_statement);
    free(job->guest.rows);
    free(job->guest.is_statement);
}

bool jsym_read_symbols(struct jsym_code_map *map, struct gdb_symbol_callbacks *gdb,
                       const void *bytes, size_t size)
{
    struct translation job;

    job.gdb = gdb;
    job.home = job.guest = (struct table){0};
    enum jsym_compact_verdict verdict = jsym_contents_load(&job.contents, bytes, size);
    /* A damaged symfile is taken too, if only as an empty object, to keep it from GDB's ELF reader.
     */
    bool taken = verdict == JSYM_COMPACT_OK || verdict == JSYM_COMPACT_DAMAGED;
    if (taken) {
        job.object = gdb->object_open(gdb);
        if (verdict == JSYM_COMPACT_OK) {
            jsym_code_map_note_symfile(map, &job.contents.compact);
            add_functions(&job, map);
        }
        gdb->object_close(gdb, job.object);
    }

    if (verdict == JSYM_COMPACT_TOO_NEW)
        jsym_notify_user(JSYM_NOTICE_TOO_NEW);
    if (verdict == JSYM_COMPACT_DAMAGED || job.contents.lost_functions)
        jsym_notify_user(JSYM_NOTICE_DAMAGED);
    if (job.contents.out_of_memory)
        jsym_notify_user(JSYM_NOTICE_NO_MEMORY);
    jsym_contents_free(&job.contents);
    return taken;
}
