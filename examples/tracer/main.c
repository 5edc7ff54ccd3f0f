#include "tracer.h"

#include <inttypes.h>
#include <stdio.h>

static void print_line(int64_t value)
{
    printf("%" PRId64 "\n", value);
}

int main(void)
{
    if (interpret(print_line))
        return 0;
    perror("tracer: mmap");
    return 1;
}
