#include "registrar/support/code_bytes.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel reads the code, so nothing faults. Sandboxes allow this, but kill a process for
 * process_vm_readv. Sanitizers would check the code if it went through libc's write. */
size_t jsym_read_if_readable(void *into, const void *from, size_t size)
{
    const char *code = from;
    size_t done = 0;
    int ends[2];

    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0)
        return 0;
    while (done < size) {
        ssize_t piece = syscall(SYS_write, ends[1], code + done,
                                size - done < PIPE_BUF ? size - done : PIPE_BUF);
        if (piece <= 0 || read(ends[0], (char *)into + done, (size_t)piece) != piece)
            break;
        done += (size_t)piece;
    }
    close(ends[0]);
    close(ends[1]);
    return done;
}

size_t jsym_read_protected(void *into, uintptr_t address, size_t size)
{
    int fd = open("/proc/self/mem", O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return 0;
    ssize_t copied = pread(fd, into, size, (off_t)address);
    close(fd);
    return copied < 0 ? 0 : (size_t)copied;
}

bool jsym_copy_code(void *into, const void *code, size_t size)
{
    size_t done = jsym_read_if_readable(into, code, size);

    if (done == size)
        return true;
    done += jsym_read_protected((char *)into + done, (uintptr_t)code + done, size - done);
    memset((char *)into + done, 0, size - done);
    return false;
}
