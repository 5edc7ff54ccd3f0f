#include "registrar/support/files.h"

#include "registrar/support/memory.h"
#include "registrar/support/write_signals.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* Private, because the files give away addresses and code. */
enum { FILE_MODE = 0600, SUBFOLDER_MODE = 0777 };

/* The folder ----------------------------------------------------------------------------------- */

static char starting_directory[PATH_MAX];

/* A relative JITSYM_DIR counts from where the user was, even if the host moves before its first
 * call. */
__attribute__((constructor(101))) static void note_starting_directory(void)
{
    const char *setting = secure_getenv("JITSYM_DIR");
    int saved_errno = errno;

    if (setting && *setting && *setting != '/' && !getcwd(starting_directory, PATH_MAX))
        *starting_directory = '\0';
    errno = saved_errno;
}

static char *make_absolute(const char *path)
{
    char current[PATH_MAX];
    const char *base = *path == '/' ? "" : starting_directory;

    if (*path != '/' && !*base && !(base = getcwd(current, sizeof current)))
        return NULL;
    char *joined = jsym_malloc(strlen(base) + 1 + strlen(path) + 1);
    if (joined)
        stpcpy(stpcpy(stpcpy(joined, base), *base ? "/" : ""), path);
    else
        errno = ENOMEM;
    return joined;
}

jitsym_status jsym_find_folder(struct jsym_reporter *reporter, char **folder)
{
    const char *setting = secure_getenv("JITSYM_DIR");

    if (!setting || !*setting)
        setting = JSYM_DEFAULT_FOLDER;
    *folder = make_absolute(setting);
    if (!*folder && errno == ENOMEM)
        return JITSYM_ERROR_NO_MEMORY;

    int fd = *folder ? open(*folder, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    bool usable = fd >= 0 && faccessat(AT_FDCWD, *folder, W_OK | X_OK, AT_EACCESS) == 0;
    if (!usable) {
        jsym_report_errno(reporter, *folder ? *folder : setting);
        jsym_free(*folder);
        *folder = NULL;
    }
    if (fd >= 0)
        close(fd);
    return usable ? JITSYM_OK : JITSYM_ERROR_OUTPUT_FAILED;
}

static void close_keeping_errno(int fd)
{
    int saved_errno = errno;

    close(fd);
    errno = saved_errno;
}

/* A folder's owner can swap the files in it. Root is trusted, since it runs the profiler. */
static int keep_if_trusted(int fd, const char **objection)
{
    struct stat status;

    if (fd < 0)
        return fd;
    if (fstat(fd, &status) == 0) {
        if (status.st_uid == geteuid() || status.st_uid == 0)
            return fd;
        *objection = "a folder on its path belongs to another user";
    }
    close_keeping_errno(fd);
    return -1;
}

static int open_folder(const struct jsym_file_path *path, const char **objection)
{
    int fd = open(path->folder, O_PATH | O_DIRECTORY | O_CLOEXEC);

    for (const char *const *name = path->subfolders; fd >= 0 && name && *name; name++) {
        int parent = fd;
        if (mkdirat(parent, *name, SUBFOLDER_MODE) == 0 || errno == EEXIST)
            fd = openat(parent, *name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        else
            fd = -1;
        close_keeping_errno(parent);
        fd = keep_if_trusted(fd, objection);
    }
    return fd;
}

/* Files ---------------------------------------------------------------------------------------- */

void jsym_report_file(struct jsym_reporter *reporter, const struct jsym_file_path *path,
                      const char *cause)
{
    enum { LONGEST_QUOTED_FOLDER = 512 };
    char text[LONGEST_QUOTED_FOLDER + 4 * JSYM_LONGEST_FILE_NAME];
    size_t length = strnlen(path->folder, LONGEST_QUOTED_FOLDER);

    while (length && path->folder[length - 1] == '/')
        length--;
    char *end = mempcpy(text, path->folder, length);
    for (const char *const *name = path->subfolders; name && *name; name++)
        end = stpcpy(stpcpy(end, "/"), *name);
    stpcpy(stpcpy(end, "/"), path->name);
    if (cause)
        jsym_report_failure(reporter, text, cause);
    else
        jsym_report_errno(reporter, text);
}

/* NULL if the file is ours to write. */
static const char *objection_to(const struct stat *status)
{
    if (S_ISLNK(status->st_mode))
        return "it is a symbolic link";
    if (!S_ISREG(status->st_mode))
        return "it is not a regular file";
    if (status->st_uid != geteuid())
        return "it belongs to another user";
    return status->st_nlink > 1 ? "it has other hard links" : NULL;
}

static const char *objection_to_existing(int folder, const char *name)
{
    struct stat status;

    return fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 ? objection_to(&status) : NULL;
}

static int open_appending(struct jsym_reporter *reporter, const struct jsym_file_path *path,
                          int creation, struct stat *status)
{
    /* The first check spares a device or a FIFO the open. The second, with these flags, covers a
     * swap in between. */
    const int flags = O_RDWR | creation | O_NOCTTY | JSYM_OWNED_FLAGS;
    const char *objection = NULL;
    int folder = open_folder(path, &objection);

    if (folder >= 0)
        objection = objection_to_existing(folder, path->name);
    int fd = folder >= 0 && !objection ? openat(folder, path->name, flags, FILE_MODE) : -1;
    if (folder >= 0)
        close_keeping_errno(folder);
    if (fd >= 0 && fstat(fd, status) == 0) {
        objection = objection_to(status);
        if (!objection)
            return fd;
    }
    jsym_report_file(reporter, path, objection);
    if (fd >= 0)
        close(fd);
    return -1;
}

int jsym_open_to_append(struct jsym_reporter *reporter, const struct jsym_file_path *path,
                        struct stat *status)
{
    return open_appending(reporter, path, O_CREAT, status);
}

bool jsym_reopen_to_append(struct jsym_reporter *reporter, const struct jsym_file_path *path,
                           struct jsym_owned_file *file)
{
    struct stat status;
    int fd = open_appending(reporter, path, 0, &status);

    if (fd < 0)
        return false;
    if (!jsym_is_owned_file(file, &status)) {
        close(fd);
        jsym_report_file(reporter, path, "another file has taken its place");
        return false;
    }
    jsym_own_file(file, fd, &status);
    return true;
}

bool jsym_write_fully(int fd, const char *bytes, size_t length)
{
    struct jsym_signal_state signals;

    jsym_block_write_signals(&signals);
    while (length) {
        ssize_t written = write(fd, bytes, length);
        if (written < 0 && errno == EINTR)
            continue;
        if (written <= 0)
            break;
        bytes += written;
        length -= (size_t)written;
    }
    jsym_unblock_write_signals(&signals);
    return !length;
}

enum { DRAFT_NAME_SIZE = 2 * JSYM_LONGEST_FILE_NAME };

static char *name_draft(char draft[DRAFT_NAME_SIZE], const struct jsym_new_file *file)
{
    snprintf(draft, DRAFT_NAME_SIZE, ".%s.%d", file->path.name, (int)gettid());
    return draft;
}

static void remove_keeping_errno(int folder, const char *name)
{
    int saved_errno = errno;

    unlinkat(folder, name, 0);
    errno = saved_errno;
}

static bool write_draft(int folder, const struct jsym_new_file *file)
{
    const int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
    char draft[DRAFT_NAME_SIZE];
    int fd = openat(folder, name_draft(draft, file), flags, FILE_MODE);

    /* A process with our id may have been killed at this very point. */
    if (fd < 0 && errno == EEXIST && !objection_to_existing(folder, draft) &&
        unlinkat(folder, draft, 0) == 0)
        fd = openat(folder, draft, flags, FILE_MODE);
    if (fd < 0)
        return false;

    if (!jsym_write_fully(fd, file->bytes, file->length))
        close_keeping_errno(fd);
    else if (close(fd) == 0)
        return true;
    remove_keeping_errno(folder, draft);
    return false;
}

bool jsym_replace_files(struct jsym_reporter *reporter, const struct jsym_new_file *files,
                        size_t count)
{
    const char *objection = NULL;
    int folder = open_folder(&files->path, &objection);
    char draft[DRAFT_NAME_SIZE];
    size_t drafted = 0;
    size_t renamed = 0;

    while (folder >= 0 && drafted < count &&
           !(objection = objection_to_existing(folder, files[drafted].path.name)) &&
           write_draft(folder, &files[drafted]))
        drafted++;
    while (drafted == count && renamed < count &&
           !renameat(folder, name_draft(draft, &files[renamed]), folder, files[renamed].path.name))
        renamed++;

    if (renamed < count) {
        jsym_report_file(reporter, &files[drafted < count ? drafted : renamed].path, objection);
        for (size_t i = renamed; i < drafted; i++)
            unlinkat(folder, name_draft(draft, &files[i]), 0);
        for (size_t i = 0; renamed && i < count; i++)
            unlinkat(folder, files[i].path.name, 0);
    }
    if (folder >= 0)
        close(folder);
    return renamed == count;
}

bool jsym_replace_file(struct jsym_reporter *reporter, const struct jsym_file_path *path,
                       const void *bytes, size_t length)
{
    return jsym_replace_files(reporter, &(struct jsym_new_file){*path, bytes, length}, 1);
}

/* Leftovers ------------------------------------------------------------------------------------ */

static double seconds_of(struct timespec time)
{
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* In seconds since boot; negative if unknown. */
static double process_start_time(void)
{
    enum { COMMAND_FIELD = 2, START_TIME_FIELD = 22 };
    char text[1024] = "";
    int fd = open("/proc/self/stat", O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return -1;
    const char *at = read(fd, text, sizeof text - 1) > 0 ? strrchr(text, ')') : NULL;
    close(fd);
    for (int field = COMMAND_FIELD; at && field < START_TIME_FIELD; field++)
        at = strchr(at + 1, ' ');
    return at ? (double)strtoull(at, NULL, 10) / (double)sysconf(_SC_CLK_TCK) : -1;
}

bool jsym_predates_process(const struct stat *status)
{
    const double file_clock_lag = 0.02; /* files are stamped by a clock that moves once a tick */
    double start = process_start_time();
    struct timespec now, since_boot;

    clock_gettime(CLOCK_REALTIME, &now);
    clock_gettime(CLOCK_BOOTTIME, &since_boot);
    double file_age = seconds_of(now) - seconds_of(status->st_mtim);
    return start < 0 || file_age > seconds_of(since_boot) - start + file_clock_lag;
}

bool jsym_is_taken(const struct jsym_file_path *path)
{
    const char *objection = NULL;
    int folder = open_folder(path, &objection);
    struct stat status;

    if (folder < 0)
        return false;
    bool exists = fstatat(folder, path->name, &status, AT_SYMLINK_NOFOLLOW) == 0;
    close(folder);
    return exists && !objection_to(&status) && !jsym_predates_process(&status);
}
