/* GDB 13 crashes when it cannot open the source file of a reader's line table, even one that was
 * there when it got the table. It looks in its source path first, so a temporary folder there holds
 * an empty placeholder for each file, under the file's whole path. */
#ifndef JSYM_PLACEHOLDERS_H
#define JSYM_PLACEHOLDERS_H

#include <stdbool.h>

/* The folder's name, with no character that GDB or Python would take for syntax; or NULL. The
 * folder is made when it is first needed, and removed when GDB exits. */
const char *jsym_placeholder_folder(void);

/* `path` is absolute. Returns whether the placeholder is there. */
bool jsym_make_placeholder(const char *path);

#endif
