/* Where the outputs' files go, and how to make them in a folder that other users can write to.
 * A call that fails has reported why. None needs the library's lock. */
#ifndef JSYM_FILES_H
#define JSYM_FILES_H

#include "registrar/support/owned_file.h"
#include "registrar/support/report.h"

#include <jitsym.h>
#include <stdbool.h>
#include <sys/stat.h>

#define JSYM_DEFAULT_FOLDER "/tmp"

enum { JSYM_LONGEST_FILE_NAME = 64 };

/* Stores JITSYM_DIR, or the default, as an absolute path from jsym_malloc. Checks that it is there.
 */
jitsym_status jsym_find_folder(struct jsym_reporter *reporter, char **folder);

struct jsym_file_path {
    const char *folder;
    /* NULL, or folders below that one, up to a NULL. They are made if need be. */
    const char *const *subfolders;
    char name[JSYM_LONGEST_FILE_NAME];
};

/* `cause` may be NULL, for errno. */
void jsym_report_file(struct jsym_reporter *reporter, const struct jsym_file_path *path,
                      const char *cause);

/* Opens or creates a file for reading and appending, or returns -1. Refuses all but a regular file
 * of this user's that has one name. Below `folder`, it follows no symbolic link and enters only
 * this user's and root's folders. */
int jsym_open_to_append(struct jsym_reporter *reporter, const struct jsym_file_path *path,
                        struct stat *status);

/* Gets a new descriptor for a file from jsym_open_to_append, after the host has closed the old. */
bool jsym_reopen_to_append(struct jsym_reporter *reporter, const struct jsym_file_path *path,
                           struct jsym_owned_file *file);

/* Gives a file these contents, all at once or not at all. Refuses what jsym_open_to_append does. */
bool jsym_replace_file(struct jsym_reporter *reporter, const struct jsym_file_path *path,
                       const void *bytes, size_t length);

struct jsym_new_file {
    struct jsym_file_path path;
    const void *bytes;
    size_t length;
};

/* The same, for files in one folder that make sense only together. A failure leaves all of the old
 * ones, or none if it comes between two renames. */
bool jsym_replace_files(struct jsym_reporter *reporter, const struct jsym_new_file *files,
                        size_t count);

/* Raises no signal, and reports nothing: a failure leaves its cause in errno. */
bool jsym_write_fully(int fd, const char *bytes, size_t length);

/* Whether the file was last written before this process began, so by another with its id. */
bool jsym_predates_process(const struct stat *status);

/* Whether this process has written the file: perhaps before an exec, or through another copy of the
 * library. */
bool jsym_is_taken(const struct jsym_file_path *path);

#endif
