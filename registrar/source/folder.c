/* Who is using a folder shows in a read lock on it. The lock belongs to the open file, so a forked
 * child holds it from its first instruction, and the kernel drops it however a process ends. */
#include "registrar/source/folder.h"

#include "registrar/core/lock.h"
#include "registrar/support/files.h"
#include "registrar/support/memory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define FOLDER_PREFIX "jitsym-src-"
#define ABANDONED_MARK "abandoned"

enum { SUBFOLDER_NAME_SIZE = 40, SECONDS_KEPT_FOR_CORES = 24 * 60 * 60 };

static struct jsym_reporter source_reporter = {.consequence = "a source text could not be written"};

static struct {
    char path[PATH_MAX]; /* empty: there is none */
    struct jsym_owned_file file;
    struct stat identity;
    uint64_t next_serial;
    /* Files from this serial on were written after that many forks, so no other process has them.
     */
    uint64_t first_unshared;
    uint64_t forks;
    bool process_has_exited;
} folder;

/* Folders in general --------------------------------------------------------------------------- */

static int open_below(int parent, const char *name)
{
    return openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static bool is_locked_by_another(int fd)
{
    struct flock lock = {.l_type = F_WRLCK};
    return fcntl(fd, F_OFD_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
}

/* Closes `fd`, which may be -1. Needs no memory, since removing a function must not.
 * musl 1.2.4 has dropped the names getdents64 and dirent64. */
static void for_each_entry(int fd, void (*visit)(int parent, const char *name))
{
    struct dirent batch[4];
    ssize_t length;

    if (fd < 0)
        return;
    while ((length = syscall(SYS_getdents64, fd, batch, sizeof batch)) > 0) {
        for (const char *at = (const char *)batch; at < (const char *)batch + length;) {
            const struct dirent *entry = (const struct dirent *)at;
            if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
                visit(fd, entry->d_name);
            at += entry->d_reclen;
        }
    }
    close(fd);
}

static void remove_file(int parent, const char *name)
{
    unlinkat(parent, name, 0);
}

static void remove_subfolder(int parent, const char *name)
{
    for_each_entry(open_below(parent, name), remove_file);
    unlinkat(parent, name, AT_REMOVEDIR);
}

static void remove_folder(int parent, const char *name)
{
    for_each_entry(open_below(parent, name), remove_subfolder);
    unlinkat(parent, name, AT_REMOVEDIR);
}

/* A folder whose users have all died may serve a core file, so it is first only marked. */
static void sweep_entry(int parent, const char *name)
{
    struct stat status;
    int fd = strncmp(name, FOLDER_PREFIX, strlen(FOLDER_PREFIX)) ? -1 : open_below(parent, name);

    if (fd < 0)
        return;
    if (fstat(fd, &status) == 0 && status.st_uid == geteuid() && !is_locked_by_another(fd) &&
        mkdirat(fd, ABANDONED_MARK, S_IRWXU) != 0 && fstatat(fd, ABANDONED_MARK, &status, 0) == 0 &&
        time(NULL) - status.st_mtime > SECONDS_KEPT_FOR_CORES)
        remove_folder(parent, name);
    close(fd);
}

/* Our folder ----------------------------------------------------------------------------------- */

/* A cleaner may have removed the folder, and someone else may have taken its name. */
static bool is_our_folder(int fd)
{
    struct stat status;
    return fd >= 0 && fstat(fd, &status) == 0 && status.st_ino == folder.identity.st_ino &&
           status.st_dev == folder.identity.st_dev && status.st_uid == folder.identity.st_uid;
}

/* Trades the descriptor, which forked processes may share, for one of this process's own. */
static bool reopen_folder(void)
{
    int fd = *folder.path ? open(folder.path, O_RDONLY | O_DIRECTORY | JSYM_OWNED_FLAGS) : -1;

    if (!is_our_folder(fd)) {
        if (fd >= 0)
            close(fd);
        return false;
    }
    fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_RDLCK});
    if (folder.file.fd != fd)
        jsym_release_file(&folder.file);
    jsym_own_file(&folder.file, fd, &folder.identity);
    return true;
}

static bool have_folder(void)
{
    return jsym_still_has_file(&folder.file) || reopen_folder();
}

static jitsym_status create_folder(void)
{
    char *parent;
    jitsym_status status = jsym_find_folder(&source_reporter, &parent);

    if (status)
        return status;
    for_each_entry(open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC), sweep_entry);
    jsym_release_file(&folder.file);
    errno = ENAMETOOLONG;
    int length = snprintf(folder.path, sizeof folder.path, "%s/" FOLDER_PREFIX "XXXXXX", parent);
    bool made = length < PATH_MAX - SUBFOLDER_NAME_SIZE - NAME_MAX - 2 && mkdtemp(folder.path);
    if (!made || lstat(folder.path, &folder.identity) != 0 || !reopen_folder()) {
        jsym_report_errno(&source_reporter, parent);
        if (made)
            rmdir(folder.path);
        *folder.path = '\0';
        status = JITSYM_ERROR_OUTPUT_FAILED;
    }
    jsym_free(parent);
    return status;
}

static void notice_forks(void)
{
    if (folder.forks != jsym_fork_count)
        folder.first_unshared = folder.next_serial;
    folder.forks = jsym_fork_count;
}

static void name_subfolder(struct jsym_text_id id, char name[SUBFOLDER_NAME_SIZE])
{
    snprintf(name, SUBFOLDER_NAME_SIZE, "%d-%" PRIu64, (int)id.process, id.serial);
}

static bool make_subfolder(struct jsym_text_id *id, char name[SUBFOLDER_NAME_SIZE])
{
    for (;;) { /* an earlier child may have had our process id */
        *id = (struct jsym_text_id){getpid(), folder.next_serial++};
        name_subfolder(*id, name);
        if (mkdirat(folder.file.fd, name, S_IRWXU) == 0)
            return true;
        if (errno != EEXIST)
            return false;
    }
}

/* After a failure in it: a cleaner has removed it, or the process has dropped its privileges. */
static bool folder_is_lost(void)
{
    return !have_folder() || errno == ENOENT ||
           (errno == EACCES && folder.identity.st_uid != geteuid());
}

static bool write_source_file(const char *relative_path, const char *text, size_t size)
{
    /* GDB warns of a source file that is newer than the program. */
    const struct timespec times[2] = {{.tv_nsec = UTIME_OMIT}, {.tv_sec = 1}};
    int fd =
        openat(folder.file.fd, relative_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR);

    if (fd < 0)
        return false;
    bool written = jsym_write_fully(fd, text, size);
    if (written)
        futimens(fd, times);
    return close(fd) == 0 && written;
}

jitsym_status jsym_write_text(const char *name, const char *text, size_t size,
                              struct jsym_text_id *id, char path[PATH_MAX])
{
    char subfolder[SUBFOLDER_NAME_SIZE];

    if (folder.process_has_exited)
        return JITSYM_ERROR_OUTPUT_FAILED;
    notice_forks();
    bool made = have_folder() && make_subfolder(id, subfolder);
    if (!made && folder_is_lost()) {
        jitsym_status status = create_folder();
        if (status)
            return status;
        made = make_subfolder(id, subfolder);
    }
    if (made) {
        char *relative_path = stpcpy(stpcpy(path, folder.path), "/");
        stpcpy(stpcpy(stpcpy(relative_path, subfolder), "/"), name);
        if (write_source_file(relative_path, text, size))
            return JITSYM_OK;
    }
    jsym_report_errno(&source_reporter, folder.path);
    if (made)
        jsym_remove_text(*id, name);
    return JITSYM_ERROR_OUTPUT_FAILED;
}

bool jsym_text_is_unshared(struct jsym_text_id id)
{
    notice_forks();
    if (id.serial < folder.first_unshared && reopen_folder() &&
        !is_locked_by_another(folder.file.fd))
        folder.first_unshared = 0;
    return id.serial >= folder.first_unshared;
}

/* By name, since the process may have no descriptor to spare for a listing. */
void jsym_remove_text(struct jsym_text_id id, const char *name)
{
    char subfolder[SUBFOLDER_NAME_SIZE];
    char file[SUBFOLDER_NAME_SIZE + 1 + NAME_MAX];

    name_subfolder(id, subfolder);
    stpcpy(stpcpy(stpcpy(file, subfolder), "/"), name);
    if (!have_folder())
        return;
    unlinkat(folder.file.fd, file, 0);
    if (unlinkat(folder.file.fd, subfolder, AT_REMOVEDIR) !=
        0) /* an editor may have added a file */
        remove_subfolder(folder.file.fd, subfolder);
}

/* Exit ----------------------------------------------------------------------------------------- */

static void remove_if_unshared(int parent, const char *name)
{
    char *rest;

    if (strtol(name, &rest, 10) == getpid() && *rest == '-' &&
        strtoull(rest + 1, NULL, 10) >= folder.first_unshared)
        remove_subfolder(parent, name);
}

/* As late as can be, since the host's exit handlers may still run generated code. */
__attribute__((destructor(101))) static void leave_folder(void)
{
    if (!*folder.path || !jsym_lock())
        return;
    jsym_hold_off_cancellation();
    notice_forks();
    if (reopen_folder()) {
        /* Unlock first, so that of two processes that exit together, one finds itself the last. */
        fcntl(folder.file.fd, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
        if (is_locked_by_another(folder.file.fd))
            for_each_entry(open_below(folder.file.fd, "."), remove_if_unshared);
        else
            remove_folder(AT_FDCWD, folder.path);
    }
    jsym_release_file(&folder.file);
    folder.process_has_exited = true;
    jsym_unlock();
}
