/* A collector for Intel's JIT profiling API. A program that has Intel's stub built in loads the
 * library that INTEL_JIT_PROFILER64 names, and calls it with the structures of jitprofiling.h. */
#include "agents/collector/loads.h"
#include "format/intel_jit.h"
#include "registrar/support/code_bytes.h"

#include <errno.h>
#include <jitsym/extend.h>
#include <jitsym/infer.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum event { LOAD = 13, UNLOAD = 14, LOAD_V2 = 21, LOAD_V3 = 22 };

enum { SAMPLING_ON = 1 }; /* in any other mode, programs report nothing */

static void describe_lines(jitsym_builder *b, const struct jsym_intel_method *method,
                           const char *file)
{
    uint32_t offset = 0;

    if (!file || !*file || !method->rows)
        return;
    for (uint32_t i = 0; i < method->row_count && offset < method->size; i++) {
        if (method->rows[i].end <= offset)
            continue;
        jitsym_line(b, offset, file, method->rows[i].line, 0);
        offset = method->rows[i].end;
    }
    if (offset < method->size)
        jitsym_line(b, offset, NULL, 0, 0);
}

/* The API does not promise it: the code may be execute-only. */
static bool is_readable(const void *code, size_t size)
{
    void *copy = malloc(size);
    bool is_whole = copy && jsym_read_if_readable(copy, code, size) == size;

    free(copy);
    return is_whole;
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* PHP's interpreter jumps to its generated code, which runs on in a frame that it does not show. */
static bool is_from_php(const char *name)
{
    return starts_with(name, "JIT$") || starts_with(name, "jit$$") ||
           (starts_with(name, "TRACE-") && strchr(name, '$'));
}

static void describe_frame(jitsym_builder *b, const struct jsym_intel_method *method,
                           bool is_later_piece)
{
    /* Inference takes the first byte to be called, and would give these a false caller. */
    if (is_later_piece || is_from_php(method->name))
        jitsym_outermost(b, 0);
    else if (is_readable(method->code, method->size))
        jitsym_infer_unwind(b, method->code, method->size);
}

static bool load(const struct jsym_intel_method *method, const struct jsym_intel_source *source)
{
    char *qualified = NULL;

    if (!method->name || !method->code || !method->size)
        return false;
    if (source->class_name && *source->class_name &&
        asprintf(&qualified, "%s.%s", source->class_name, method->name) < 0)
        return false;

    const char *name = qualified ? qualified : method->name;
    jitsym_builder *b = jitsym_begin(name);
    if (jitsym_is_recording(b)) {
        describe_lines(b, method, source->file);
        describe_frame(b, method, note_load(method->id, method->code, method->size));
    }
    bool is_known = jitsym_commit(b, method->code, method->size) == JITSYM_OK ||
                    jitsym_add(name, method->code, method->size) == JITSYM_OK;
    free(qualified);
    return is_known;
}

static bool unload(uint32_t id)
{
    for (const void *code; (code = take_load(id));)
        jitsym_remove(code);
    return true;
}

static bool handle(unsigned event, const void *data)
{
    const struct jsym_intel_method *method = data;

    switch (event) {
    case LOAD:
        return load(method, &method->v1.source);
    case LOAD_V2:
    case LOAD_V3:
        return load(method, &method->source);
    case UNLOAD: /* LLVM passes the id alone */
        return unload(*(const uint32_t *)data);
    default:
        return false;
    }
}

JITSYM_API unsigned Initialize(void)
{
    return SAMPLING_ON;
}

JITSYM_API unsigned NotifyEvent(unsigned event, void *data)
{
    int saved_errno = errno, cancellation;

    /* The shutdown has no data. The functions stay, for a crash or a profile on the way out. */
    if (!data)
        return 1;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    bool is_done = handle(event, data);
    pthread_setcancelstate(cancellation, NULL);
    errno = saved_errno;
    return is_done;
}
