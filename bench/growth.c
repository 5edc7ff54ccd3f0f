/* How the cost of one function grows with its size in each respect: making its types, describing
 * it, committing it with gdb, gdb-reader and lookup on, reading it back and removing it. Times are
 * processor time, the least of several rounds.
 *
 * With --once, it runs one_life once for each size and prints only the sizes, for a tool that
 * counts instructions. */
#include "bench/large_functions.h"

#include <jitsym/lookup.h>
#include <malloc.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    ROUNDS = 9,
    STEP = 10,
    LARGEST_FACTOR = 1000,
    ITEMS_IN_A_ROUND = 5000,
    HEAP_TO_KEEP = 32 << 20
};

#define TARGET 15.0

static const void *const code = (const void *)UINT64_C(0x200000000000); /* nothing reads it */

static void require_ok(jitsym_status status)
{
    if (status) {
        fprintf(stderr, "growth: %s\n", jitsym_strerror(status));
        exit(EXIT_FAILURE);
    }
}

__attribute__((noinline)) void one_life(const struct dimension *dimension, uint32_t count)
{
    require_ok(commit_large_function(dimension, count, code));
    require_ok(read_and_remove_large_function(code));
}

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec * 1e6 + (double)time.tv_nsec / 1e3;
}

static double microseconds(const struct dimension *dimension, uint32_t count)
{
    uint32_t repeats = ITEMS_IN_A_ROUND / count + 1;
    double least = 0;

    for (int round = 0; round < ROUNDS; round++) {
        double start = now();
        for (uint32_t i = 0; i < repeats; i++)
            one_life(dimension, count);
        double each = (now() - start) / repeats;
        least = round && least < each ? least : each;
    }
    return least;
}

static bool is_measured(const struct dimension *dimension, uint32_t count)
{
    return count <= dimension->limit && count <= dimension->usual * LARGEST_FACTOR;
}

static void print_row(const struct dimension *dimension)
{
    double previous = microseconds(dimension, dimension->usual);
    bool is_met = true;

    printf("%-15s %5u %8.1f", dimension->name, dimension->usual, previous);
    for (uint32_t factor = STEP; factor <= LARGEST_FACTOR; factor *= STEP) {
        if (!is_measured(dimension, dimension->usual * factor)) {
            printf(" %7s", "-");
            continue;
        }
        double time = microseconds(dimension, dimension->usual * factor);
        printf(" %6.1fx", time / previous);
        is_met &= time / previous <= TARGET;
        previous = time;
    }
    printf("  at most %.0fx: %s\n", TARGET, is_met ? "met" : "MISSED");
}

int main(int argc, char **argv)
{
    bool once = argc == 2 && strcmp(argv[1], "--once") == 0;

    /* Or only the largest sizes would pay for getting their pages anew each time. */
    mallopt(M_MMAP_THRESHOLD, HEAP_TO_KEEP);
    mallopt(M_TRIM_THRESHOLD, HEAP_TO_KEEP);
    unsetenv("JITSYM");
    require_ok(jitsym_configure("gdb,gdb-reader"));
    require_ok(jitsym_enable_lookup());
    if (!once)
        printf("Growth of one function's cost, each column against the one before\n"
               "%-15s %5s %8s %7s %7s %7s\n",
               "", "usual", "in us", "10", "100", "1000");
    for (const struct dimension *dimension = dimensions; dimension->name; dimension++) {
        if (!once)
            print_row(dimension);
        for (uint32_t count = dimension->usual; once && is_measured(dimension, count);
             count *= STEP) {
            printf("%s %u\n", dimension->name, count);
            one_life(dimension, count);
        }
    }
    return EXIT_SUCCESS;
}
