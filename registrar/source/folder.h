/* The private folder that holds handed-over text, each in a subfolder of its own so that names can
 * repeat. A process shares the folder with those forked from it. Needs the library's lock. */
#ifndef JSYM_SOURCE_FOLDER_H
#define JSYM_SOURCE_FOLDER_H

#include <jitsym.h>
#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

/* Names a subfolder. */
struct jsym_text_id {
    pid_t process;
    uint64_t serial;
};

/* Writes the file and stores its path. `name` must be a valid file name. */
jitsym_status jsym_write_text(const char *name, const char *text, size_t size,
                              struct jsym_text_id *id, char path[PATH_MAX]);

/* Whether no other process can be using the file. */
bool jsym_text_is_unshared(struct jsym_text_id id);

void jsym_remove_text(struct jsym_text_id id, const char *name);

#endif
