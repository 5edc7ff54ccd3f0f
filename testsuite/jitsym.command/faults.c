/* Like a JVM, it handles a fault and goes on, and aborts when it has really crashed. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

static void ignore(int number)
{
    (void)number;
}

int main(void)
{
    signal(SIGSEGV, ignore);
    raise(SIGSEGV);
    fputs("handled\n", stderr);
    abort();
}
