/* Source text that is on no disk, such as an eval string or a listing of your IR.
 *
 *     jitsym_source *source;
 *     const char *file = "eval";
 *     if (jitsym_add_source(file, text, strlen(text), &source) == JITSYM_OK)
 *         file = jitsym_source_file(source);
 *     ... jitsym_line(b, offset, file, line, column) ... jitsym_commit(b, code, size) ...
 *     jitsym_release_source(source);
 *
 * Debuggers and profilers read source only from files, so the text is written to one, in a private
 * folder under JITSYM_DIR or /tmp. The file goes once the source is released and no function names
 * it, or at exit. Only its user and root can read it.
 *
 * - After a fork, the file stays while both processes live.
 * - After a change of user, old files stay the old user's, and new ones go to a new folder.
 * - After a crash, kill, _exit or exec, the file stays for the core file. A later process that adds
 *   a source marks the folder as abandoned, and one that finds a mark over a day old deletes it.
 * - The same happens if the folder cannot be opened at exit.
 *
 * Use UTF-8 with LF or CRLF, because GDB cannot list UTF-16 or split lines at a lone CR.
 *
 * The rules at the top of <jitsym.h> hold here too. A forked child keeps every source.
 */
#ifndef JITSYM_SOURCE_H
#define JITSYM_SOURCE_H

#include <jitsym.h>

#ifdef __cplusplus
extern "C" {
#endif

#define JITSYM_MAX_SOURCE_SIZE 1073741824 /* bytes; JITSYM_ERROR_OUT_OF_RANGE */

typedef struct jitsym_source jitsym_source;

/* Copies `size` bytes of text and stores a handle, or NULL on failure. `name` need not be unique.
 * It becomes the last part of the file's path, so `break NAME:LINE` works. It cannot choose a
 * place: slashes and control characters turn into '_', as do the dots of "." and "..", and only
 * its last 255 bytes are kept. Its limits and statuses are those of a path.
 *
 * Returns JITSYM_ERROR_OUTPUT_FAILED if the file cannot be written, and prints the cause the first
 * time; a later call tries again. From a listener it returns JITSYM_ERROR_IN_CALLBACK. While
 * nothing is recorded (see jitsym_configure), the text is dropped and the source's path is its bare
 * name. */
JITSYM_API jitsym_status jitsym_add_source(const char *name, const char *text, size_t size,
                                           jitsym_source **source);

/* The path to give to jitsym_line and the like, valid until the release. NULL if `source` is. */
JITSYM_API const char *jitsym_source_file(const jitsym_source *source);

/* Ends the handle, which may be NULL. Call it after the last commit that names the file. It fails
 * only with JITSYM_ERROR_IN_CALLBACK. */
JITSYM_API jitsym_status jitsym_release_source(jitsym_source *source);

#ifdef __cplusplus
}
#endif

#endif
