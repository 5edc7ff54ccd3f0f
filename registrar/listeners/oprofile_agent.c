/* OProfile through its own libopagent, which knows the numbers of the converter's libbfd. */
#include "registrar/core/store.h"
#include "registrar/listeners/oprofile_sink.h"
#include "registrar/support/code_bytes.h"
#include "registrar/support/files.h"
#include "registrar/support/libraries.h"
#include "registrar/support/memory.h"
#include "registrar/support/write_signals.h"

#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

/* Each but open_agent returns 0 on success. Threads may fill this in at once, and store the same.
 */
static struct {
    void *(*_Atomic open_agent)(void);
    int (*_Atomic close_agent)(void *agent);
    int (*_Atomic write_code)(void *agent, const char *name, uint64_t vma, const void *code,
                              unsigned size);
    int (*_Atomic write_lines)(void *agent, const void *code, size_t count,
                               const struct jsym_oprofile_row *rows);
    int (*_Atomic unload_code)(void *agent, uint64_t vma);
} library;

static struct jsym_reporter *agent_reporter;
static jitsym_function_visitor *describe_inherited;
static void *agent; /* NULL: off, or not yet opened in a forked child */
static bool has_forked;
static bool has_stepped_aside;
static pid_t latest_opener;
static struct jsym_owned_file agent_file; /* none if this libopagent writes somewhere else */

/* Loading -------------------------------------------------------------------------------------- */

static bool adopt_library(void *handle)
{
    void *open_agent = dlsym(handle, "op_open_agent");
    void *close_agent = dlsym(handle, "op_close_agent");
    void *write_code = dlsym(handle, "op_write_native_code");
    void *write_lines = dlsym(handle, "op_write_debug_line_info");
    void *unload_code = dlsym(handle, "op_unload_native_code");

    if (!open_agent || !close_agent || !write_code || !write_lines || !unload_code)
        return false;
    library.close_agent = close_agent;
    library.write_code = write_code;
    library.write_lines = write_lines;
    library.unload_code = unload_code;
    library.open_agent = open_agent;
    return true;
}

/* OProfile installs it off the loader's path. The loader expands $LIB. */
static const char *const agent_places[] = {"libopagent.so.1", "/usr/$LIB/oprofile/libopagent.so.1",
                                           "/usr/lib/oprofile/libopagent.so.1",
                                           "/usr/local/lib/oprofile/libopagent.so.1", NULL};

static bool was_sought_at_startup;

void jsym_load_oprofile_agent(void)
{
    if (was_sought_at_startup)
        return;
    for (const char *const *place = agent_places; !library.open_agent && *place; place++) {
        void *handle = jsym_open_library(*place, RTLD_LAZY);
        if (handle && !adopt_library(handle))
            dlclose(handle);
    }
    dlerror(); /* or the host's next call would find our failure */
}

void jsym_preload_oprofile_agent(void)
{
    jsym_load_oprofile_agent();
    was_sought_at_startup = true;
}

bool jsym_has_oprofile_agent(void)
{
    return library.open_agent != NULL;
}

/* The sink ------------------------------------------------------------------------------------- */

/* libopagent opens its file with a plain creat, so make sure first that the name is ours. Returns
 * the number that the descriptor had, or -1. */
static int claim_file(struct stat *status)
{
    static const char *const subfolders[] = {JSYM_OPROFILE_SUBFOLDERS, NULL};
    struct jsym_file_path path = {JSYM_DEFAULT_FOLDER, subfolders, ""};

    snprintf(path.name, sizeof path.name, "%d.dump", (int)getpid());
    int fd = jsym_open_to_append(agent_reporter, &path, status);
    if (fd >= 0)
        close(fd);
    return fd;
}

/* Its handle is opaque. It got the lowest free number, which other threads may have raised. */
static void find_agents_descriptor(const struct stat *file, int recently_free)
{
    enum { MARGIN = 1024 };
    struct stat status;

    agent_file = (struct jsym_owned_file){0};
    for (int fd = 0; fd < recently_free + MARGIN && !agent_file.flags; fd++)
        if (fstat(fd, &status) == 0 && status.st_ino == file->st_ino &&
            status.st_dev == file->st_dev && (fcntl(fd, F_GETFL, 0) & O_ACCMODE) == O_WRONLY)
            jsym_watch_file(&agent_file, fd, &status);
}

static void start_agent(void)
{
    struct jsym_signal_state signals;
    struct stat status;
    int number = claim_file(&status);

    has_forked = false;
    has_stepped_aside = number >= 0 && status.st_size &&
                        (latest_opener == getpid() || !jsym_predates_process(&status));
    if (number < 0 || has_stepped_aside)
        return;
    latest_opener = getpid();
    jsym_block_write_signals(&signals);
    agent = library.open_agent();
    jsym_unblock_write_signals(&signals);
    if (agent)
        find_agents_descriptor(&status, number);
    else
        jsym_report_failure(agent_reporter, "libopagent", "op_open_agent failed");
}

/* Call it before each call with the handle. That call finds the lock taken for it, and unlocks. */
static bool agent_may_write(void)
{
    if (agent && agent_file.flags &&
        !(jsym_still_has_file(&agent_file) && jsym_lock_oprofile_file(agent_file.fd))) {
        jsym_release_file(&agent_file);
        agent = NULL; /* abandoned, since closing it would write */
        has_stepped_aside = true;
    }
    return agent != NULL;
}

static void close_agent(void)
{
    struct jsym_signal_state signals;

    jsym_block_write_signals(&signals);
    if (agent_may_write())
        library.close_agent(agent);
    jsym_unblock_write_signals(&signals);
    jsym_release_file(&agent_file); /* a close that fails leaves it open */
    agent = NULL;
    has_forked = false;
    has_stepped_aside = false;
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
    return agent || has_stepped_aside ? JITSYM_OK : JITSYM_ERROR_OUTPUT_FAILED;
}

static void agent_follow_fork(void)
{
    if (has_forked) {
        start_agent();
        jsym_store_for_each(0, UINTPTR_MAX, describe_inherited, NULL);
    }
}

/* libopagent would fault on code that it cannot read, and takes NULL for "no bytes". */
static const void *code_if_readable(const jitsym_function *function)
{
    const void *code = jitsym_function_code(function);
    size_t size = jitsym_function_size(function);
    void *scratch = jsym_malloc(size);
    bool readable = scratch && jsym_copy_code(scratch, code, size);

    jsym_free(scratch);
    return readable ? code : NULL;
}

static bool agent_load(const jitsym_function *function, const struct jsym_oprofile_row *rows,
                       size_t row_count)
{
    const void *code = jitsym_function_code(function);
    struct jsym_signal_state signals;

    if (!agent_may_write())
        return !has_stepped_aside;
    jsym_block_write_signals(&signals);
    check(library.write_code(agent, jitsym_function_name(function), (uintptr_t)code,
                             code_if_readable(function), (unsigned)jitsym_function_size(function)));
    if (row_count && agent_may_write())
        check(library.write_lines(agent, code, row_count, rows));
    jsym_unblock_write_signals(&signals);
    return !has_stepped_aside;
}

static bool agent_unload(const void *code)
{
    struct jsym_signal_state signals;

    if (!agent_may_write())
        return !has_stepped_aside;
    jsym_block_write_signals(&signals);
    check(library.unload_code(agent, (uintptr_t)code));
    jsym_unblock_write_signals(&signals);
    return true;
}

/* The handle is abandoned, since closing it would write to the parent's file. */
static void agent_after_fork(void)
{
    has_forked |= agent || has_stepped_aside;
    has_stepped_aside = false;
    jsym_release_file(&agent_file);
    agent = NULL;
}

const struct jsym_oprofile_sink jsym_oprofile_agent = {
    open_agent, agent_follow_fork, agent_load, agent_unload, close_agent, agent_after_fork};
