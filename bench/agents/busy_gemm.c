/* Keeps oneDNN busy for some ten seconds, with matrices of many shapes. */
#include <oneapi/dnnl/dnnl.h>

enum { ROUNDS = 200000, MAX_SIDE = 256 };

int main(void)
{
    static float a[MAX_SIDE * MAX_SIDE], b[MAX_SIDE * MAX_SIDE], c[MAX_SIDE * MAX_SIDE];

    for (int round = 0; round < ROUNDS; round++) {
        int side = 1 + round % MAX_SIDE;
        if (dnnl_sgemm(round % 3 ? 'N' : 'T', round % 5 ? 'N' : 'T', side, side, side, 1, a, side,
                       b, side, 0, c, side))
            return 1;
    }
    return 0;
}
