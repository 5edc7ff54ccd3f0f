/* The CIEs and FDEs of .eh_frame, which the Linux Standard Base lays out under "Exception Frames".
 * Everything here is async-signal-safe, and reads only the table. */
#ifndef JSYM_EH_FRAME_H
#define JSYM_EH_FRAME_H

#include "format/bytes.h"
#include "format/dwarf.h"

enum jsym_cfi_status { JSYM_CFI_OK, JSYM_CFI_NO_FDE, JSYM_CFI_DAMAGED, JSYM_CFI_UNSUPPORTED };

struct jsym_eh_frame {
    const uint8_t *bytes;
    size_t length; /* at most INT32_MAX */
    uint64_t base; /* the address of `bytes` for DW_EH_PE_pcrel, or of the text for textrel */
};

struct jsym_cie {
    const uint8_t *entry; /* for jsym_read_fde */
    uint32_t code_factor;
    int64_t data_factor;
    uint32_t return_column;
    uint8_t address_encoding, lsda_encoding, personality_encoding;
    bool has_augmentation_data;
    bool is_signal_frame;
    uint64_t personality; /* 0: none. With DW_EH_PE_indirect, where its address is kept. */
    struct jsym_cursor instructions;
};

struct jsym_fde {
    size_t position; /* in the table */
    struct jsym_cie cie;
    uint64_t start, size;
    uint64_t lsda; /* 0: none */
    struct jsym_cursor instructions;
};

/* Finds an FDE that covers `size` bytes at `start`. The search begins with the entry at `position`
 * and wraps around. An entry that cannot be read is an error only if no other FDE will do. */
enum jsym_cfi_status jsym_find_fde(const struct jsym_eh_frame *table, size_t position,
                                   uint64_t start, uint64_t size, struct jsym_fde *fde);

/* Reads the FDE at `position`, if it covers `address`. `fde` is zeroed, or is left from an earlier
 * call, whose CIE then serves again. */
enum jsym_cfi_status jsym_read_fde(const struct jsym_eh_frame *table, size_t position,
                                   uint64_t address, struct jsym_fde *fde);

/* Reads a code address in the encoding of `cie`, from a cursor into the table. */
uint64_t jsym_get_code_address(const struct jsym_eh_frame *table, const struct jsym_cie *cie,
                               struct jsym_cursor *cursor);

#endif
