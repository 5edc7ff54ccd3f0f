/* Applies the relocations that occur in debug data, frame data and stack maps. */
#ifndef JSYM_RELOCATE_H
#define JSYM_RELOCATE_H

#include "registrar/object/elf_file.h"

enum jsym_address_space { JSYM_LINK_ADDRESSES, JSYM_LOAD_ADDRESSES };

/* Stores a relocated copy of a section, to be freed whatever the status. */
jitsym_status jsym_relocated_copy(const struct jsym_elf *elf, size_t index,
                                  enum jsym_address_space space, uint8_t **copy);

#endif
