#include "registrar/debugger/stray_breakpoints.h"

#include "format/arch.h"
#include "registrar/core/lock.h"
#include "registrar/support/instructions.h"
#include "registrar/support/memory.h"

#include <fcntl.h>
#include <unistd.h>

bool jsym_snapshot_read(const struct jsym_code_snapshot *snapshot, uint8_t *into)
{
    size_t size = snapshot->size;

    return pread(snapshot->memory, into, size, (off_t)snapshot->code) == (ssize_t)size &&
           pread(snapshot->memory, into + size, size, (off_t)snapshot->original) == (ssize_t)size;
}

bool jsym_snapshot_write(const struct jsym_code_snapshot *snapshot, uintptr_t place,
                         const uint8_t *bytes, size_t size)
{
    return pwrite(snapshot->memory, bytes, size, (off_t)place) == (ssize_t)size;
}

bool jsym_snapshot_code(struct jsym_code_snapshot *snapshot, uintptr_t code, uintptr_t original,
                        size_t size)
{
    enum { LARGEST_CODE = 1 << 28 }; /* bounds the memory that a move takes */

    jsym_hold_off_cancellation();
    *snapshot = (struct jsym_code_snapshot){code, original, size,
                                            size <= LARGEST_CODE ? jsym_malloc(4 * size) : NULL,
                                            open("/proc/self/mem", O_RDWR | O_CLOEXEC)};
    if (snapshot->bytes && jsym_snapshot_read(snapshot, snapshot->bytes))
        return true;
    jsym_snapshot_free(snapshot);
    return false;
}

void jsym_snapshot_free(struct jsym_code_snapshot *snapshot)
{
    if (snapshot->memory >= 0)
        close(snapshot->memory);
    jsym_free(snapshot->bytes);
}

/* The size of what looks like a trap instruction at `offset` in the code, or 0. */
static size_t trap_at(const struct jsym_code_snapshot *snapshot, size_t offset)
{
    if ((snapshot->code + offset) % jsym_host_arch->instruction_alignment)
        return 0;
    return jsym_trap_size(snapshot->bytes + offset, snapshot->size - offset);
}

bool jsym_snapshot_may_have_trap(const struct jsym_code_snapshot *snapshot)
{
    size_t offset = 0;

    while (offset < snapshot->size && !trap_at(snapshot, offset))
        offset++;
    return offset < snapshot->size;
}

void jsym_replant_traps(struct jsym_code_snapshot *snapshot)
{
    uint8_t *original = snapshot->bytes + snapshot->size;

    for (size_t i = 0; i < snapshot->size; i++) {
        size_t size = trap_at(snapshot, i);
        uintptr_t place = snapshot->original + i;
        if (size && place >= snapshot->code && place + size <= snapshot->code + snapshot->size &&
            memcmp(original + i, snapshot->bytes + i, size) != 0 &&
            jsym_snapshot_write(snapshot, place, snapshot->bytes + i, size))
            memcpy(original + i, snapshot->bytes + i, size);
    }
}

void jsym_repair_code(const struct jsym_code_snapshot *snapshot, const jitsym_function *functions,
                      size_t count)
{
    size_t size = snapshot->size;
    const uint8_t *code_before = snapshot->bytes;
    const uint8_t *original_before = code_before + size;
    uint8_t *code_after = snapshot->bytes + 2 * size;
    const uint8_t *original_after = code_after + size;
    /* A breakpoint that was deleted after the copying has left a trap only in the copy. Unlike an
     * operand that the JIT has relocated, that is where an instruction of the original starts. */
    size_t next = jsym_snapshot_overlaps_itself(snapshot) ? count : 0;
    size_t instruction = size;
    size_t function_end = 0;
    bool is_at_instruction = false;

    if (!jsym_snapshot_read(snapshot, code_after)) {
        jsym_snapshot_write(snapshot, snapshot->code, code_before,
                            size); /* our own traps must go */
        return;
    }
    for (size_t i = 0, trap_end = 0; i < size; i++) {
        uint8_t right = code_before[i];
        if (next < count && snapshot->code + i == functions[next].start) {
            instruction = i;
            function_end = i + functions[next++].size;
        }
        if (i >= trap_end) {
            trap_end = i + trap_at(snapshot, i);
            is_at_instruction = i == instruction && i < function_end;
        }
        if (i == instruction)
            instruction += jsym_instruction_length(original_after + i, size - i);
        if (i < trap_end && (is_at_instruction || original_after[i] != original_before[i]))
            right = original_after[i];
        if (right != code_after[i] && !jsym_snapshot_write(snapshot, snapshot->code + i, &right, 1))
            break;
    }
}
