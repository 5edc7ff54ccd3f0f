#include "testsuite/jitsym.faults/injector.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

static struct injector idle;
struct injector *injector = &idle;

static bool strikes(enum fault_kind kind, const char *call)
{
    if (++injector->calls == injector->turn) {
        injector->kind = kind;
        injector->call = call;
    } else if (injector->mode != FAULT_FROM_THEN_ON || !injector->failures ||
               (kind == FAULT_FILE) != (injector->kind == FAULT_FILE)) {
        return false;
    }
    injector->failures++;
    return true;
}

static bool fails(enum fault_kind kind, const char *call, int cause)
{
    if (!injector->is_armed || injector->mode > FAULT_FROM_THEN_ON || !strikes(kind, call))
        return false;
    errno = cause;
    return true;
}

static bool has_struck_in(enum fault_mode mode)
{
    if (!injector->is_armed || injector->mode != mode || !injector->failures)
        return false;
    injector->failures++;
    errno = ENOSPC;
    return true;
}

#define NO_MEMORY() fails(FAULT_MEMORY, __func__, ENOMEM)
#define FILE_FAILS(cause) fails(FAULT_FILE, __func__, cause)
#define NO_SPACE() (FILE_FAILS(ENOSPC) || has_struck_in(FAULT_FULL_DISK))

/* Memory --------------------------------------------------------------------------------------- */

#ifdef __SANITIZE_ADDRESS__
#define __libc_malloc malloc
#define __libc_calloc calloc
#define __libc_realloc realloc
#else
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);

/* libdwarf's own failures are not ours to test. Since version 13, libgcc does not check the
 * allocation of its tree's nodes. */
static bool is_spared(void *caller)
{
    Dl_info info;

    return dladdr(caller, &info) && (strstr(info.dli_fname, "libdwarf") ||
                                     (__GNUC__ >= 13 && strstr(info.dli_fname, "libgcc_s")));
}

/* What dlopen, qsort, libgcc and the like allocate for us. AddressSanitizer needs these names for
 * itself. */
static bool fails_in_libc(void *caller)
{
    return injector->is_armed && !is_spared(caller) &&
           fails(FAULT_LIBC_MEMORY, "an allocation in libc", ENOMEM);
}

void *malloc(size_t size)
{
    return fails_in_libc(__builtin_return_address(0)) ? NULL : __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    return fails_in_libc(__builtin_return_address(0)) ? NULL : __libc_calloc(count, size);
}

void *realloc(void *block, size_t size)
{
    return fails_in_libc(__builtin_return_address(0)) ? NULL : __libc_realloc(block, size);
}
#endif

static void *counted(void *block)
{
    injector->blocks += block != NULL;
    return block;
}

void *__wrap_malloc(size_t size)
{
    return NO_MEMORY() ? NULL : counted(__libc_malloc(size));
}

void *__wrap_calloc(size_t count, size_t size)
{
    return NO_MEMORY() ? NULL : counted(__libc_calloc(count, size));
}

void *__wrap_realloc(void *block, size_t size)
{
    if (NO_MEMORY())
        return NULL;
    injector->blocks -= block != NULL;
    return counted(__libc_realloc(block, size));
}

void __wrap_free(void *block)
{
    injector->blocks -= block != NULL;
    free(block);
}

void *__wrap_mmap(void *address, size_t size, int access, int flags, int fd, off_t offset)
{
    void *mapping = NO_MEMORY() ? MAP_FAILED : mmap(address, size, access, flags, fd, offset);

    injector->mappings += mapping != MAP_FAILED;
    return mapping;
}

int __wrap_munmap(void *address, size_t size)
{
    injector->mappings--;
    return munmap(address, size);
}

int __wrap_timer_create(clockid_t clock, struct sigevent *event, timer_t *timer)
{
    int result = NO_MEMORY() ? -1 : timer_create(clock, event, timer);

    injector->timers += !result;
    return result;
}

int __wrap_timer_delete(timer_t timer)
{
    injector->timers--;
    return timer_delete(timer);
}

int __wrap_atexit(void (*handler)(void))
{
    return NO_MEMORY() ? -1 : atexit(handler);
}

/* Files ---------------------------------------------------------------------------------------- */

/* The library passes `mode` or `argument` only where it counts. Here it is passed on regardless. */

int __wrap_openat(int folder, const char *path, int flags, mode_t mode)
{
    return (flags & O_CREAT ? NO_SPACE() : FILE_FAILS(EMFILE)) ? -1
                                                               : openat(folder, path, flags, mode);
}

/* libopagent's file is always under /tmp, where the sweep would not find it. */
int __wrap_open(const char *path, int flags, mode_t mode)
{
    const char *scratch = getenv("JITSYM_DIR");

    if (scratch && strcmp(path, "/tmp") == 0)
        path = scratch;
    return __wrap_openat(AT_FDCWD, path, flags, mode);
}

/* F_GETFL fails only for a descriptor that is closed. */
int __wrap_fcntl(int fd, int command, void *argument)
{
    return command != F_GETFL && FILE_FAILS(ENOLCK) ? -1 : fcntl(fd, command, argument);
}

/* Linux frees the descriptor even when close fails. */
int __wrap_close(int fd)
{
    if (close(fd) != 0)
        abort();
    return FILE_FAILS(EIO) ? -1 : 0;
}

int __wrap_mkdirat(int folder, const char *name, mode_t mode)
{
    return NO_SPACE() ? -1 : mkdirat(folder, name, mode);
}

char *__wrap_mkdtemp(char *path)
{
    return NO_SPACE() ? NULL : mkdtemp(path);
}

int __wrap_ftruncate(int fd, off_t length)
{
    return FILE_FAILS(EIO) || has_struck_in(FAULT_TORN_WRITE) ? -1 : ftruncate(fd, length);
}

int __wrap_renameat(int from_folder, const char *from, int to_folder, const char *to)
{
    return NO_SPACE() ? -1 : renameat(from_folder, from, to_folder, to);
}

int __wrap_flock(int fd, int operation)
{
    return FILE_FAILS(ENOLCK) ? -1 : flock(fd, operation);
}

int __wrap_faccessat(int folder, const char *path, int access, int flags)
{
    return FILE_FAILS(EACCES) ? -1 : faccessat(folder, path, access, flags);
}

char *__wrap_getcwd(char *path, size_t size)
{
    return FILE_FAILS(ENOENT) ? NULL : getcwd(path, size);
}

int __wrap_pipe2(int ends[2], int flags)
{
    return FILE_FAILS(EMFILE) ? -1 : pipe2(ends, flags);
}

static ssize_t write_parts(int fd, const struct iovec *parts, int count)
{
    enum fault_mode mode = injector->mode;

    if (NO_SPACE())
        return -1;
    if (!injector->is_armed || mode < FAULT_INTERRUPTED ||
        (mode == FAULT_TORN_WRITE && lseek(fd, 0, SEEK_END) <= 0) || !strikes(FAULT_FILE, "write"))
        return writev(fd, parts, count);
    errno = EINTR;
    return mode == FAULT_INTERRUPTED ? -1 : write(fd, parts->iov_base, (parts->iov_len + 1) / 2);
}

ssize_t __wrap_write(int fd, const void *bytes, size_t length)
{
    return fd == STDERR_FILENO ? write(fd, bytes, length)
                               : write_parts(fd, &(struct iovec){(void *)bytes, length}, 1);
}

long __wrap_syscall(long number, long a, long b, long c, long d, long e)
{
    if (number == SYS_write)
        return __wrap_write((int)a, (const void *)b, (size_t)c);
    return number == SYS_writev ? write_parts((int)a, (const struct iovec *)b, (int)c)
                                : syscall(number, a, b, c, d, e);
}
