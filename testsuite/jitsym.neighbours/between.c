/* Puts generated code on both sides of a shared library, and calls through all three.
 * Usage: between LIBRARY [sparse]
 * With "sparse", the symfile has many gaps that are wider than the library's. */
#include "testsuite/lib/jit.h"
#include "testsuite/lib/jit_list.h"

#include <dlfcn.h>
#include <sys/mman.h>

enum { SPARSE_FILLERS = 12, SPARSE_STRIDE = 1 << 28 };

static long (*native_code)(jit_function *, long);
static jit_function *inner_code;
static bool spans_library; /* whether one symfile has our functions on both sides */

static long leaf(long x)
{
    return x;
}

static long enter_library(long x)
{
    return native_code(inner_code, x);
}

/* Maps the first free page that steps of `step` bytes reach. */
static uint8_t *map_page_from(uintptr_t address, intptr_t step)
{
    int access = PROT_READ | PROT_WRITE | PROT_EXEC;

    for (address -= address % JIT_PAGE;; address += (uintptr_t)step) {
        void *page = mmap((void *)address, JIT_PAGE, access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        require(page != MAP_FAILED, "mmap");
        if (page == (void *)address)
            return page;
        munmap(page, JIT_PAGE);
    }
}

int main(int argc, char **argv)
{
    require(argc > 1, "a library");
    void *library = dlopen(argv[1], RTLD_NOW);
    require(library, "dlopen");
    native_code = (long (*)(jit_function *, long))dlsym(library, "native");
    uint8_t *below = map_page_from((uintptr_t)native_code, -JIT_PAGE);
    uint8_t *above = map_page_from((uintptr_t)native_code, JIT_PAGE);

    /* Three whole groups, which leave none over to be merged with what follows. */
    uint8_t *lowest = map_page_from((uintptr_t)below - 20 * (uintptr_t)SPARSE_STRIDE, -JIT_PAGE);
    for (int i = 0; i < 48; i++)
        jit_filler(lowest + i * FILLER_SIZE);
    for (int i = argc > 2 ? SPARSE_FILLERS : 0; i > 0; i--)
        jit_filler(map_page_from((uintptr_t)below - (uintptr_t)i * SPARSE_STRIDE, -JIT_PAGE));
    inner_code = jit_sample("inner", INNER_LINE, leaf, below);
    jit_function *outer = jit_sample("outer", OUTER_LINE, enter_library, above);
    for (int i = 0; i < WARM_UP_FILLERS; i++)
        jit_filler(above + JIT_MAX_CODE + i * FILLER_SIZE);
    spans_library = list_find(outer) && list_find(outer) == list_find(inner_code);
    outer(1);
    return 0;
}
