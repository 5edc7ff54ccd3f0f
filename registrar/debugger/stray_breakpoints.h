/* Undoes what a debugger's breakpoints do to code that is copied or overwritten under them.
 *
 * A breakpoint replaces some code with a trap, and the debugger writes that code back later.
 * So a copy of the code inherits a trap that nobody will take out, and code that overwrites it
 * later gets stale bytes. Comparing the memory before and after the debugger lets go shows both.
 * Only for use under JSYM_DEBUGGER, and with the library's lock. */
#ifndef JSYM_STRAY_BREAKPOINTS_H
#define JSYM_STRAY_BREAKPOINTS_H

#include "registrar/core/function.h"

struct jsym_code_snapshot {
    uintptr_t code;
    uintptr_t original; /* what the code is a copy of; the same as `code` if it is no copy */
    size_t size;
    uint8_t *bytes; /* the code and the original, and then room for both again */
    int memory;     /* /proc/self/mem, which passes page protections as the debugger did */
};

/* Returns false, and needs no further call, if the memory cannot be read. */
bool jsym_snapshot_code(struct jsym_code_snapshot *snapshot, uintptr_t code, uintptr_t original,
                        size_t size);

static inline bool jsym_snapshot_overlaps_itself(const struct jsym_code_snapshot *snapshot)
{
    return snapshot->code < snapshot->original + snapshot->size &&
           snapshot->original < snapshot->code + snapshot->size;
}

/* Reads the code and the original again. */
bool jsym_snapshot_read(const struct jsym_code_snapshot *snapshot, uint8_t *into);

bool jsym_snapshot_write(const struct jsym_code_snapshot *snapshot, uintptr_t place,
                         const uint8_t *bytes, size_t size);

bool jsym_snapshot_may_have_trap(const struct jsym_code_snapshot *snapshot);

/* gdbserver 13 and LLDB 14 put nothing back under a trap that has been overwritten, as by a
 * move onto part of its own place. This plants such traps again, until jsym_repair_code. */
void jsym_replant_traps(struct jsym_code_snapshot *snapshot);

/* Call it once the debugger has taken its breakpoints out of both places. `functions` are those in
 * the code, by rising address. */
void jsym_repair_code(const struct jsym_code_snapshot *snapshot, const jitsym_function *functions,
                      size_t count);

void jsym_snapshot_free(struct jsym_code_snapshot *snapshot);

#endif
