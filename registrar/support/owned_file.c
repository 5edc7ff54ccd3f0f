#include "registrar/support/owned_file.h"

#include <errno.h>
#include <unistd.h>

/* The host may count on getting the low numbers, and a closed stdout must not become ours. */
static int move_out_of_the_way(int fd)
{
    enum { HIGH_DESCRIPTOR = 500 };
    int moved = fcntl(fd, F_DUPFD_CLOEXEC, HIGH_DESCRIPTOR);

    if (moved < 0)
        moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (moved < 0)
        return fd;
    close(fd);
    return moved;
}

static void note_file(struct jsym_owned_file *file, int fd, const struct stat *status)
{
    *file = (struct jsym_owned_file){fd, fcntl(fd, F_GETFL, 0), status->st_dev, status->st_ino};
}

void jsym_own_file(struct jsym_owned_file *file, int fd, const struct stat *status)
{
    note_file(file, move_out_of_the_way(fd), status);
}

void jsym_watch_file(struct jsym_owned_file *file, int fd, const struct stat *status)
{
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    fcntl(fd, F_SETFL, fcntl(fd, F_GETFL, 0) | O_NONBLOCK);
    note_file(file, fd, status);
}

bool jsym_still_has_file(const struct jsym_owned_file *file)
{
    int saved_errno = errno;
    struct stat status;
    bool is_ours = file->flags && fcntl(file->fd, F_GETFL, 0) == file->flags &&
                   fstat(file->fd, &status) == 0 && jsym_is_owned_file(file, &status);

    errno = saved_errno;
    return is_ours;
}

void jsym_release_file(struct jsym_owned_file *file)
{
    int saved_errno = errno;

    if (jsym_still_has_file(file))
        close(file->fd);
    file->fd = -1;
    file->flags = 0;
    errno = saved_errno;
}
