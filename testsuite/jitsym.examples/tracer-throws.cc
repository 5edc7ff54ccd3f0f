// The tracing example, with a print function that throws when it is given the value in argv[1].
extern "C" {
#include "examples/tracer/tracer.h"
}

#include <cstdio>
#include <cstdlib>

static int64_t fatal_value;

static void print_or_throw(int64_t value)
{
    if (value == fatal_value)
        throw value;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    fatal_value = std::atoll(argv[1]);
    try {
        interpret(print_or_throw);
    } catch (int64_t value) {
        std::printf("caught %lld\n", static_cast<long long>(value));
        cache_close();
        return 0;
    }
    return 1;
}
