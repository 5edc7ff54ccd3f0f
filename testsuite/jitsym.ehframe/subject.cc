// What copy.c runs as if a JIT had made it.
#include <cstdio>

using callback = long(long);

extern "C" long stepped(long x, callback *call)
{
    long a = call(x);
    if (__builtin_expect(a < 0, 1))
        return a;
    long b = call(a);
    return call(b) * a + b * x;
}

extern "C" long thrower(long x)
{
    throw x;
}

namespace
{
struct guard {
    ~guard()
    {
        std::puts("cleaned up");
    }
};
} // namespace

extern "C" __attribute__((noinline)) long cleaner(long x, callback *call)
{
    guard on_exit;
    return call(x) + 1;
}

extern "C" long catcher(long x, callback *call)
{
    try {
        return cleaner(x, call);
    } catch (int) {
        return -1;
    } catch (long thrown) {
        return thrown + 1;
    }
}
