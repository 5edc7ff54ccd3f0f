/* From an object to a group of functions. */
#ifndef JSYM_IMPORT_H
#define JSYM_IMPORT_H

#include "registrar/object/elf_file.h"

/* jitsym_add_object_with, for an object of this architecture. */
jitsym_status jsym_import_object(const struct jsym_arch *arch, const void *image, size_t size,
                                 const jitsym_object_options *options, jitsym_group_id *id);

#endif
