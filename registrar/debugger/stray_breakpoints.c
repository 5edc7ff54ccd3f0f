#include "registrar/debugger/stray_breakpoints.h"

#include "format/arch.h"
#include "registrar/core/lock.h"
#include "registrar/debugger/tracer.h"
#include "registrar/support/code_bytes.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

/* Nobody but a debugger has a reason to see execute-only code. */
static bool read_both_if_debugged(const struct jsym_code_snapshot *snapshot, uint8_t *into)
{
    size_t size = snapshot->size;

    if (!jsym_is_debugged())
        return false;
    jsym_hold_off_cancellation();
    return jsym_read_protected(into, snapshot->code, size) == size &&
           jsym_read_protected(into + size, snapshot->original, size) == size;
}

/* A snapshot's bytes are the code and the original, and then room for both again. */
static bool read_both(const struct jsym_code_snapshot *snapshot, uint8_t *into)
{
    struct iovec local = {into, 2 * snapshot->size};
    struct iovec remote[] = {{(void *)snapshot->code, snapshot->size},
                             {(void *)snapshot->original, snapshot->size}};
    int saved_errno = errno;
    ssize_t copied = process_vm_readv(getpid(), &local, 1, remote, 2, 0);
    bool was_refused = copied < 0 && errno != EFAULT;

    errno = saved_errno;
    bool complete =
        copied == (ssize_t)local.iov_len || (!was_refused && read_both_if_debugged(snapshot, into));
    errno = saved_errno;
    return complete;
}

bool jsym_snapshot_code(struct jsym_code_snapshot *snapshot, uintptr_t code, uintptr_t original,
                        size_t size)
{
    enum { LARGEST_CODE = 1 << 24 }; /* bounds the memory that a move takes */

    *snapshot = (struct jsym_code_snapshot){code, original, size, NULL, -1};
    snapshot->bytes = size <= LARGEST_CODE ? malloc(4 * size) : NULL;
    if (snapshot->bytes && read_both(snapshot, snapshot->bytes))
        return true;
    jsym_snapshot_free(snapshot);
    return false;
}

/* The size of the trap instruction at `offset` in the code, or 0. */
static size_t trap_at(const struct jsym_code_snapshot *snapshot, size_t offset)
{
    if ((snapshot->code + offset) % jsym_host_arch->instruction_alignment)
        return 0;
    return jsym_trap_size(snapshot->bytes + offset, snapshot->size - offset);
}

bool jsym_snapshot_has_trap(const struct jsym_code_snapshot *snapshot)
{
    for (size_t i = 0; i < JSYM_MAX_TRAPS; i++) {
        const struct jsym_trap *trap = &jsym_host_arch->traps[i];
        if (trap->size && memmem(snapshot->bytes, snapshot->size, trap->bytes, trap->size))
            return true;
    }
    return false;
}

void jsym_snapshot_free(struct jsym_code_snapshot *snapshot)
{
    if (snapshot->memory >= 0)
        close(snapshot->memory);
    free(snapshot->bytes);
    snapshot->bytes = NULL;
}

/* It writes through page protections and flushes the instruction cache, as the debugger did. */
static int open_own_memory(void)
{
    jsym_hold_off_cancellation();
    return open("/proc/self/mem", O_WRONLY | O_CLOEXEC);
}

void jsym_replant_traps(struct jsym_code_snapshot *snapshot)
{
    uint8_t *original = snapshot->bytes + snapshot->size;

    if (!jsym_is_debugged())
        return;
    for (size_t i = 0; i < snapshot->size; i++) {
        size_t size = trap_at(snapshot, i);
        uintptr_t place = snapshot->original + i;
        if (!size || place < snapshot->code || place + size > snapshot->code + snapshot->size ||
            memcmp(original + i, snapshot->bytes + i, size) == 0)
            continue;
        if (snapshot->memory < 0 && (snapshot->memory = open_own_memory()) < 0)
            return;
        if (pwrite(snapshot->memory, snapshot->bytes + i, size, (off_t)place) == (ssize_t)size)
            memcpy(original + i, snapshot->bytes + i, size);
    }
}

static void write_right_bytes(const struct jsym_code_snapshot *snapshot, int fd)
{
    const uint8_t *code_before = snapshot->bytes;
    const uint8_t *original_before = code_before + snapshot->size;
    const uint8_t *code_after = original_before + snapshot->size;
    const uint8_t *original_after = code_after + snapshot->size;

    for (size_t i = 0, trap_end = 0; i < snapshot->size; i++) {
        uint8_t right = code_before[i];
        if (i >= trap_end)
            trap_end = i + trap_at(snapshot, i);
        if (i < trap_end && original_after[i] != original_before[i])
            right = original_after[i];
        if (right != code_after[i] && pwrite(fd, &right, 1, (off_t)(snapshot->code + i)) != 1)
            break;
    }
}

void jsym_repair_code(const struct jsym_code_snapshot *snapshot)
{
    uint8_t *after = snapshot->bytes + 2 * snapshot->size;
    bool was_read = read_both(snapshot, after);

    if (snapshot->memory >= 0) {
        if (was_read)
            write_right_bytes(snapshot, snapshot->memory);
        else /* our own traps must go, at least */
            (void)!pwrite(snapshot->memory, snapshot->bytes, snapshot->size, (off_t)snapshot->code);
        return;
    }
    /* With no debugger, a difference is the JIT patching its own code, which must stand. */
    if (!was_read || memcmp(snapshot->bytes, after, 2 * snapshot->size) == 0 || !jsym_is_traced())
        return;
    int fd = open_own_memory();
    if (fd < 0)
        return;
    write_right_bytes(snapshot, fd);
    close(fd);
}
