/* .debug_line: a table for each unit, and in it the sequences of each function. */
#ifndef JSYM_DWARF_LINE_H
#define JSYM_DWARF_LINE_H

#include "registrar/symfile/dwarf_unit.h"

/* The size of a table's header without its files, and what a file adds to its path. */
enum { JSYM_LINE_HEADER_BYTES = 30, JSYM_LINE_FILE_OVERHEAD = 4 };

/* A header is its start, each file, and its end. */
uint8_t *jsym_put_line_header_start(uint8_t *out);
uint8_t *jsym_put_line_file(uint8_t *out, const char *directory, const char *path);
uint8_t *jsym_put_line_header_end(uint8_t *table, uint8_t *out);

void jsym_finish_line_table(uint8_t *table, const uint8_t *end);

/* The file that GDB is given for code with no source. */
#define JSYM_NO_SOURCE_PATH "<no source>"

size_t jsym_sequences_bound(const jitsym_function *function, const struct jsym_unit *unit);
uint8_t *jsym_put_sequences(uint8_t *out, const jitsym_function *function,
                            const struct jsym_unit *unit);

/* A sequence for each line that begins with an inlined call, and for each that comes just before an
 * exact line. Returns their length, and writes only if `out` is given. */
size_t jsym_put_calling_lines(uint8_t *out, const jitsym_function *function,
                              const struct jsym_unit *unit);

void jsym_erase_sequences(uint8_t *sequences, size_t length);

#endif
