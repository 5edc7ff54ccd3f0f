/* The JIT that bench/run.py measures: workload ENGINE SCENARIO COUNT [SOURCE_FILE [STRUCTS
 * [VARIABLES]]]
 *
 * ENGINE is a list of outputs, or "baseline", or "malloc" for a copy of 1 KB that is kept live.
 * STRUCTS gives the functions variables: three, or VARIABLES.
 * Results are printed as "measured NAME VALUE". */
#include "bench/baseline.h"
#include "bench/standard_function.h"

#include <malloc.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

static uint8_t *arena;
static uint32_t count;
static const char *source_file = "workload.src";
static bool only_malloc;

static void check(jitsym_status status)
{
    if (status) {
        fprintf(stderr, "workload: %s\n", jitsym_strerror(status));
        exit(1);
    }
}

static void *must(void *allocated)
{
    check(allocated && allocated != MAP_FAILED ? JITSYM_OK : JITSYM_ERROR_NO_MEMORY);
    return allocated;
}

static double nanoseconds_of(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static double nanoseconds(void)
{
    return nanoseconds_of(CLOCK_MONOTONIC);
}

static double resident_bytes(void)
{
    char text[128] = "";
    FILE *statm = must(fopen("/proc/self/statm", "r"));

    must(fgets(text, sizeof text, statm));
    fclose(statm);
    return strtod(strchr(text, ' '), NULL) * (double)sysconf(_SC_PAGESIZE);
}

static double heap_bytes(void)
{
    struct mallinfo2 heap = mallinfo2();
    return (double)(heap.uordblks + heap.hblkhd);
}

static void report(const char *name, double value)
{
    printf("measured %s %f\n", name, value);
    fflush(stdout);
}

static uint8_t *slot(uint32_t index)
{
    return arena + (size_t)index * STANDARD_SLOT_BYTES;
}

static void add(uint32_t index, uint32_t number)
{
    static const char kilobyte[1024] = {1};
    static void *volatile kept;

    if (only_malloc) {
        standard_name_only(number);
        kept = malloc(sizeof kilobyte);
        memcpy(must(kept), kilobyte, sizeof kilobyte);
    } else {
        check(standard_register(slot(index), number, source_file));
    }
}

/* Scenarios ------------------------------------------------------------------------------------ */

static void *add_all_from(void *first)
{
    for (uint32_t i = 0; i < count; i++)
        add((uint32_t)(uintptr_t)first + i, i);
    return NULL;
}

static void measure_registration(void)
{
    double resident = resident_bytes();
    double start = nanoseconds();

    add_all_from(0);
    report("ns", (nanoseconds() - start) / count);
    report("bytes", (resident_bytes() - resident) / count);
}

static int compare_doubles(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void time_each_commit(uint32_t stride)
{
    double *times = memset(must(malloc(count * sizeof *times)), 1, count * sizeof *times);
    double before = nanoseconds_of(CLOCK_THREAD_CPUTIME_ID);

    for (uint32_t i = 0; i < count; i++) {
        add((uint32_t)((uint64_t)i * stride % count), i);
        times[i] = nanoseconds_of(CLOCK_THREAD_CPUTIME_ID) - before;
        before += times[i];
    }
    qsort(times, count, sizeof *times, compare_doubles);
    report("p999", times[count - count / 1000 - 1]);
    report("worst", times[count - 1]);
    free(times);
}

static void measure_each_commit(void)
{
    time_each_commit(1);
}

static void measure_each_replacement(void)
{
    enum { SCATTERING_PRIME = 104729 };

    add_all_from(0);
    time_each_commit(SCATTERING_PRIME);
}

/* Each arena is left half empty. */
static void measure_arenas(void)
{
    enum { ARENAS = 1000 };
    uint32_t arena_slots = 2 * count / ARENAS;
    double resident = resident_bytes();
    double start = nanoseconds();

    for (uint32_t i = 0; i < count; i++)
        add(i % ARENAS * arena_slots + i / ARENAS, i);
    report("ns", (nanoseconds() - start) / count);
    report("bytes", (resident_bytes() - resident) / count);
}

static void measure_two_threads(void)
{
    pthread_t other;
    double start = nanoseconds();

    count /= 2;
    if (pthread_create(&other, NULL, add_all_from, (void *)(uintptr_t)count))
        check(JITSYM_ERROR_NO_MEMORY);
    add_all_from(0);
    pthread_join(other, NULL);
    report("ns", (nanoseconds() - start) / count / 2);
}

static void compile_all_and_run_last(void (*callee)(void))
{
    double start = nanoseconds();

    for (uint32_t i = 0; i < count; i++) {
        standard_emit(slot(i), i);
        add(i, i);
    }
    report("ns", (nanoseconds() - start) / count);
    ((void (*)(void (*)(void)))(uintptr_t)slot(count - 1))(callee);
}

static void run_last(void)
{
    compile_all_and_run_last(NULL);
}

__attribute__((noinline)) static void between_batches(void)
{
    __asm__ volatile("");
}

static void add_in_batches(void)
{
    enum { BATCH = 1000 };

    add_all_from(0);
    for (uint32_t i = count; i < 2 * count; i++) {
        if (i % BATCH == 0)
            between_batches();
        add(i, i);
    }
}

static void wait_for_input(void)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    report("waiting", 1);
    getchar();
}

static void wait_in_last(void)
{
    compile_all_and_run_last(wait_for_input);
}

static uint32_t random_below(uint32_t limit)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)((state >> 32) * limit >> 32);
}

static void swap(uint32_t *a, uint32_t *b)
{
    uint32_t old = *a;
    *a = *b;
    *b = old;
}

/* Half of the slots are live. A pair of operations frees a random one and fills a random hole. The
 * slots are drawn before the clock starts. Returns the time of one operation. */
static double churn(uint32_t *slots, uint32_t pairs)
{
    static uint32_t number;
    uint32_t(*plan)[2] = must(malloc(pairs * sizeof *plan));

    for (uint32_t i = 0; i < pairs; i++) {
        uint32_t *live = &slots[random_below(count)];
        uint32_t *hole = &slots[count + random_below(count)];
        plan[i][0] = *live;
        plan[i][1] = *hole;
        swap(live, hole);
    }
    double start = nanoseconds();
    for (uint32_t i = 0; i < pairs; i++) {
        check(jitsym_remove(slot(plan[i][0])));
        add(plan[i][1], number++ % count);
    }
    double elapsed = nanoseconds() - start;
    free(plan);
    return elapsed / pairs / 2;
}

static uint32_t *shuffled_slots(void)
{
    uint32_t *slots = must(calloc(2 * (size_t)count, sizeof *slots));

    for (uint32_t i = 0; i < 2 * count; i++) {
        slots[i] = i;
        swap(&slots[i], &slots[random_below(i + 1)]);
    }
    return slots;
}

static uint32_t *fill_at_random_and_churn(uint32_t pairs)
{
    uint32_t *slots = shuffled_slots();

    for (uint32_t i = 0; i < count; i++)
        add(slots[i], i);
    churn(slots, pairs);
    return slots;
}

static void measure_churn(void)
{
    enum { TIMED_PAIRS = 1000000 };
    double heap = heap_bytes() + 2.0 * count * sizeof(uint32_t);
    uint32_t *slots = fill_at_random_and_churn(count);

    report("bytes_early", (heap_bytes() - heap) / count);
    report("ns", churn(slots, TIMED_PAIRS));
    report("bytes_late", (heap_bytes() - heap) / count);
    for (uint32_t i = count / 100; i < count; i++)
        check(jitsym_remove(slot(slots[i])));
    report("bytes_shrunk", (heap_bytes() - heap) / count * 100);
    free(slots);
}

/* The debugger attaches to a heap that is well churned, so that only its own cost is new. */
static void measure_churn_when_attached(void)
{
    enum { TIMED_PAIRS = 500 };
    uint32_t *slots = fill_at_random_and_churn(count);

    wait_for_input();
    report("ns", churn(slots, TIMED_PAIRS));
    free(slots);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {{"register", measure_registration},
                     {"latency", measure_each_commit},
                     {"replacing", measure_each_replacement},
                     {"arenas", measure_arenas},
                     {"threads", measure_two_threads},
                     {"run", run_last},
                     {"batches", add_in_batches},
                     {"wait", wait_in_last},
                     {"churn", measure_churn},
                     {"churn-attached", measure_churn_when_attached}};

    count = argc > 3 ? (uint32_t)strtoul(argv[3], NULL, 10) : 0;
    for (size_t i = 0; count > 1 && i < sizeof scenarios / sizeof *scenarios; i++) {
        if (strcmp(argv[2], scenarios[i].name) != 0)
            continue;
        source_file = argc > 4 ? argv[4] : source_file;
        only_malloc = strcmp(argv[1], "malloc") == 0;
        if (!only_malloc)
            check(strcmp(argv[1], "baseline") == 0 ? baseline_start() : jitsym_configure(argv[1]));
        if (argc > 5)
            standard_use_variables((uint32_t)strtoul(argv[5], NULL, 10),
                                   argc > 6 ? (uint32_t)strtoul(argv[6], NULL, 10) : 3);
        arena = must(mmap(NULL, 2 * (size_t)count * STANDARD_SLOT_BYTES,
                          PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
        scenarios[i].run();
        return 0;
    }
    fputs("usage: workload ENGINE SCENARIO COUNT [SOURCE_FILE [STRUCTS [VARIABLES]]]\n", stderr);
    return 2;
}
