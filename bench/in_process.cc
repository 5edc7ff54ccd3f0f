/* The unwind output against one __register_frame for each function, with each unwinder, and
 * jitsym_lookup against a binary search and in a long function. Times are the thread's CPU time.
 *
 * For another unwinder it runs itself again with that preloaded. The argument is then the time of
 * the first throw after one __register_frame each with the system's libgcc. */
extern "C" {
#include "bench/standard_function.h"
void __register_frame(void *fde);
void __deregister_frame(void *fde);
}

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <dlfcn.h>
#include <jitsym/lookup.h>
#include <malloc.h>
#include <random>
#include <string>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#include <vector>

namespace
{

constexpr uint32_t UNWOUND = 100000, LOOKED_UP = 1000000, ROUNDS = 5;
uint8_t *code;

void require(bool condition, const char *what)
{
    if (!condition) {
        fprintf(stderr, "in_process: %s failed\n", what);
        exit(EXIT_FAILURE);
    }
}

/* In ns for each of the `count` calls. */
template <typename Work> double time_of(uint32_t count, Work work)
{
    timespec start, end;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    for (uint32_t i = 0; i < count; i++)
        work(i);
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end);
    return ((end.tv_sec - start.tv_sec) * 1e9 + (end.tv_nsec - start.tv_nsec)) / count;
}

uint8_t *function_at(uint32_t number)
{
    return code + size_t{number} * STANDARD_SLOT_BYTES;
}

void add(uint32_t number)
{
    require(standard_register(function_at(number), number, "/bench.js") == JITSYM_OK, "a commit");
}

size_t heap_bytes()
{
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

/* Of anonymous memory, whichever allocator it came from. */
size_t resident_bytes()
{
    size_t all = 0, of_files = 0;
    FILE *file = fopen("/proc/self/statm", "r");

    require(file && fscanf(file, "%*u %zu %zu", &all, &of_files) == 2, "reading statm");
    fclose(file);
    return (all - of_files) * sysconf(_SC_PAGESIZE);
}

void print_ratio(const char *what, double ratio, const char *target, bool met)
{
    printf("%-52s %9.1fx  (target: %s; %s)\n", what, ratio, target, met ? "met" : "MISSED");
}

/* Throws --------------------------------------------------------------------------------------- */

using callback = void();
using caller = void(callback *);

struct throw_costs {
    double commit, bytes, first, later, removal;
};

void thrower()
{
    throw 1;
}

void native_caller(callback *function)
{
    function();
    asm volatile("");
}

void throw_through(caller *volatile function)
{
    try {
        function(thrower);
    } catch (int) {
    }
}

void *fdes[UNWOUND];

/* The rule that holds at the standard function's call, and no more. */
void register_frame(uint32_t number)
{
    struct section {
        uint32_t cie_length = 12, cie_id = 0;
        uint8_t cie[8] = {1, 0, 1, 0x78, 16, 0x90, 1, 0}; /* the return address is at CFA - 8 */
        uint32_t fde_length = 28, cie_pointer = 20;
        uint8_t *start = nullptr;
        uint64_t size = STANDARD_SLOT_BYTES;
        uint8_t rules[8] = {0x0c, 7, 32, 0x83, 2, 0x86, 3, 0}; /* CFA = rsp + 32; rbx; rbp */
        uint32_t end_mark = 0;
    };
    section *made = new section;

    made->start = function_at(number);
    fdes[number] = &made->fde_length;
    __register_frame(fdes[number]);
}

/* In a process of its own. With no `registrar`, there is no JIT. */
throw_costs measure_throws(const char *label, void (*registrar)(uint32_t), uint32_t stride,
                           uint32_t later_throws)
{
    auto *costs = static_cast<throw_costs *>(mmap(
        nullptr, sizeof(throw_costs), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
    auto throw_once = [&](uint32_t i) {
        throw_through(registrar ? reinterpret_cast<caller *>(function_at(i * 7919 % UNWOUND))
                                : native_caller);
    };
    int status;

    require(costs != MAP_FAILED, "mmap");
    fflush(stdout);
    if (fork() == 0) {
        size_t before = resident_bytes();
        if (registrar == add)
            require(jitsym_configure("unwind") == JITSYM_OK, "turning on unwind");
        if (registrar)
            costs->commit = time_of(UNWOUND, [&](uint32_t i) { registrar(i * stride % UNWOUND); });
        costs->bytes = double(resident_bytes() - before) / UNWOUND;
        costs->first = costs->later = time_of(1, throw_once);
        for (uint32_t round = 0; round < ROUNDS; round++)
            costs->later = std::min(costs->later, time_of(later_throws, throw_once));
        if (registrar)
            costs->removal = time_of(UNWOUND / 100, [&](uint32_t i) {
                uint32_t number = i * 7919 % UNWOUND;
                if (registrar == add)
                    require(jitsym_remove(function_at(number)) == JITSYM_OK, "a removal");
                else
                    __deregister_frame(fdes[number]);
            });
        _exit(EXIT_SUCCESS);
    }
    require(wait(&status) > 0 && status == 0, label);
    printf("%-28s %10.0f %7.0f %14.1f %14.2f %14.2f\n", label, costs->commit, costs->bytes,
           costs->first / 1e3, costs->later / 1e3, costs->removal / 1e3);
    return *costs;
}

/* Only libgcc 12 and older are slow at a first throw, so theirs is the one to beat: `slow_first`,
 * or if that is 0 the one measured here. Returns it. */
double report_throws(const char *unwinder, double slow_first)
{
    printf("A throw through one of %u functions, with %s\n%-28s %10s %7s %14s %14s %14s\n", UNWOUND,
           unwinder, "", "commit, ns", "bytes", "first, us", "later, us", "removal, us");
    throw_costs none = measure_throws("no JIT", nullptr, 1, 5000);
    throw_costs each = measure_throws("one __register_frame each", register_frame, 1, 100);
    throw_costs rising = measure_throws("unwind, rising addresses", add, 1, 5000);
    throw_costs mixed = measure_throws("unwind, scattered order", add, 38197, 5000);

    slow_first = slow_first ? slow_first : each.first;
    double gain = slow_first / std::max(rising.first, mixed.first);
    double loss = std::max(rising.later, mixed.later) / none.later;
    print_ratio("first throw, against the system's __register_frame", gain, "100x or more",
                gain >= 100);
    print_ratio("later throws, against no JIT", loss, "5x or less", loss <= 5);
    puts("");
    return slow_first;
}

void report_preloaded(char *program, const std::string &library, double slow_first)
{
    int status;

    fflush(stdout);
    if (fork() == 0) {
        if (dlopen(library.c_str(), RTLD_LAZY)) {
            setenv("LD_PRELOAD", library.c_str(), 1);
            execl(program, program, std::to_string(slow_first).c_str(), nullptr);
        }
        printf("NOT MEASURED: there is no %s\n\n", library.c_str());
        exit(EXIT_SUCCESS);
    }
    require(wait(&status) > 0 && status == 0, library.c_str());
}

/* Lookups -------------------------------------------------------------------------------------- */

void report_lookups()
{
    struct range {
        const uint8_t *start, *end;
    };
    constexpr uint32_t QUERIES = 300000, SMALLEST = 32;
    std::vector<range> ranges;
    std::vector<const uint8_t *> queries;
    std::mt19937 random;

    for (uint32_t i = 0; i < LOOKED_UP; i++)
        ranges.push_back({function_at(i), function_at(i) + SMALLEST});
    for (uint32_t i = 0; i < QUERIES; i++)
        queries.push_back(function_at(random() % LOOKED_UP) + random() % SMALLEST);

    size_t before = heap_bytes();
    require(!jitsym_configure("off") && !jitsym_enable_lookup(), "enabling lookup");
    double commit = time_of(LOOKED_UP, add);
    double bytes = double(heap_bytes() - before) / LOOKED_UP;

    auto search = [&](uint32_t i) {
        auto above =
            std::upper_bound(ranges.begin(), ranges.end(), queries[i],
                             [](const uint8_t *pc, const range &r) { return pc < r.start; });
        require(queries[i] < above[-1].end, "a binary search");
    };
    auto look_up = [&](uint32_t i) {
        static jitsym_location location;
        char storage[256];
        location.struct_size = sizeof location;
        require(!jitsym_lookup(queries[i], &location, storage, sizeof storage) && location.line,
                "a lookup");
    };
    double plain = 1e9, ours = 1e9;
    for (uint32_t round = 0; round < ROUNDS; round++) {
        plain = std::min(plain, time_of(QUERIES, search));
        ours = std::min(ours, time_of(QUERIES, look_up));
    }
    printf("A random address among %u functions\n"
           "binary search for the range %.0f ns; jitsym_lookup of name, file and line %.0f ns\n"
           "with lookup on, a commit takes %.0f ns and %.0f bytes\n",
           LOOKED_UP, plain, ours, commit, bytes);
    print_ratio("jitsym_lookup, against a binary search", ours / plain, "3x or less",
                ours <= 3 * plain);
}

/* A lookup and a step at a random address, in a function with a line and a rule every 4 bytes. */
double time_sample(uint32_t rows)
{
    uint8_t *start = function_at(0);
    jitsym_builder *b = jitsym_begin("long");
    uintptr_t stack[] = {1, 1, 1};
    std::mt19937 random;
    double best = 1e9;

    for (uint32_t i = 0; i < rows; i++) {
        jitsym_line(b, 4 * i, "/bench.js", 1 + i, 0);
        jitsym_cfa(b, 4 * i, JITSYM_X86_64_RSP, 16 + 8 * (i % 2));
    }
    require(jitsym_commit(b, start, 4 * rows) == JITSYM_OK, "a commit");
    auto sample = [&](uint32_t) {
        static jitsym_location location;
        static jitsym_frame frame;
        char storage[256];
        location.struct_size = sizeof location;
        frame.struct_size = sizeof frame;
        frame.pc = start + random() % (4 * rows);
        frame.registers[JITSYM_X86_64_RSP] = reinterpret_cast<uintptr_t>(stack);
        require(!jitsym_lookup(frame.pc, &location, storage, sizeof storage) &&
                    !jitsym_step(&frame),
                "a sample");
    };
    for (uint32_t round = 0; round < ROUNDS; round++)
        best = std::min(best, time_of(5000, sample));
    printf("%7u lines and as many rules: %6.0f ns\n", rows, best);
    return best;
}

void report_long_functions()
{
    require(jitsym_remove_range(nullptr, SIZE_MAX) == JITSYM_OK, "a removal");
    puts("\njitsym_lookup and jitsym_step at a random address of one function");
    time_sample(10);
    double moderate = time_sample(100);
    double ratio = time_sample(100000) / moderate;
    print_ratio("100,000 rows, against 100", ratio, "3x or less", ratio <= 3);
}

} // namespace

int main(int argc, char **argv)
{
    unsetenv("JITSYM");
    code = static_cast<uint8_t *>(mmap(nullptr, size_t{LOOKED_UP} * STANDARD_SLOT_BYTES,
                                       PROT_READ | PROT_WRITE | PROT_EXEC,
                                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    require(code != MAP_FAILED, "mmap");
    for (uint32_t i = 0; i < UNWOUND; i++)
        standard_emit(function_at(i), i);
    if (argc > 1) {
        report_throws(getenv("LD_PRELOAD"), atof(argv[1]));
        return EXIT_SUCCESS;
    }
    double slow_first = report_throws("the system's libgcc", 0);
    std::string program = argv[0];
    std::string folder = program.substr(0, program.rfind('/') + 1);
    report_preloaded(argv[0], folder + "libgcc/env/lib/libgcc_s.so.1", slow_first);
    report_preloaded(argv[0], "libunwind.so.1", slow_first);
    report_lookups();
    report_long_functions();
}
