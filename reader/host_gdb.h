/* The GDB that has loaded us: its version, its faults, and its user. */
#ifndef JSYM_HOST_GDB_H
#define JSYM_HOST_GDB_H

#include "format/record.h"

#include <gdb/jit-reader.h>
#include <limits.h>

enum jsym_notice {
    JSYM_NOTICE_DAMAGED,
    JSYM_NOTICE_TOO_NEW,
    JSYM_NOTICE_NO_MEMORY,
    JSYM_NOTICE_NO_LINES,
    JSYM_NOTICE_MISSING_SOURCE,
    JSYM_NOTICE_COUNT
};

/* Prints the notice, the first time only. */
void jsym_notify_user(enum jsym_notice notice);

/* The name under which GDB can safely be given this file's lines, or NULL if there is none. It may
 * be written in `buffer`. */
const char *jsym_name_for_lines(struct jsym_source_file file, char buffer[PATH_MAX]);

/* A safe file name for a symbol table that has no lines. */
const char *jsym_name_for_no_lines(void);

/* Whether `break NAME` finds a reader's blocks, and not just the names view's symbols. */
bool jsym_gdb_finds_blocks_by_name(void);

/* Gives GDB a line table of two rows or more. Only a statement takes a breakpoint or ends a step.
 */
void jsym_add_line_table(struct gdb_symbol_callbacks *gdb, struct gdb_symtab *symtab,
                         struct gdb_line_mapping *rows, const bool *is_statement, int count);

/* Puts the folder of placeholders.h in the source path of a GDB that needs it. */
void jsym_add_placeholders_to_source_path(void);

/* GDB offers a reader only the symfiles that it has not read yet, and it reads compact ones by
 * itself as plain ELF. So when the reader comes late, GDB must read them again. */
void jsym_make_gdb_reread_symfiles(void);

#endif
