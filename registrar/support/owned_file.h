/* A descriptor that stays open between calls. The host may close it, as a daemon does, and get the
 * same number for a file of its own. So ask before each use.
 *
 * Asking takes fcntl and fstat. statx would be cheaper, but sandboxes may forbid it. */
#ifndef JSYM_OWNED_FILE_H
#define JSYM_OWNED_FILE_H

#include <fcntl.h>
#include <stdbool.h>
#include <sys/stat.h>

/* Starts out zeroed. */
struct jsym_owned_file {
    int fd;
    int flags; /* of F_GETFL; 0: there is no descriptor */
    dev_t device;
    ino_t inode;
};

/* Takes the descriptor over, and may trade it for one with a higher number. `status` is its own.
 * Open it with JSYM_OWNED_FLAGS. */
void jsym_own_file(struct jsym_owned_file *file, int fd, const struct stat *status);

/* An inode alone would not do: the host may open the same file, or get the number of a removed one.
 * It will hardly do so with these flags too, which mean nothing together. */
#define JSYM_OWNED_FLAGS (O_APPEND | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC)

/* For a descriptor that another library has opened, and which so must keep its number. */
void jsym_watch_file(struct jsym_owned_file *file, int fd, const struct stat *status);

/* Whether `status` is of the file that is open, or was last. */
static inline bool jsym_is_owned_file(const struct jsym_owned_file *file, const struct stat *status)
{
    return status->st_ino == file->inode && status->st_dev == file->device;
}

/* These two are async-signal-safe, and keep errno. */
bool jsym_still_has_file(const struct jsym_owned_file *file);

/* Closes the descriptor if it is still ours. */
void jsym_release_file(struct jsym_owned_file *file);

#endif
