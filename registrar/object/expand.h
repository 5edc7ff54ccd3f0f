/* Rewrites the sections that not every reader knows: compressed ones, and CREL relocations. GDB 13
 * to 18 know no CREL, and LLDB 14 no zstd. */
#ifndef JSYM_EXPAND_H
#define JSYM_EXPAND_H

#include "registrar/object/elf_file.h"

/* Stores a new image, to be freed whatever the status, or NULL if there is nothing to rewrite. It
 * is the old one with the plain forms at its end, where the headers now point. Of `elf`, it needs
 * the sections and their names. A section stays compressed if there is no library for its method.
 */
jitsym_status jsym_expand_sections(const struct jsym_elf *elf, uint8_t **bytes, size_t *size);

bool jsym_is_compressed(const struct jsym_elf *elf, const Elf64_Shdr *section);

#endif
