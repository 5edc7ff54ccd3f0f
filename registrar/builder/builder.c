#include "registrar/builder/builder.h"

#include "registrar/api/entry.h"
#include "registrar/builder/draft.h"
#include "registrar/support/hash.h"
#include "registrar/support/memory.h"

enum { FILES_WITHOUT_INDEX = 16, FILE_INDEX_SLOTS = 2 * JITSYM_MAX_FILES };

/* Handed out when there is nothing to record. Being closed, they are never written to. */
static jitsym_builder idle_builder = {.closed = true};
static jitsym_builder nameless_builder = {.status = JITSYM_ERROR_NO_NAME, .closed = true};
static jitsym_builder overlong_builder = {.status = JITSYM_ERROR_NAME_TOO_LONG, .closed = true};

bool jsym_builder_fail(jitsym_builder *b, jitsym_status status)
{
    b->status = status;
    b->closed = true;
    b->lines.capacity = b->lines.count;
    b->rules.capacity = b->rules.count;
    return false;
}

static bool is_inside(const jitsym_builder *b, const void *items)
{
    return (uintptr_t)items - (uintptr_t)b < sizeof *b;
}

static bool grow(jitsym_builder *b, struct jsym_array *array, size_t item_size, size_t more)
{
    size_t capacity = 2 * (size_t)array->capacity + more - 1;
    bool inside = is_inside(b, array->items);
    void *items = jsym_realloc(inside ? NULL : array->items, capacity * item_size);

    if (!items)
        return jsym_builder_fail(b, JITSYM_ERROR_NO_MEMORY);
    if (inside)
        memcpy(items, array->items, array->count * item_size);
    array->items = items;
    array->capacity = (uint32_t)capacity;
    return true;
}

/* Row arrays double from a power of two, so one at the limit is full. */
static bool grow_rows(jitsym_builder *b, struct jsym_array *rows, size_t row_size)
{
    return rows->count < JITSYM_MAX_ROWS ? grow(b, rows, row_size, 1)
                                         : jsym_builder_fail(b, JITSYM_ERROR_TOO_MANY_ROWS);
}

static bool add_text(jitsym_builder *b, const char *text, size_t size)
{
    if (size > b->text.capacity - b->text.count && !grow(b, &b->text, 1, size))
        return false;
    memcpy((char *)b->text.items + b->text.count, text, size);
    b->text.count += (uint32_t)size;
    return true;
}

jitsym_builder *jitsym_begin(const char *name)
{
    size_t length = name ? strnlen(name, JITSYM_MAX_NAME_LENGTH + 1) : 0;

    if (!length)
        return &nameless_builder;
    if (length > JITSYM_MAX_NAME_LENGTH)
        return &overlong_builder;
    if (jsym_is_dormant())
        return &idle_builder;

    jitsym_builder *b = jsym_malloc(sizeof *b);
    if (!b)
        return NULL;
    memset(b, 0, offsetof(jitsym_builder, text));
    b->name_length = (uint32_t)length;
#define START_IN(storage) (struct jsym_array){storage, 0, sizeof(storage) / sizeof *(storage)}
    b->text = START_IN(b->first_text);
    b->files = START_IN(b->first_files);
    b->lines = START_IN(b->first_lines);
    b->rules = START_IN(b->first_rules);
#undef START_IN
    add_text(b, name, length + 1);
    return b;
}

void jitsym_discard(jitsym_builder *b)
{
    if (!b || !b->name_length) /* only the static builders have no name */
        return;
    void *arrays[] = {b->text.items, b->files.items, b->lines.items, b->rules.items};
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++)
        if (!is_inside(b, arrays[i]))
            jsym_free(arrays[i]);
    if (b->file_index)
        jsym_free(b->file_index);
    if (b->flags) {
        jsym_free(b->sections);
        jsym_draft_free(b->draft);
    }
    jsym_free(b);
}

bool jsym_builder_add_section(jitsym_builder *b, enum jsym_section_tag tag, const void *bytes,
                              size_t length)
{
    enum { MAX_SECTIONS_LENGTH = 1 << 30 }; /* a record's length must fit 32 bits */
    size_t bound = length + b->sections_length + (size_t)2 * JSYM_MAX_LEB;
    uint8_t *sections = bound <= MAX_SECTIONS_LENGTH ? jsym_realloc(b->sections, bound) : NULL;

    if (!sections)
        return jsym_builder_fail(b, JITSYM_ERROR_NO_MEMORY);
    uint8_t *out = jsym_put_uleb(jsym_put_uleb(sections + b->sections_length, tag), length);
    b->sections = sections;
    b->sections_length = (uint32_t)(jsym_put_bytes(out, bytes, length) - sections);
    b->flags |= JSYM_HAS_SECTIONS;
    return true;
}

/* Files ---------------------------------------------------------------------------------------- */

static bool is_file(const jitsym_builder *b, uint32_t file, const char *path)
{
    size_t size;
    return strcmp(jsym_builder_path(b, file, &size), path) == 0;
}

/* The slot that holds the file's number plus one, or the empty one where it belongs. */
static uint16_t *index_slot(const jitsym_builder *b, const char *path, size_t size)
{
    uint32_t at = jsym_hash_bytes(path, size) % FILE_INDEX_SLOTS;
    while (b->file_index[at] && !is_file(b, b->file_index[at] - 1u, path))
        at = (at + 1) % FILE_INDEX_SLOTS;
    return &b->file_index[at];
}

static void index_file(jitsym_builder *b, uint32_t file)
{
    size_t size;
    const char *path = jsym_builder_path(b, file, &size);
    *index_slot(b, path, size) = (uint16_t)(file + 1);
}

/* Returns the count of files if the path is new. */
static uint32_t find_file(const jitsym_builder *b, const char *path, size_t size)
{
    uint32_t file = 0;

    if (b->file_index) {
        file = *index_slot(b, path, size);
        return file ? file - 1 : b->files.count;
    }
    while (file < b->files.count && !is_file(b, file, path))
        file++;
    return file;
}

static bool add_file(jitsym_builder *b, const char *path, size_t size)
{
    struct jsym_path entry = {b->text.count, (uint32_t)size};

    if (b->files.count == JITSYM_MAX_FILES)
        return jsym_builder_fail(b, JITSYM_ERROR_TOO_MANY_FILES);
    if (b->files.count == b->files.capacity && !grow(b, &b->files, sizeof entry, 1))
        return false;
    if (!add_text(b, path, size))
        return false;
    ((struct jsym_path *)b->files.items)[b->files.count++] = entry;

    if (b->files.count == FILES_WITHOUT_INDEX) {
        b->file_index = jsym_calloc(FILE_INDEX_SLOTS, sizeof *b->file_index);
        if (!b->file_index)
            return jsym_builder_fail(b, JITSYM_ERROR_NO_MEMORY);
        for (uint32_t file = 0; file < b->files.count; file++)
            index_file(b, file);
    } else if (b->file_index) {
        index_file(b, b->files.count - 1);
    }
    return true;
}

bool jsym_builder_take_position(jitsym_builder *b, const char *path, uint32_t line)
{
    if (line > JITSYM_MAX_LINE)
        return jsym_builder_fail(b, JITSYM_ERROR_LINE_TOO_LARGE);
    if (!line)
        return true;

    size_t length = path ? strnlen(path, JITSYM_MAX_FILE_LENGTH + 1) : 0;
    if (!length)
        return jsym_builder_fail(b, JITSYM_ERROR_NO_FILE);
    if (length > JITSYM_MAX_FILE_LENGTH)
        return jsym_builder_fail(b, JITSYM_ERROR_FILE_TOO_LONG);
    b->latest_file = find_file(b, path, length + 1);
    if (b->latest_file == b->files.count && !add_file(b, path, length + 1))
        return false;
    b->latest_path = jsym_builder_path(b, b->latest_file, &length);
    return true;
}

/* Rows ----------------------------------------------------------------------------------------- */

void jitsym_declared_at(jitsym_builder *b, const char *file, uint32_t line)
{
    if (!b || b->closed || !jsym_builder_take_position(b, file, line))
        return;
    b->declared_line = line;
    b->declared_file = b->latest_file;
}

/* Completes the row that jitsym_line has just added. */
__attribute__((noinline)) static void take_file_of_row(jitsym_builder *b, const char *path)
{
    struct jsym_line *row = (struct jsym_line *)b->lines.items + b->lines.count - 1;

    jsym_builder_take_position(b, path, row->line);
    row->file = b->latest_file;
    if (!row->line)
        row->column = 0;
}

static inline void append_line(jitsym_builder *b, uint32_t offset, const char *file, uint32_t line,
                               uint32_t column)
{
    ((struct jsym_line *)b->lines.items)[b->lines.count++] =
        (struct jsym_line){offset, line, column, b->latest_file};
    if (line - 1 >= JITSYM_MAX_LINE || !file || !b->latest_path ||
        strcmp(file, b->latest_path) != 0)
        take_file_of_row(b, file);
}

__attribute__((noinline)) static void grow_and_append_line(jitsym_builder *b, uint32_t offset,
                                                           const char *file, uint32_t line,
                                                           uint32_t column)
{
    if (grow_rows(b, &b->lines, sizeof(struct jsym_line)))
        append_line(b, offset, file, line, column);
}

void jitsym_line(jitsym_builder *b, uint32_t offset, const char *file, uint32_t line,
                 uint32_t column)
{
    if (b && b->lines.count < b->lines.capacity)
        append_line(b, offset, file, line, column);
    else if (b && !b->closed)
        grow_and_append_line(b, offset, file, line, column);
}

static inline void append_rule(jitsym_builder *b, uint32_t offset, uint64_t step)
{
    ((struct jsym_rule_call *)b->rules.items)[b->rules.count++] =
        (struct jsym_rule_call){offset, step};
}

__attribute__((noinline)) static void grow_and_append_rule(jitsym_builder *b, uint32_t offset,
                                                           uint64_t step)
{
    if (grow_rows(b, &b->rules, sizeof(struct jsym_rule_call)))
        append_rule(b, offset, step);
}

static inline void add_rule(jitsym_builder *b, uint32_t offset, enum jsym_rule_kind kind,
                            unsigned reg, int32_t value)
{
    const struct jsym_arch *arch = jsym_host_arch;
    bool allowed = kind == JSYM_RULE_CFA ? jsym_register_in(arch->general_registers, reg)
                                         : jsym_is_savable(arch, reg);

    if (!b)
        return;
    if (allowed && b->rules.count < b->rules.capacity)
        append_rule(b, offset, jsym_step(kind, reg, value));
    else if (b->closed)
        return;
    else if (allowed)
        grow_and_append_rule(b, offset, jsym_step(kind, reg, value));
    else
        jsym_builder_fail(b, JITSYM_ERROR_UNKNOWN_REGISTER);
}

void jsym_builder_add_step(jitsym_builder *b, uint32_t offset, uint64_t step, jitsym_status verdict)
{
    if (!b || b->closed)
        return;
    if (verdict)
        jsym_builder_fail(b, verdict);
    else if (b->rules.count < b->rules.capacity)
        append_rule(b, offset, step);
    else
        grow_and_append_rule(b, offset, step);
}

void jitsym_cfa(jitsym_builder *b, uint32_t offset, unsigned reg, int32_t distance)
{
    add_rule(b, offset, JSYM_RULE_CFA, reg, distance);
}

void jitsym_saved(jitsym_builder *b, uint32_t offset, unsigned reg, int32_t from_cfa)
{
    add_rule(b, offset, JSYM_RULE_SAVED, reg, from_cfa);
}

void jitsym_restored(jitsym_builder *b, uint32_t offset, unsigned reg)
{
    add_rule(b, offset, JSYM_RULE_RESTORED, reg, 0);
}
