/* Runs inner, moves it and runs it, then commits other code over it and runs that. The code is
 * never written at the address where it runs. Usage: mappings KIND
 *
 *     writable-alias   two shared mappings, of which the running one is writable too
 *     read-only-alias  the same, but it is not
 *     execute-only     one private mapping, which is writable only while the JIT writes */
#include "testsuite/lib/jit.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SIZE = 2 * JIT_PAGE };

static uint8_t *writing, *running;

static long leaf(long x)
{
    return x * 2;
}

static void protect(int access)
{
    require(writing != running || mprotect(running, SIZE, access) == 0, "mprotect");
}

static void copy_to(size_t offset, const void *bytes, size_t size)
{
    protect(PROT_READ | PROT_WRITE);
    memcpy(writing + offset, bytes, size);
    protect(PROT_EXEC);
}

static void check_intact(size_t offset, const struct code *code)
{
    protect(PROT_READ);
    require(memcmp(writing + offset, code->bytes, code->size) == 0, "the code is intact");
    protect(PROT_EXEC);
}

static void map_code(const char *kind)
{
    int access = PROT_READ | PROT_EXEC | (strcmp(kind, "writable-alias") == 0 ? PROT_WRITE : 0);

    if (strcmp(kind, "execute-only") == 0) {
        writing = running = jit_map(SIZE);
        return;
    }
    int fd = memfd_create("code", MFD_CLOEXEC);
    require(fd >= 0 && ftruncate(fd, SIZE) == 0, "memfd");
    writing = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    running = mmap(NULL, SIZE, access, MAP_SHARED, fd, 0);
    require(writing != MAP_FAILED && running != MAP_FAILED, "mmap");
}

int main(int argc, char **argv)
{
    struct code code;

    require(argc == 2, "one argument");
    map_code(argv[1]);
    jit_function *first = (jit_function *)running;
    jit_function *second = (jit_function *)(running + JIT_PAGE);
    checkpoint();
    jit_fillers(WARM_UP_FILLERS);

    code_begin(&code, "inner");
    code_sample(&code, INNER_LINE, leaf);
    copy_to(0, code.bytes, code.size);
    require_ok(jitsym_commit(code.builder, running, code.size));
    long sum = first(1);

    copy_to(JIT_PAGE, writing, code.size);
    require_ok(jitsym_move(running, running + JIT_PAGE));
    sum += second(2);

    code_begin(&code, "successor");
    EMIT(&code, "\x29\xc0"); /* sub eax, eax */
    for (int i = 0; i < 42; i++)
        EMIT(&code, "\x04\x01"); /* add al, 1 */
    EMIT(&code, "\xc3");         /* ret */
    copy_to(JIT_PAGE, code.bytes, code.size);
    require_ok(jitsym_commit(code.builder, running + JIT_PAGE, code.size));
    check_intact(JIT_PAGE, &code);
    printf("sum %ld\n", sum + second(3));
    return 0;
}
