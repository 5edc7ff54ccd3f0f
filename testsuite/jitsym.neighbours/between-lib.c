/* The library that between.c loads. */

long native(long (*callee)(long), long x)
{
    long native_local = 33;
    return callee(x) + native_local; /* native: call */
}
