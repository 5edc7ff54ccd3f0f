/* GDB 13 crashes when it cannot open the source file of a reader's line table, even one that was
 * there when it got the table. It looks in its source path first, so a temporary folder there holds
 * an empty stand-in for each file, under the file's whole path. */
#ifndef JSYM_STAND_INS_H
#define JSYM_STAND_INS_H

#include <stdbool.h>

/* The folder's name, with no character that GDB or Python would take for syntax; or NULL. The
 * folder is made when it is first needed, and removed when GDB exits. */
const char *jsym_stand_in_folder(void);

/* `path` is absolute. Returns whether the stand-in is there. */
bool jsym_make_stand_in(const char *path);

#endif
