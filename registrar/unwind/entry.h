/* One function's .eh_frame. An unwinder goes on reading an FDE after it has let go of its lock, so
 * an entry stays where it is, unchanged, for as long as the function lives. */
#ifndef JSYM_UNWIND_ENTRY_H
#define JSYM_UNWIND_ENTRY_H

#include "registrar/core/function.h"

struct jsym_unwind_entry {
    uintptr_t start, end;
    uint8_t *fde;
    uintptr_t omitted; /* the unwinders that do not get it; see libgcc.h */
    /* Then a CIE, the FDE and a zero word. */
    uint8_t cie[];
};

/* The function must have rules. Both need the library's lock. */
size_t jsym_unwind_entry_bound(const jitsym_function *function);
void jsym_unwind_entry_init(struct jsym_unwind_entry *entry, const jitsym_function *function);

static inline const struct jsym_unwind_entry *jsym_entry_of_fde(const uint8_t *fde)
{
    enum { CIE_POINTER = 4 };
    uint32_t distance;

    memcpy(&distance, fde + CIE_POINTER, sizeof distance);
    return (const void *)(fde + CIE_POINTER - distance - offsetof(struct jsym_unwind_entry, cie));
}

#endif
