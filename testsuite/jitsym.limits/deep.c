/* Functions as deep, and with as many files, as the limits allow.
 * Usage: deep            commits each on a thread with a small stack, and prints the most it used
 *        deep DIMENSION  runs one, with a call of `leaf` from its deepest point */
#include "bench/large_functions.h"
#include "testsuite/lib/jit.h"

#include <jitsym/lookup.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

enum { MOST = 20000, SMALL_STACK = 64 << 10, GUARD = 1 << 20, PAINT = 0xa5 };

static uint32_t count_for(const struct dimension *dimension)
{
    return dimension->limit < MOST ? dimension->limit : MOST;
}

static uint8_t *map(size_t size, int protection)
{
    void *memory = mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    require(memory != MAP_FAILED, "mmap");
    return memory;
}

static void *commit_each(void *code)
{
    for (const struct dimension *dimension = dimensions; dimension->name; dimension++) {
        require_ok(commit_large_function(dimension, count_for(dimension), code));
        require_ok(read_and_remove_large_function(code));
    }
    return NULL;
}

static void run_on_a_small_stack(void *code)
{
    uint8_t *stack = map(GUARD + SMALL_STACK, PROT_NONE) + GUARD;
    pthread_attr_t attributes;
    pthread_t thread;
    size_t untouched = 0;

    require(mprotect(stack, SMALL_STACK, PROT_READ | PROT_WRITE) == 0, "mprotect");
    memset(stack, PAINT, SMALL_STACK);
    require_ok(jitsym_enable_lookup());
    require(!pthread_attr_init(&attributes) &&
                !pthread_attr_setstack(&attributes, stack, SMALL_STACK) &&
                !pthread_create(&thread, &attributes, commit_each, code) &&
                !pthread_join(thread, NULL),
            "running a thread");
    while (stack[untouched] == PAINT)
        untouched++;
    printf("used %zu KiB of stack\n", (SMALL_STACK - untouched + 1023) / 1024);
}

static void leaf(void)
{
}

/* Its first argument is what to call. */
static void run_function(const struct dimension *dimension, uint8_t *code)
{
    enum { NOP = 0x90, RET = 0xc3, CALL_RDI = 0xd7ff };
    size_t count = count_for(dimension);
    uint16_t call = CALL_RDI;

    memset(code, NOP, LARGE_FUNCTION_SIZE(count));
    memcpy(code + 2 * count, &call, sizeof call);
    code[4 * count - 1] = RET;
    require_ok(commit_large_function(dimension, (uint32_t)count, code));
    ((void (*)(void (*)(void)))code)(leaf);
}

int main(int argc, char **argv)
{
    uint8_t *code = map(LARGE_FUNCTION_SIZE(MOST), PROT_READ | PROT_WRITE | PROT_EXEC);

    if (argc == 1)
        run_on_a_small_stack(code);
    for (const struct dimension *dimension = dimensions; argc > 1 && dimension->name; dimension++)
        if (strcmp(dimension->name, argv[1]) == 0)
            run_function(dimension, code);
    return 0;
}
