/* gemm: multiplies matrices with the system's oneDNN, and again with rules for its kernels.
 * oneDNN tells of its code only by writing copies into the working directory. */
#include "testsuite/lib/jit.h"

#include <glob.h>
#include <jitsym/infer.h>
#include <oneapi/dnnl/dnnl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SIDE = 4, MAX_KERNEL = 1 << 22 };

static void multiply(void)
{
    static float a[SIDE * SIDE], b[SIDE * SIDE], c[SIDE * SIDE];

    require(!dnnl_sgemm('N', 'N', SIDE, SIDE, SIDE, 1, a, SIDE, b, SIDE, 0, c, SIDE), "dnnl_sgemm");
}

static uint8_t *find_code(const uint8_t *copy, size_t size)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    uint8_t *found = NULL;
    void *start, *end;
    char access[5];

    require(maps, "/proc/self/maps");
    while (!found && fscanf(maps, "%p-%p %4s%*[^\n]", &start, &end, access) == 3)
        if (access[0] == 'r' && access[2] == 'x')
            found = memmem(start, (uintptr_t)end - (uintptr_t)start, copy, size);
    fclose(maps);
    require(found, "finding the kernel");
    return found;
}

static void count_gap(void *bytes, const jitsym_gap *gap)
{
    *(size_t *)bytes += gap->size;
}

static void describe(const char *path)
{
    static uint8_t copy[MAX_KERNEL];
    FILE *file = fopen(path, "rb");
    size_t unknown = 0;

    require(file, path);
    size_t size = fread(copy, 1, sizeof copy, file);
    fclose(file);
    uint8_t *code = find_code(copy, size);
    jitsym_builder *b = jitsym_begin("kernel");
    jitsym_infer_unwind_with_gaps(b, code, size, count_gap, &unknown);
    require_ok(jitsym_commit(b, code, size));
    printf("%s at %p: %zu of %zu bytes unknown\n", path, (void *)code, unknown, size);
}

int main(void)
{
    glob_t dumps;

    /* So that the kernel is the same on every processor. */
    require(!dnnl_set_max_cpu_isa(dnnl_cpu_isa_avx2), "limiting the instruction set");
    require(!dnnl_set_jit_dump(1), "turning dumps on");
    multiply();
    require(!glob("dnnl_dump_*.bin", 0, NULL, &dumps), "a dump of a kernel");
    for (size_t i = 0; i < dumps.gl_pathc; i++) {
        describe(dumps.gl_pathv[i]);
        remove(dumps.gl_pathv[i]);
    }
    globfree(&dumps);
    fflush(stdout);
    checkpoint();
    multiply();
    return 0;
}
