/* sgemm: multiplies matrices with the system's oneDNN, into a result that is not there. */
#include <oneapi/dnnl/dnnl.h>

enum { SIDE = 4 };

static dnnl_status_t multiply(float *result)
{
    static float a[SIDE * SIDE], b[SIDE * SIDE];

    return dnnl_sgemm('N', 'N', SIDE, SIDE, SIDE, 1, a, SIDE, b, SIDE, 0, result, SIDE);
}

int main(void)
{
    /* So that the kernel is the same on every processor. */
    return dnnl_set_max_cpu_isa(dnnl_cpu_isa_avx2) || multiply((float *)64);
}
