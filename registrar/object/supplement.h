/* What debuggers get of a lines-only object beside our symfiles: its global variables with their
 * types, and its functions' aliases. That is the object again, with all trace of its code hidden.
 */
#ifndef JSYM_SUPPLEMENT_H
#define JSYM_SUPPLEMENT_H

#include "registrar/object/elf_file.h"

/* Stores an ELF file from malloc, or NULL and 0 if there is nothing to show. `functions` must be
 * the result of a successful jsym_elf_functions, which has checked the symbols. */
jitsym_status jsym_write_supplement(const struct jsym_elf *elf,
                                    const struct jsym_elf_functions *functions, uint8_t **bytes,
                                    size_t *size);

/* An object with no code is its own supplement. This stores a whole copy from malloc, whose data
 * hides no function around it in LLDB. */
jitsym_status jsym_copy_data_object(const struct jsym_elf *elf, uint8_t **bytes, size_t *size);

#endif
