/* dump: each function as jitsym-PID-NUMBER.o, which is its symfile with the code added. A
 * group's object is written whole instead, once for all of its functions. */
#include "registrar/core/peers.h"
#include "registrar/listeners/outputs.h"
#include "registrar/support/buffer.h"
#include "registrar/support/code_bytes.h"
#include "registrar/support/files.h"
#include "registrar/support/memory.h"
#include "registrar/symfile/image.h"

#include <inttypes.h>
#include <jitsym/group.h>
#include <stdio.h>
#include <unistd.h>

static struct jsym_reporter dump_reporter = {.word = "dump"};
static char *dump_folder; /* NULL: off */
static uint64_t latest_number;

static void put_object(struct jsym_buffer *object, const jitsym_function *function)
{
    struct jsym_range text = {function->start, jsym_function_end(function)};
    struct jsym_image_contents contents = {.count = 1, .texts = &text, .text_count = 1};
    struct jsym_image image;

    if (!jsym_image_create(&image, &jsym_dwarf_format, function, &contents)) {
        object->failed = true;
        return;
    }
    jsym_image_expect_code(&image);
    jsym_buffer_put(object, image.bytes, image.size);
    jsym_image_destroy(&image);
    void *code = jsym_buffer_extend(object, function->size);
    if (code)
        jsym_copy_code(code, jitsym_function_code(function), function->size);
}

static bool write_next_file(const struct jsym_buffer *object)
{
    struct jsym_file_path path = {.folder = dump_folder};

    jsym_lock_peers();
    do
        snprintf(path.name, sizeof path.name, "jitsym-%d-%06" PRIu64 ".o", (int)getpid(),
                 ++latest_number);
    while (jsym_is_taken(&path));
    bool written = jsym_replace_file(&dump_reporter, &path, object->bytes, object->length);
    jsym_unlock_peers();
    return written;
}

static void close_dump(void *context)
{
    (void)context;
    jsym_free(dump_folder);
    dump_folder = NULL;
}

static void dump_emitted(void *context, const jitsym_function *function)
{
    struct jsym_buffer object = {0};
    size_t size;
    int is_first;
    const void *original = jitsym_function_object(function, &size, &is_first);

    if (!dump_folder || (original && !is_first))
        return;
    if (original)
        jsym_buffer_put(&object, original, size);
    else
        put_object(&object, function);
    if (object.failed)
        jsym_report_no_memory(&dump_reporter);
    if (object.failed || !write_next_file(&object))
        close_dump(context);
    jsym_buffer_free(&object);
}

static void dump_moved(void *context, const jitsym_function *function, const void *from)
{
    (void)from;
    dump_emitted(context, function);
}

static jitsym_status open_dump(jitsym_listener *listener)
{
    listener->emitted = dump_emitted;
    listener->moved = dump_moved;
    return jsym_find_folder(&dump_reporter, &dump_folder);
}

static void dump_after_fork(void)
{
    latest_number = 0;
}

const struct jsym_output jsym_dump_output = {
    .open = open_dump, .close = close_dump, .after_fork = dump_after_fork};
