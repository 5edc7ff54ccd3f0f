/* A source is one more user of the shared item for its path, and its file goes with that item. */
#include "registrar/api/entry.h"
#include "registrar/core/lock.h"
#include "registrar/core/module.h"
#include "registrar/core/shared.h"
#include "registrar/source/folder.h"
#include "registrar/support/memory.h"

#include <jitsym/source.h>

struct jitsym_source {
    struct jsym_shared_owner owner;
    jitsym_source *next_unused;
    struct jsym_text_id text;
    uint32_t file_id; /* 0: it has no file */
    char path[];
};

/* Unused here, but a forked process may still show them. */
static jitsym_source *unused_sources;

static void on_unused(struct jsym_shared_owner *owner)
{
    jitsym_source *source = (jitsym_source *)owner;

    jsym_hold_off_cancellation();
    source->next_unused = unused_sources;
    unused_sources = source;
    while (unused_sources && jsym_text_is_unshared(unused_sources->text)) {
        source = unused_sources;
        unused_sources = source->next_unused;
        jsym_remove_text(source->text, strrchr(source->path, '/') + 1);
        jsym_free(source);
    }
}

__attribute__((destructor(101))) static void free_sources_when_unloaded(void)
{
    if (!jsym_module_is_unloading() || !jsym_lock())
        return;
    for (jitsym_source *next; unused_sources; unused_sources = next) {
        next = unused_sources->next_unused;
        jsym_free(unused_sources);
    }
    jsym_unlock();
}

static void make_file_name(const char *name, size_t length, char file_name[NAME_MAX + 1])
{
    if (length > NAME_MAX) {
        name += length - NAME_MAX;
        for (int i = 0; i < 3 && (*name & 0xc0) == 0x80; i++) /* the rest of a UTF-8 character */
            name++;
    }
    bool is_dots = strcmp(name, ".") == 0 || strcmp(name, "..") == 0;
    for (; *name; name++) {
        bool is_plain = !is_dots && *name != '/' && (unsigned char)*name >= ' ' && *name != '\x7f';
        *file_name++ = (char)(is_plain ? *name : '_');
    }
    *file_name = '\0';
}

static jitsym_source *new_source(const char *path)
{
    jitsym_source *source = jsym_malloc(sizeof *source + strlen(path) + 1);

    if (source) {
        *source = (jitsym_source){.owner = {on_unused}};
        memcpy(source->path, path, strlen(path) + 1);
    }
    return source;
}

static jitsym_status add_with_file(const char *file_name, const char *text, size_t size,
                                   jitsym_source **result)
{
    char path[PATH_MAX];
    struct jsym_text_id id;

    jsym_hold_off_cancellation();
    jitsym_status status = jsym_write_text(file_name, text, size, &id, path);
    if (status)
        return status;
    jitsym_source *source = new_source(path);
    uint32_t file_id = source ? jsym_shared_acquire(JSYM_SHARED_FILE, path, strlen(path) + 1) : 0;
    if (!file_id) {
        jsym_free(source);
        jsym_remove_text(id, file_name);
        return JITSYM_ERROR_NO_MEMORY;
    }
    source->text = id;
    source->file_id = file_id;
    jsym_shared_item(file_id)->owner = &source->owner;
    *result = source;
    return JITSYM_OK;
}

jitsym_status jitsym_add_source(const char *name, const char *text, size_t size,
                                jitsym_source **source)
{
    size_t length = name ? strnlen(name, JITSYM_MAX_FILE_LENGTH + 1) : 0;
    char file_name[NAME_MAX + 1];

    if (source)
        *source = NULL;
    if (!source || (!text && size))
        return JITSYM_ERROR_INVALID_ARGUMENT;
    if (!length || length > JITSYM_MAX_FILE_LENGTH)
        return length ? JITSYM_ERROR_FILE_TOO_LONG : JITSYM_ERROR_NO_FILE;
    if (size > JITSYM_MAX_SOURCE_SIZE)
        return JITSYM_ERROR_OUT_OF_RANGE;
    make_file_name(name, length, file_name);

    jitsym_status status = jsym_enter();
    if (status)
        return status;
    if (!jsym_is_dormant())
        return jsym_leave(add_with_file(file_name, text, size, source));
    *source = new_source(file_name);
    return jsym_leave(*source ? JITSYM_OK : JITSYM_ERROR_NO_MEMORY);
}

const char *jitsym_source_file(const jitsym_source *source)
{
    return source ? source->path : NULL;
}

jitsym_status jitsym_release_source(jitsym_source *source)
{
    uint8_t id[JSYM_MAX_LEB];

    if (!source)
        return JITSYM_OK;
    if (!jsym_lock())
        return JITSYM_ERROR_IN_CALLBACK;
    if (source->file_id)
        jsym_shared_release((struct jsym_cursor){id, jsym_put_uleb(id, source->file_id), false}, 0);
    else
        jsym_free(source);
    return jsym_leave(JITSYM_OK);
}
