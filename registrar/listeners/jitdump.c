/* jitdump: jit-PID.dump, from which `perf inject --jit` makes an ELF file for each function.
 *
 * The format has no unload: a later load at an address wins from its time on. There is no closing
 * record either, since perf would stop reading there and the output may be turned on again. */
#include "registrar/listeners/jitdump_records.h"
#include "registrar/listeners/jitdump_shadow.h"
#include "registrar/listeners/log.h"
#include "registrar/listeners/outputs.h"
#include "registrar/support/code_bytes.h"
#include "registrar/support/memory.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>

/* perf keeps a record's size in an int. */
enum { LARGEST_CODE = 1 << 30, MARKER_SIZE = 1 };

static void begin_jitdump(size_t length);
static void log_inherited(void *context, const jitsym_function *function);

static struct jsym_reporter jitdump_reporter = {.word = "jitdump"};
static struct jsym_log jitdump_file = {.reporter = &jitdump_reporter,
                                       .prefix = "jit-",
                                       .suffix = ".dump",
                                       .is_exclusive = true,
                                       .begin = begin_jitdump,
                                       .describe = log_inherited};
static struct jsym_buffer records;
static void *marker;
static uint64_t next_index;
static uint64_t fork_time;
/* Only JIT_CODE_DEBUG_INFO and one JIT_CODE_LOAD for each function: for readers that stop at a
 * record they do not know, as ddprof does. */
static bool is_lines_only;

static uint64_t monotonic_time(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static struct jsym_jitdump_stamp stamp_at(uint64_t time)
{
    return (struct jsym_jitdump_stamp){time, next_index, (uint32_t)jitdump_file.pid};
}

/* The file has contents if this process wrote it before an exec, or while the output was on. */
static void begin_jitdump(size_t length)
{
    /* In a forked child, every function is about to be loaded again. */
    jsym_release_all_shadows();
    /* A repeated index would overwrite a function's ELF file, and each took more than a byte. */
    next_index = length + 1;
    if (!length) {
        jsym_put_jitdump_header(&records, stamp_at(monotonic_time()));
        jsym_log_flush(&jitdump_file, &records);
    }
    if (!jsym_log_is_open(&jitdump_file))
        return;
    /* perf finds the file by this executable mapping, and `perf record -p` needs it to stay. */
    marker = mmap(NULL, MARKER_SIZE, PROT_READ | PROT_EXEC, MAP_PRIVATE, jitdump_file.file.fd, 0);
    if (marker == MAP_FAILED) {
        marker = NULL;
        jsym_log_fail(&jitdump_file, errno == EPERM ? "its file system is mounted noexec" : NULL);
    }
}

static void remove_marker(void)
{
    if (marker)
        munmap(marker, MARKER_SIZE);
    marker = NULL;
}

/* With the code at the end of the records, and also at `code_at` unless that is 0. */
static bool append_with_code(const void *code, size_t size, size_t code_at)
{
    struct iovec parts[] = {{records.bytes, code_at},
                            {(void *)code, code_at ? size : 0},
                            {records.bytes + code_at, records.length - code_at},
                            {(void *)code, size}};

    return jsym_log_try_append(&jitdump_file, parts, sizeof parts / sizeof *parts);
}

static void append_with_copy_of_code(const jitsym_function *function, size_t code_at)
{
    size_t size = jitsym_function_size(function);
    void *copy = jsym_malloc(size);

    if (copy)
        jsym_copy_code(copy, jitsym_function_code(function), size);
    if (!copy || !append_with_code(copy, size, code_at))
        jsym_log_fail(&jitdump_file, copy ? NULL : "out of memory");
    jsym_free(copy);
}

static void log_at(uint64_t time, const jitsym_function *function)
{
    size_t size = jitsym_function_size(function);

    if (!jsym_log_is_open(&jitdump_file) || size > LARGEST_CODE)
        return;
    size_t code_at = jsym_put_jitdump_function(&records, function, stamp_at(time), !is_lines_only);
    next_index++;
    /* The kernel reads the code, so code that is unreadable fails the write and not the host. */
    if (records.failed)
        jsym_log_fail(&jitdump_file, "out of memory");
    else if (!append_with_code(jitsym_function_code(function), size, code_at))
        append_with_copy_of_code(function, code_at);
    jsym_buffer_clear(&records);
}

static void log_function(void *context, const jitsym_function *function)
{
    (void)context;
    log_at(monotonic_time(), function);
}

/* The child may have been running it ever since the fork. */
static void log_inherited(void *context, const jitsym_function *function)
{
    (void)context;
    log_at(fork_time, function);
}

/* A new load, because the copy may have been relocated and the tables name the old address. */
static void jitdump_moved(void *context, const jitsym_function *function, const void *from)
{
    jsym_release_shadow((uintptr_t)from);
    log_function(context, function);
}

static void jitdump_freed(void *context, const jitsym_function *function)
{
    (void)context;
    jsym_release_shadow((uintptr_t)jitsym_function_code(function));
}

static void close_jitdump(void *context)
{
    /* Closing would not release the lock while a new child still has the descriptor. */
    if (jsym_still_has_file(&jitdump_file.file))
        flock(jitdump_file.file.fd, LOCK_UN);
    remove_marker();
    jsym_log_close(context);
    jsym_buffer_free(&records);
    jsym_release_all_shadows();
}

static jitsym_status open_jitdump(jitsym_listener *listener)
{
    const char *setting = secure_getenv("JITSYM_JITDUMP");

    is_lines_only = setting && *setting;
    if (is_lines_only && strcmp(setting, "lines-only") != 0) {
        jsym_report_failure(&jitdump_reporter, "JITSYM_JITDUMP", "it must be lines-only, or unset");
        return JITSYM_ERROR_OUTPUT_FAILED;
    }
    listener->context = &jitdump_file;
    listener->reserve = jsym_log_follow_fork;
    listener->emitted = log_function;
    listener->moved = jitdump_moved;
    listener->freed = jitdump_freed;
    return jsym_log_open(&jitdump_file);
}

static void jitdump_after_fork(void)
{
    fork_time = monotonic_time();
    remove_marker();
    jsym_log_after_fork(&jitdump_file);
}

const struct jsym_output jsym_jitdump_output = {.open = open_jitdump,
                                                .save = jsym_log_save,
                                                .close = close_jitdump,
                                                .after_fork = jitdump_after_fork};
