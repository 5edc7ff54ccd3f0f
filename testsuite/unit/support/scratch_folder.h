/* A folder of the test's own, named in JITSYM_DIR. */
#ifndef UNIT_SCRATCH_FOLDER_H
#define UNIT_SCRATCH_FOLDER_H

#include <stddef.h>
#include <sys/types.h>

/* It is removed when this process exits. Call it before the library's first call. */
void use_scratch_folder(void);

/* `format` takes the process id. The path is in static storage. */
const char *scratch_path(const char *format, pid_t pid);

/* The file's bytes and a NUL, from malloc. */
char *read_scratch_file(const char *format, pid_t pid, size_t *size);

#endif
