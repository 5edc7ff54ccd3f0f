/* Stands in for OProfile's libopagent, and prints what it is told. With OPAGENT_FULL set, it fails
 * to write lines. It treats its file as libopagent does, but writes one dot for each call. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

struct debug_line_info {
    unsigned long vma;
    unsigned int lineno;
    const char *filename;
};

static int file;

static int finish(void *agent)
{
    if (flock(file, LOCK_EX | LOCK_NB) != 0 || write(file, ".", 1) != 1)
        printf(" but cannot write");
    flock(file, LOCK_UN);
    puts((intptr_t)agent == getpid() ? "" : " with another process's handle");
    return fflush(stdout);
}

void *op_open_agent(void)
{
    char path[64];

    snprintf(path, sizeof path, "/tmp/.oprofile/jitdump/%d.dump", (int)getpid());
    file = creat(path, 0600);
    printf("open %d\n", (int)getpid());
    fflush(stdout);
    return (void *)(intptr_t)getpid();
}

int op_close_agent(void *agent)
{
    printf("close");
    int result = finish(agent);
    return close(file) | result;
}

int op_write_native_code(void *agent, const char *name, uint64_t vma, const void *code,
                         unsigned size)
{
    printf("load '%s' %" PRIx64 "+%u %02x", name, vma, size, code ? *(const uint8_t *)code : 0);
    return finish(agent);
}

int op_write_debug_line_info(void *agent, const void *code, size_t count,
                             const struct debug_line_info *rows)
{
    if (getenv("OPAGENT_FULL"))
        return -1;
    printf("lines %" PRIxPTR, (uintptr_t)code);
    for (size_t i = 0; i < count; i++)
        printf(" %lu=%s:%u", rows[i].vma - (uintptr_t)code, rows[i].filename, rows[i].lineno);
    return finish(agent);
}

int op_unload_native_code(void *agent, uint64_t vma)
{
    printf("unload %" PRIx64, vma);
    return finish(agent);
}
