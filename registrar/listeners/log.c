#include "registrar/listeners/log.h"

#include "registrar/core/peers.h"
#include "registrar/core/store.h"
#include "registrar/support/memory.h"
#include "registrar/support/write_signals.h"

#include <errno.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

static void turn_log_off(struct jsym_log *log)
{
    jsym_release_file(&log->file);
    log->state = JSYM_LOG_OFF;
}

void jsym_log_fail(struct jsym_log *log, const char *cause)
{
    jsym_report_file(log->reporter, &log->path, cause);
    turn_log_off(log);
}

static bool has_another_writer(const struct jsym_log *log, int fd)
{
    return log->is_exclusive && flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

static void open_and_begin(struct jsym_log *log)
{
    bool was_open_before = log->pid == getpid();
    struct stat status;

    log->pid = getpid();
    log->size_limit_checked = (struct timespec){0};
    log->path.subfolders = log->subfolders;
    snprintf(log->path.name, sizeof log->path.name, "%s%d%s", log->prefix, (int)log->pid,
             log->suffix);
    int fd = jsym_open_to_append(log->reporter, &log->path, &status);
    for (unsigned number = 2; fd >= 0 && has_another_writer(log, fd); number++) {
        close(fd);
        snprintf(log->numbered_folder, sizeof log->numbered_folder, "%s%d-%u", log->prefix,
                 (int)log->pid, number);
        log->numbered_path[0] = log->numbered_folder;
        log->path.subfolders = log->numbered_path;
        fd = jsym_open_to_append(log->reporter, &log->path, &status);
    }
    log->state = fd < 0 ? JSYM_LOG_OFF : JSYM_LOG_OPEN;
    if (fd < 0)
        return;

    /* The file's age can mislead: the clock may have been set, or /proc may be missing. */
    bool is_leftover = status.st_size && !log->has_other_writers &&
                       !(was_open_before && jsym_is_owned_file(&log->file, &status)) &&
                       jsym_predates_process(&status);
    jsym_own_file(&log->file, fd, &status);
    if (is_leftover && ftruncate(log->file.fd, 0) != 0)
        jsym_log_fail(log, NULL);
    else if (log->begin)
        log->begin(is_leftover ? 0 : (size_t)status.st_size);
}

/* Of two copies that share a file, only one may find it empty. */
static void open_log_file(struct jsym_log *log)
{
    jsym_lock_peers();
    open_and_begin(log);
    jsym_unlock_peers();
}

jitsym_status jsym_log_open(struct jsym_log *log)
{
    char *folder = NULL;
    jitsym_status status = log->fixed_folder ? JITSYM_OK : jsym_find_folder(log->reporter, &folder);

    if (status)
        return status;
    log->path.folder = folder ? folder : log->fixed_folder;
    open_log_file(log);
    if (jsym_log_is_open(log))
        return JITSYM_OK;
    jsym_log_close(log);
    return JITSYM_ERROR_OUTPUT_FAILED;
}

void jsym_log_close(struct jsym_log *log)
{
    turn_log_off(log);
    if (log->path.folder != log->fixed_folder)
        jsym_free((char *)log->path.folder);
    log->path.folder = NULL;
}

void jsym_log_after_fork(struct jsym_log *log)
{
    if (jsym_log_is_open(log)) {
        turn_log_off(log);
        log->state = JSYM_LOG_FORKED;
    }
}

jitsym_status jsym_log_follow_fork(void *context, const jitsym_function *function)
{
    struct jsym_log *log = context;

    (void)function;
    if (log->state == JSYM_LOG_FORKED) {
        open_log_file(log);
        jsym_store_for_each(0, UINTPTR_MAX, log->describe, log);
    }
    return JITSYM_OK;
}

bool jsym_log_save(void *context)
{
    const struct jsym_log *log = context;

    if (log->state != JSYM_LOG_FORKED)
        return true;
    jsym_log_follow_fork(context, NULL);
    return jsym_log_is_open(log);
}

/* Appending ------------------------------------------------------------------------------------ */

/* An exclusive log needs no new lock: jitdump's mapping of the file keeps the old one. */
bool jsym_log_check(struct jsym_log *log)
{
    if (jsym_log_is_open(log) && !jsym_still_has_file(&log->file) &&
        !jsym_reopen_to_append(log->reporter, &log->path, &log->file))
        turn_log_off(log);
    return jsym_log_is_open(log);
}

/* A signals costs more than the write itself, so it is for processes that have a limit. Even asking
 * is a system call, so a burst of writes asks once for each tick of the clock. */
static bool may_raise_sigxfsz(struct jsym_log *log)
{
    struct timespec now;
    struct rlimit limit;

    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    if (now.tv_nsec != log->size_limit_checked.tv_nsec ||
        now.tv_sec != log->size_limit_checked.tv_sec) {
        log->size_limit_checked = now;
        log->has_size_limit = getrlimit(RLIMIT_FSIZE, &limit) || limit.rlim_cur != RLIM_INFINITY;
    }
    return log->has_size_limit;
}

/* A part may be code that another thread is about to replace. That does the kernel no harm, but
 * ThreadSanitizer would report it in libc's writev. */
static ssize_t write_parts(int fd, const struct iovec *parts, int count)
{
    ssize_t written;

    do
        written = count == 1 ? write(fd, parts->iov_base, parts->iov_len)
                             : syscall(SYS_writev, fd, parts, count);
    while (written < 0 && errno == EINTR);
    return written;
}

/* Cuts off the start of a record, unless another writer has appended since. A short write names no
 * cause, so this also works one out. If the start has to stay, nothing may follow it. */
static void take_back(struct jsym_log *log, off_t written)
{
    int fd = log->file.fd;
    off_t end = lseek(fd, 0, SEEK_CUR);
    struct stat status;
    struct rlimit limit;

    bool is_cut =
        fstat(fd, &status) == 0 && status.st_size == end && ftruncate(fd, end - written) == 0;
    errno = getrlimit(RLIMIT_FSIZE, &limit) == 0 && (rlim_t)end >= limit.rlim_cur ? EFBIG : ENOSPC;
    if (!is_cut)
        jsym_log_fail(log, NULL);
}

bool jsym_log_try_append(struct jsym_log *log, const struct iovec *parts, int count)
{
    bool shielded = may_raise_sigxfsz(log);
    struct jsym_signal_state signals;
    size_t length = 0;

    if (!jsym_log_check(log))
        return false;
    for (int i = 0; i < count; i++)
        length += parts[i].iov_len;
    if (shielded)
        jsym_block_write_signals(&signals);
    ssize_t written = write_parts(log->file.fd, parts, count);
    if (written >= 0 && (size_t)written < length)
        take_back(log, written);
    if (shielded)
        jsym_unblock_write_signals(&signals);
    return written == (ssize_t)length;
}

void jsym_log_flush(struct jsym_log *log, struct jsym_buffer *records)
{
    if (records->failed)
        jsym_log_fail(log, "out of memory");
    if (jsym_log_is_open(log) &&
        !jsym_log_try_append(log, &(struct iovec){records->bytes, records->length}, 1))
        jsym_log_fail(log, NULL);
    jsym_buffer_clear(records);
}
