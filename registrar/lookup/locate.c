/* jitsym_lookup. All of it is async-signal-safe. */
#include "format/inlines.h"
#include "registrar/lookup/checkpoints.h"
#include "registrar/support/sized_result.h"

#include <jitsym/lookup.h>

/* What is left of the caller's storage. */
struct storage {
    char *at;
    size_t left;
    bool ran_out;
};

static const char *keep_text(struct storage *storage, const char *text, size_t length)
{
    char *kept = storage->at;

    if (length && length >= storage->left) {
        storage->ran_out = true;
        length = storage->left ? storage->left - 1 : 0;
    }
    if (!length)
        return "";
    *jsym_put_short_bytes((uint8_t *)kept, text, length) = '\0';
    storage->at += length + 1;
    storage->left -= length + 1;
    return kept;
}

static struct jsym_line line_at(const struct jsym_copy *copy, uint32_t offset)
{
    struct jsym_record record = jsym_function_record(&copy->function);
    struct jsym_line found = {.line = record.declared_line, .file = record.declared_file};
    struct jsym_line_reader lines = jsym_read_lines(&record);

    if (jsym_line_checkpoints(&copy->function) && jsym_skip_lines(copy, offset, &lines))
        found = lines.row;
    while (jsym_next_line(&lines) && lines.row.offset <= offset)
        found = lines.row;
    return found;
}

static void describe(jitsym_location *location, const struct jsym_copy *copy, const char *name,
                     size_t name_length, struct jsym_line place, struct storage *storage)
{
    *location = (jitsym_location){.struct_size = sizeof *location,
                                  .code = (const void *)copy->function.start,
                                  .size = copy->function.size,
                                  .name = keep_text(storage, name, name_length),
                                  .directory = ""};
    if (!place.line || place.file >= copy->function.file_count)
        return;
    struct jsym_source_file file = jsym_shared_as_file(copy->files[place.file]);
    location->line = place.line;
    location->column = place.column;
    location->file = keep_text(storage, file.path, strlen(file.path));
    location->directory = keep_text(storage, file.directory, strlen(file.directory));
}

/* NULL if there is no room. */
static jitsym_location *keep_location(struct storage *storage)
{
    size_t padding = -(uintptr_t)storage->at % _Alignof(jitsym_location);

    if (storage->left < padding + sizeof(jitsym_location)) {
        storage->ran_out = true;
        return NULL;
    }
    jitsym_location *kept = (jitsym_location *)(storage->at + padding);
    storage->at += padding + sizeof *kept;
    storage->left -= padding + sizeof *kept;
    return kept;
}

static void locate(jitsym_location *location, const struct jsym_copy *copy, uint32_t offset,
                   struct storage *storage)
{
    const jitsym_function *function = &copy->function;
    struct jsym_line place = line_at(copy, offset);

    if (function->flags & JSYM_HAS_SECTIONS) {
        struct jsym_inlines inlines = jsym_read_inlines(jsym_function_sections(function));
        struct jsym_inlined_call call;

        for (uint32_t number = jsym_innermost_call(&inlines, offset);
             jsym_get_call(&inlines, number, &call); number = call.caller) {
            const char *name = jsym_call_name(&inlines, &call);
            describe(location, copy, name, strlen(name), place, storage);
            jitsym_location *caller = keep_location(storage);
            if (!caller)
                return;
            location->inlined_into = caller;
            location = caller;
            place = (struct jsym_line){
                .line = call.call_line, .column = call.call_column, .file = call.call_file};
        }
    }
    describe(location, copy, (const char *)function->record, function->name_length, place, storage);
}

jitsym_status jitsym_lookup(const void *pc, jitsym_location *location, void *storage,
                            size_t storage_size)
{
    const size_t first_size = JSYM_SIZE_THROUGH(jitsym_location, truncated);
    struct storage room = {storage, storage_size, false};
    const struct jsym_copy *copy;
    jitsym_location result;

    if (!jsym_has_known_size(location, first_size) || (!storage && storage_size))
        return JITSYM_ERROR_INVALID_ARGUMENT;
    struct jsym_reading reading = jsym_begin_reading();
    jitsym_status status = jsym_find_copy((uintptr_t)pc, &copy);
    if (!status)
        locate(&result, copy, (uint32_t)((uintptr_t)pc - copy->function.start), &room);
    jsym_end_reading(reading);
    if (status)
        return status;
    result.truncated = room.ran_out;
    return jsym_hand_over(location, &result, sizeof result, first_size);
}
