/* Erasing a function from a DWARF image in place, by stores that each leave the image valid. */
#ifndef JSYM_DWARF_ERASE_H
#define JSYM_DWARF_ERASE_H

#include "registrar/symfile/image.h"

/* `index` counts the functions in the order in which they were written. */
void jsym_erase_dwarf_function(struct jsym_image *image, uint32_t index);

#endif
