/* What each profiler output adds to the cost of registering a function, and what an arc hit costs.
 * Files go to a folder of its own below $TMPDIR. Times are processor time. Each figure is the
 * median of several rounds, in each of which the things compared take turns. */
#include "bench/standard_function.h"

#include <fcntl.h>
#include <ftw.h>
#include <jitsym/listener.h>
#include <jitsym/profile.h>
#include <libgen.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { ROUNDS = 15, FUNCTIONS = 10000, FEW_FUNCTIONS = 500, HITS = 2000000, ARCS = 64 };

#define WRITE_TARGET 1.5
#define ARC_TARGET 3.0

struct output {
    const char *word;
    uint32_t function_count;
    bool has_target;
};

static const struct output outputs[] = {
    {"perf-map", FUNCTIONS, true},      {"jitdump", FUNCTIONS, true},   {"vtune", FUNCTIONS, false},
    {"oprofile", FUNCTIONS, false},     {"pprof", FUNCTIONS, false},    {"gprof", FUNCTIONS, false},
    {"symbol-table", FUNCTIONS, false}, {"dump", FEW_FUNCTIONS, false},
};

static char folder[PATH_MAX];
static uint8_t *code;
static size_t bytes_removed;

static void require(bool condition, const char *what)
{
    if (!condition) {
        fprintf(stderr, "bench/outputs: %s failed\n", what);
        exit(EXIT_FAILURE);
    }
}

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double values[ROUNDS])
{
    qsort(values, ROUNDS, sizeof *values, compare);
    return values[ROUNDS / 2];
}

/* Outputs -------------------------------------------------------------------------------------- */

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *where)
{
    bytes_removed += type == FTW_F ? (size_t)status->st_size : 0;
    return where->level ? remove(path) : 0;
}

/* Returns the size of what was there. */
static size_t empty_folder(void)
{
    bytes_removed = 0;
    require(nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS) == 0, "emptying the folder");
    return bytes_removed;
}

static double time_registering(const char *word, uint32_t count)
{
    require(jitsym_configure(word) == JITSYM_OK, word);
    double start = now();
    for (uint32_t i = 0; i < count; i++)
        require(!standard_register(code + i * STANDARD_SLOT_BYTES, i, "/home/user/app/main.js"),
                "registering");
    double time = (now() - start) / count;
    jitsym_remove_range(NULL, SIZE_MAX);
    jitsym_configure("off");
    return time;
}

struct bare_file {
    int fd;
    size_t record_size;
};

static struct bare_file open_bare_file(size_t record_size)
{
    char path[PATH_MAX + sizeof "/bare"];

    snprintf(path, sizeof path, "%s/bare", folder);
    return (struct bare_file){open(path, O_WRONLY | O_CREAT | O_APPEND, 0600), record_size};
}

static void write_bare_record(void *context, const jitsym_function *function)
{
    const struct bare_file *file = context;

    (void)function;
    require(write(file->fd, code, file->record_size) == (ssize_t)file->record_size, "write");
}

static double time_write_loop(size_t size, uint32_t count)
{
    struct bare_file file = open_bare_file(size);
    double start = now();

    for (uint32_t i = 0; i < count; i++)
        write_bare_record(&file, NULL);
    double time = (now() - start) / count;
    close(file.fd);
    empty_folder();
    return time;
}

/* The same writes cost more between registrations, since each leaves the caches cold for the other.
 */
static double time_writing_listener(size_t size, uint32_t count)
{
    struct bare_file file = open_bare_file(size);
    jitsym_listener listener = {sizeof listener, &file, .emitted = write_bare_record};
    jitsym_listener_id id;

    require(jitsym_add_listener(&listener, 0, &id) == JITSYM_OK, "adding a listener");
    double time = time_registering("stats", count);
    jitsym_remove_listener(id);
    close(file.fd);
    empty_folder();
    return time;
}

struct comparison {
    double times[ROUNDS];
    double ratios[ROUNDS];
};

static void note(struct comparison *comparison, int round, double ours, double theirs)
{
    comparison->times[round] = theirs;
    comparison->ratios[round] = ours / theirs;
}

static void print_comparison(struct comparison *comparison, const char *what, double target)
{
    double ratio = median(comparison->ratios);

    printf("    %.2fx %s (%.1f ns); target %.1fx %s\n", ratio, what, median(comparison->times),
           target, ratio <= target ? "met" : "MISSED");
}

/* The stats output has no callbacks, so with it alone only the registry's work is left. */
static void measure_output(const struct output *output)
{
    uint32_t count = output->function_count;
    double whole[ROUNDS], added[ROUNDS];
    struct comparison loop, listener;
    size_t size = 0;

    for (int round = 0; round < ROUNDS; round++) {
        double registry = time_registering("stats", count);
        whole[round] = time_registering(output->word, count);
        added[round] = whole[round] - registry;
        size = empty_folder() / count;
        if (output->has_target) {
            note(&loop, round, added[round], time_write_loop(size, count));
            note(&listener, round, added[round], time_writing_listener(size, count) - registry);
        }
    }
    printf("%-13s %10.0f %10.0f %7zu\n", output->word, median(whole), median(added), size);
    if (output->has_target) {
        print_comparison(&loop, "a bare write(2) in a tight loop", WRITE_TARGET);
        print_comparison(&listener, "a bare write(2) from a listener", WRITE_TARGET);
    }
}

static void measure_stats(void)
{
    double whole[ROUNDS];

    for (int round = 0; round < ROUNDS; round++)
        whole[round] = time_registering("stats", FUNCTIONS);
    printf("%-13s %10.0f %10s %7d\n", "stats", median(whole), "-", 0);
}

/* Arcs ----------------------------------------------------------------------------------------- */

static double time_increments(void)
{
    static _Atomic uint64_t counters[ARCS];
    double start = now();

    for (unsigned i = 0; i < HITS; i++)
        atomic_fetch_add_explicit(&counters[i % ARCS], 1, memory_order_relaxed);
    return (now() - start) / HITS;
}

static double time_arc_hits(void)
{
    double start = now();

    for (unsigned i = 0; i < HITS; i++)
        jitsym_count_arc(code + i % ARCS * 37, code + i % (ARCS / 4) * STANDARD_SLOT_BYTES);
    return (now() - start) / HITS;
}

static void measure_arcs(void)
{
    double hits[ROUNDS];
    struct comparison increments;

    require(jitsym_start_arcs(0) == JITSYM_OK, "jitsym_start_arcs");
    for (int round = 0; round < ROUNDS; round++) {
        hits[round] = time_arc_hits();
        note(&increments, round, hits[round], time_increments());
    }
    printf("%-13s %10.1f\n", "an arc hit", median(hits));
    print_comparison(&increments, "an atomic increment", ARC_TARGET);
}

static void set_environment(char *program)
{
    const char *temporary = getenv("TMPDIR");
    char collector[PATH_MAX];

    snprintf(folder, sizeof folder, "%s/jitsym-bench-XXXXXX", temporary ? temporary : "/tmp");
    require(mkdtemp(folder) != NULL, "mkdtemp");
    snprintf(collector, sizeof collector, "%s/outputs_collector.so", dirname(program));
    unsetenv("JITSYM");
    setenv("JITSYM_DIR", folder, 1);
    setenv("INTEL_JIT_PROFILER64", collector, 1);
}

int main(int argc, char **argv)
{
    require(argc == 1, "checking that there are no arguments");
    set_environment(argv[0]);
    code = mmap(NULL, FUNCTIONS * STANDARD_SLOT_BYTES, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(code != MAP_FAILED, "mmap");
    for (uint32_t i = 0; i < FUNCTIONS; i++)
        standard_emit(code + i * STANDARD_SLOT_BYTES, i);

    printf("Profiler outputs, in ns for each function\n%-13s %10s %10s %7s\n", "output",
           "whole call", "output", "bytes");
    measure_stats();
    for (size_t i = 0; i < sizeof outputs / sizeof *outputs; i++)
        measure_output(&outputs[i]);
    measure_arcs();
    return rmdir(folder) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
