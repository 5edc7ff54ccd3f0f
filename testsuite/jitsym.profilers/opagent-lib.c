/* Stands in for OProfile's libopagent, and prints what it is told. With OPAGENT_FULL set, it fails
 * to write lines. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct debug_line_info {
    unsigned long vma;
    unsigned int lineno;
    const char *filename;
};

static int finish(void *agent)
{
    puts((intptr_t)agent == getpid() ? "" : " with another process's handle");
    return fflush(stdout);
}

void *op_open_agent(void)
{
    printf("open %d\n", (int)getpid());
    fflush(stdout);
    return (void *)(intptr_t)getpid();
}

int op_close_agent(void *agent)
{
    printf("close");
    return finish(agent);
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
