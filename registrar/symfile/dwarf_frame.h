/* .debug_frame: one CIE at offset 0, and an FDE for each function that has rules. */
#ifndef JSYM_DWARF_FRAME_H
#define JSYM_DWARF_FRAME_H

#include "registrar/core/function.h"

enum { JSYM_MAX_CIE_BYTES = 96 };

uint8_t *jsym_put_cie(uint8_t *out);

/* The record must have rules. */
size_t jsym_fde_bound(const struct jsym_record *record);
uint8_t *jsym_put_fde(uint8_t *out, const jitsym_function *function,
                      const struct jsym_record *record);

void jsym_erase_fde(uint8_t *fde);

#endif
