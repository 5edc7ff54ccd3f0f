/* Preloaded into GDB. It presses Ctrl-C at the read of the program's memory whose number is in
 * INTERRUPT_READ, counted from when that variable is set. */
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t pread64(int fd, void *buffer, size_t size, off64_t offset)
{
    static long count;
    const char *wanted = getenv("INTERRUPT_READ");

    if (wanted && ++count == strtol(wanted, NULL, 10))
        raise(SIGINT);
    return syscall(SYS_pread64, fd, buffer, size, offset);
}
