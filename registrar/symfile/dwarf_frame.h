/* .debug_frame: one CIE at offset 0, and an FDE for each function that has rules. */
#ifndef JSYM_DWARF_FRAME_H
#define JSYM_DWARF_FRAME_H

#include "registrar/core/function.h"

enum { JSYM_MAX_CIE_BYTES = 96 };

uint8_t *jsym_put_cie(uint8_t *out);

/* The function must have rules. */
size_t jsym_fde_bound(const jitsym_function *function);
uint8_t *jsym_put_fde(uint8_t *out, const jitsym_function *function);

void jsym_erase_fde(uint8_t *fde);

/* The same entries as .eh_frame has them. An FDE is not complete until it has been placed.
 * `personality` may be NULL; otherwise the FDE can pass its bound by the size of an address. */
uint8_t *jsym_put_eh_cie(uint8_t *out, const struct jsym_personality *personality);
size_t jsym_eh_fde_bound(const jitsym_function *function);
uint8_t *jsym_put_eh_fde(uint8_t *out, const jitsym_function *function,
                         const struct jsym_personality *personality);

/* The FDE is for code at `code`, and its reader will see `cie` at `cie_address`. */
void jsym_place_eh_fde(uint8_t *fde, const uint8_t *cie, uintptr_t cie_address, uintptr_t code);

#endif
