/* Links supplements into one ELF file.
 *
 * The file claims no memory. A debugger may still have it when one object's memory is reused, and
 * GDB would take code there for data. So a debugger finds a variable by name, but not by address.
 */
#ifndef JSYM_BATCH_FILE_H
#define JSYM_BATCH_FILE_H

#include "registrar/support/buffer.h"

#include <elf.h>

/* What one supplement has in the file, as offsets into the two tables. */
struct jsym_batch_part {
    size_t symbols, symbols_end;
    size_t abbreviations, abbreviations_end;
};

/* Whether the bytes, which are from jsym_malloc, are a relocatable file with nothing but plain
 * variables and their DWARF. */
bool jsym_can_be_batched(const void *bytes, size_t size);

enum { JSYM_BATCH_SECTIONS = 13 };

/* Starts out zeroed. */
struct jsym_batch_writer {
    struct jsym_buffer sections[JSYM_BATCH_SECTIONS];
    Elf64_Ehdr header; /* of one of the supplements */
    uint64_t address;  /* of one of the variables */
};

/* The supplement must be one that can be batched. */
struct jsym_batch_part jsym_batch_append(struct jsym_batch_writer *writer, const void *supplement);

/* Ends the writer. Returns a file from jsym_malloc, or NULL if memory has run out. */
uint8_t *jsym_batch_finish(struct jsym_batch_writer *writer, size_t *size);

/* Hides the part, by single stores that each leave the file valid. */
void jsym_batch_erase(uint8_t *file, const struct jsym_batch_part *part);

#endif
