/* OProfile through its own libopagent, which knows the numbers of the converter's libbfd. */
#include "registrar/listeners/oprofile_sink.h"
#include "registrar/support/code_bytes.h"
#include "registrar/support/files.h"
#include "registrar/support/libraries.h"
#include "registrar/support/signal_shield.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Each but open_agent returns 0 on success. */
struct calls {
    void *(*open_agent)(void);
    int (*close_agent)(void *agent);
    int (*write_code)(void *agent, const char *name, uint64_t vma, const void *code, unsigned size);
    int (*write_lines)(void *agent, const void *code, size_t count,
                       const struct jsym_oprofile_row *rows);
    int (*unload_code)(void *agent, uint64_t vma);
};

static const struct calls *_Atomic library;
static struct jsym_reporter *agent_reporter;
static jitsym_function_visitor *describe_inherited;
static void *agent; /* NULL: off, or not yet opened in a forked child */
static bool has_forked;

/* Loading -------------------------------------------------------------------------------------- */

static bool adopt_library(void *handle)
{
    struct calls found = {(void *(*)(void))dlsym(handle, "op_open_agent"),
                          (int (*)(void *))dlsym(handle, "op_close_agent"),
                          (int (*)(void *, const char *, uint64_t, const void *, unsigned))dlsym(
                              handle, "op_write_native_code"),
                          (int (*)(void *, const void *, size_t, const struct jsym_oprofile_row *))
                              dlsym(handle, "op_write_debug_line_info"),
                          (int (*)(void *, uint64_t))dlsym(handle, "op_unload_native_code")};
    const struct calls *none = NULL;

    if (!found.open_agent || !found.close_agent || !found.write_code || !found.write_lines ||
        !found.unload_code)
        return false;
    struct calls *kept = malloc(sizeof *kept);
    if (!kept)
        return false;
    *kept = found;
    if (atomic_compare_exchange_strong(&library, &none, kept))
        return true;
    free(kept);
    return false;
}

void jsym_load_oprofile_agent(void)
{
    /* OProfile installs it off the loader's path. The loader expands $LIB. */
    static const char *const places[] = {"libopagent.so.1", "/usr/$LIB/oprofile/libopagent.so.1",
                                         "/usr/lib/oprofile/libopagent.so.1",
                                         "/usr/local/lib/oprofile/libopagent.so.1"};

    for (size_t i = 0; !library && i < sizeof places / sizeof *places; i++) {
        void *handle = jsym_open_library(places[i], RTLD_LAZY);
        if (handle && !adopt_library(handle))
            dlclose(handle);
    }
    dlerror(); /* or the host's next call would find our failure */
}

bool jsym_has_oprofile_agent(void)
{
    return library != NULL;
}

/* The sink ------------------------------------------------------------------------------------- */

/* libopagent opens its file with a plain creat, so make sure first that the name is ours. */
static bool claim_file(void)
{
    static const char *const subfolders[] = {JSYM_OPROFILE_SUBFOLDERS, NULL};
    struct jsym_file_path path = {JSYM_DEFAULT_FOLDER, subfolders, ""};
    struct stat status;

    snprintf(path.name, sizeof path.name, "%d.dump", (int)getpid());
    int fd = jsym_open_to_append(agent_reporter, &path, &status);
    if (fd >= 0)
        close(fd);
    return fd >= 0;
}

static void start_agent(void)
{
    struct jsym_shield shield;

    has_forked = false;
    if (!claim_file())
        return;
    jsym_raise_shield(&shield);
    agent = library->open_agent();
    jsym_lower_shield(&shield);
    if (!agent)
        jsym_report_failure(agent_reporter, "libopagent", "op_open_agent failed");
}

static void close_agent(void)
{
    struct jsym_shield shield;

    jsym_raise_shield(&shield);
    if (agent)
        library->close_agent(agent);
    jsym_lower_shield(&shield);
    agent = NULL;
    has_forked = false;
}

static void check(int result)
{
    if (result != 0) {
        jsym_report_failure(agent_reporter, "libopagent", "it could not write a record");
        close_agent();
    }
}

static jitsym_status open_agent(struct jsym_reporter *output, jitsym_function_visitor *describe)
{
    agent_reporter = output;
    describe_inherited = describe;
    start_agent();
    return agent ? JITSYM_OK : JITSYM_ERROR_OUTPUT_FAILED;
}

static void agent_follow_fork(void)
{
    if (has_forked) {
        start_agent();
        jitsym_for_each(NULL, SIZE_MAX, describe_inherited, NULL);
    }
}

/* libopagent would fault on code that it cannot read, and takes NULL for "no bytes". */
static const void *code_if_readable(const jitsym_function *function)
{
    void *scratch = malloc(jitsym_function_size(function));
    bool readable = scratch && jsym_copy_code(scratch, function);

    free(scratch);
    return readable ? jitsym_function_code(function) : NULL;
}

static void agent_load(const jitsym_function *function, const struct jsym_oprofile_row *rows,
                       size_t row_count)
{
    const void *code = jitsym_function_code(function);
    struct jsym_shield shield;

    if (!agent)
        return;
    jsym_raise_shield(&shield);
    check(library->write_code(agent, jitsym_function_name(function), (uintptr_t)code,
                              code_if_readable(function),
                              (unsigned)jitsym_function_size(function)));
    if (agent && row_count)
        check(library->write_lines(agent, code, row_count, rows));
    jsym_lower_shield(&shield);
}

static void agent_unload(const void *code)
{
    struct jsym_shield shield;

    if (!agent)
        return;
    jsym_raise_shield(&shield);
    check(library->unload_code(agent, (uintptr_t)code));
    jsym_lower_shield(&shield);
}

/* The handle is abandoned, since closing it would write to the parent's file. */
static void agent_after_fork(void)
{
    has_forked |= agent != NULL;
    agent = NULL;
}

const struct jsym_oprofile_sink jsym_oprofile_agent = {
    open_agent, agent_follow_fork, agent_load, agent_unload, close_agent, agent_after_fork};
