/* Usage: busy SCENARIO. Spends known shares of processor time in generated code.
 *
 * Each phase lasts for a set amount of the thread's own time, so the shares hold on a busy machine.
 * In most scenarios one thing gets three quarters and another gets one quarter. */
#include "testsuite/lib/jit.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define SOURCE "/sources/busy.src"

enum {
    QUARTER_MILLISECONDS = 120,
    SPINS = 100000,
    CALLS_BETWEEN_READINGS = 32,
    SLOT = JIT_MAX_CODE
};

/* The argument that picks each of a spinner's two loops. */
enum { FIRST_LOOP = 1, SECOND_LOOP = 0 };

static void emit_loop(struct code *code, const char *multiply, uint32_t spins)
{
    EMIT(code, "\xb9"); /* mov ecx, spins */
    code_emit(code, &spins, sizeof spins);
    code_emit(code, multiply, strlen(multiply));
    code_emit(code, multiply, strlen(multiply));
    EMIT(code, "\xff\xc9\x75\xf4"); /* dec ecx; jnz to the first multiplication */
    code_epilogue(code);
}

/* Its loops are on the two lines after `line`. Its bytes depend on `line`, because perf 6.3 gives
 * one build id to the same bytes at the same address. */
static void build_spinner(struct code *code, const char *name, uint32_t line)
{
    code_begin(code, name);
    code_line(code, SOURCE, line);
    code_prologue(code, 0);
    EMIT(code, "\x85\xff\x74\x00"); /* test edi, edi; jz to the second loop */
    uint32_t after_jump = code->size;
    code_line(code, SOURCE, line + 1);
    emit_loop(code, "\x48\x0f\xaf\xc0", SPINS + line); /* imul rax, rax */
    code->bytes[after_jump - 1] = (uint8_t)(code->size - after_jump);
    code_line(code, SOURCE, line + 2);
    emit_loop(code, "\x48\x0f\xaf\xd2", SPINS); /* imul rdx, rdx */
}

static uint32_t spinner_size(void)
{
    struct code code;

    build_spinner(&code, "unused", 1);
    jitsym_discard(code.builder);
    return code.size;
}

static jit_function *spinner(const char *name, uint32_t line, void *place)
{
    struct code code;

    build_spinner(&code, name, line);
    return code_install(&code, place);
}

static jit_function *caller(const char *name, jit_function *callee, void *place)
{
    struct code code;

    code_begin(&code, name);
    code_line(&code, SOURCE, 100);
    code_prologue(&code, 0);
    code_call(&code, callee);
    code_epilogue(&code);
    return code_install(&code, place);
}

static long milliseconds_used(void)
{
    struct timespec time;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

/* Reading that clock lets Linux switch tasks between two ticks. Done more often than it ticks, it
 * can keep a busy machine's ticks, and so the samples, away from this process for a whole phase. */
static void spend(int quarters, jit_function *function, long loop)
{
    long end = milliseconds_used() + quarters * QUARTER_MILLISECONDS;

    while (milliseconds_used() < end)
        for (int i = 0; i < CALLS_BETWEEN_READINGS; i++)
            function(loop);
}

/* Scenarios ------------------------------------------------------------------------------------ */

/* No gaps. `hot` gets a neighbour on its right after it, and `cold` has one before it. */
static void run_packed_at(uint8_t *place)
{
    size_t size = spinner_size();
    jit_function *hot = spinner("hot", 10, place);
    jit_function *middle = caller("middle", hot, place + 2 * size);
    jit_function *cold = spinner("cold", 20, place + size);
    jit_function *outer = caller("outer", middle, place + 2 * size + SLOT);

    spend(3, outer, FIRST_LOOP);
    spend(1, cold, SECOND_LOOP);
    require_ok(jitsym_remove_range(place, JIT_PAGE));
}

static void run_packed(void)
{
    run_packed_at(jit_map(JIT_PAGE));
}

static uint8_t *map_code_at(uint8_t *place, int flags)
{
    require(mmap(place, JIT_PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
                 MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0) == place,
            "mmap");
    return place;
}

/* Nothing is free for 3 GiB below the code. */
static void run_in_reservation(void)
{
    size_t size = (size_t)3 << 30;
    uint8_t *reservation =
        mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    require(reservation != MAP_FAILED, "mmap");
    run_packed_at(map_code_at(reservation + size - JIT_PAGE, MAP_FIXED));
}

static void run_low(void)
{
    run_packed_at(map_code_at((uint8_t *)0x300000, MAP_FIXED_NOREPLACE));
}

static void run_lowest(void)
{
    run_packed_at(map_code_at((uint8_t *)0x10000, MAP_FIXED_NOREPLACE));
}

/* The first loop runs before the move and the second after it. */
static void run_moved(void)
{
    uint8_t *from = jit_map(JIT_PAGE);
    uint8_t *to = jit_map(JIT_PAGE);

    spend(1, spinner("hot", 10, from), FIRST_LOOP);
    memcpy(to, from, spinner_size());
    require_ok(jitsym_move(from, to));
    spinner("successor", 30, from);
    spend(3, (jit_function *)to, SECOND_LOOP);
}

static void run_reused(void)
{
    uint8_t *place = jit_map(JIT_PAGE);

    spend(1, spinner("cold", 20, place), FIRST_LOOP);
    require_ok(jitsym_remove(place));
    spend(3, spinner("hot", 10, place), FIRST_LOOP);
}

static void run_in_memfd(void)
{
    int fd = memfd_create("code", 0);
    struct code code;

    require(fd >= 0 && ftruncate(fd, JIT_PAGE) == 0, "memfd_create");
    uint8_t *writable = mmap(NULL, JIT_PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    uint8_t *executable = mmap(NULL, JIT_PAGE, PROT_READ | PROT_EXEC, MAP_SHARED, fd, 0);
    require(writable != MAP_FAILED && executable != MAP_FAILED, "mmap");
    build_spinner(&code, "hot", 10);
    memcpy(writable, code.bytes, code.size);
    require_ok(jitsym_commit(code.builder, executable, code.size));
    spend(3, (jit_function *)executable, FIRST_LOOP);
    spend(1, (jit_function *)executable, SECOND_LOOP);
}

static void *map_page_of(int fd, int flags)
{
    require(fd < 0 || ftruncate(fd, JIT_PAGE) == 0, "ftruncate");
    return mmap(NULL, JIT_PAGE, PROT_READ | PROT_WRITE, flags | (fd < 0 ? MAP_ANONYMOUS : 0), fd,
                0);
}

/* Each kind of memory gets a seventh, after its page has become executable for the second time. */
static void run_protected(void)
{
    static _Alignas(JIT_PAGE) uint8_t data[JIT_PAGE] = {1};
    int segment = shmget(IPC_PRIVATE, JIT_PAGE, 0700);
    const struct {
        const char *name;
        void *page;
    } kinds[] = {{"private", map_page_of(-1, MAP_PRIVATE)},
                 {"memfd", map_page_of(memfd_create("code", 0), MAP_SHARED)},
                 {"shared", map_page_of(-1, MAP_SHARED)},
                 {"file", map_page_of(fileno(tmpfile()), MAP_SHARED)},
                 {"sysv", shmat(segment, NULL, SHM_EXEC)},
                 {"heap", aligned_alloc(JIT_PAGE, JIT_PAGE)},
                 {"data", data}};

    shmctl(segment, IPC_RMID, NULL);
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        jit_function *function = spinner(kinds[i].name, 10, kinds[i].page);
        for (int round = 0; round < 2; round++)
            require(mprotect(kinds[i].page, JIT_PAGE, PROT_READ | PROT_WRITE) == 0 &&
                        mprotect(kinds[i].page, JIT_PAGE, PROT_READ | PROT_EXEC) == 0,
                    kinds[i].name);
        spend(1, function, FIRST_LOOP);
    }
}

/* It refers to nothing, and so runs at any address. */
__attribute__((aligned(JIT_PAGE))) static long native_spin(long result)
{
    for (int i = 0; i < SPINS; i++)
        result *= i;
    return result;
}

/* A page of the program's text takes a function's place, as a library's may. */
static void run_replaced(void)
{
    extern const char __executable_start[];
    uint8_t *place = jit_map(JIT_PAGE);

    spend(1, spinner("cold", 20, place), FIRST_LOOP);
    require_ok(jitsym_remove(place));
    require(mmap(place, JIT_PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED,
                 open("/proc/self/exe", O_RDONLY),
                 (const char *)native_spin - __executable_start) == place,
            "mmap");
    spend(3, (jit_function *)place, 1);
}

/* The parent runs `cold`. The child makes `hot`, and runs it through an inherited function. */
static void run_forked(void)
{
    uint8_t *place = jit_map(JIT_PAGE);
    jit_function *outer = caller("outer", (jit_function *)place, NULL);
    int status;

    spend(1, spinner("cold", 20, NULL), SECOND_LOOP);
    pid_t child = fork();
    if (child == 0) {
        spinner("hot", 10, place);
        spend(3, outer, FIRST_LOOP);
        exit(EXIT_SUCCESS);
    }
    require(waitpid(child, &status, 0) == child && status == 0, "the child");
}

static void *spend_in_thread(void *hot)
{
    spend(3, (jit_function *)hot, FIRST_LOOP);
    return NULL;
}

static void run_threaded(void)
{
    pthread_t thread;

    require(!pthread_create(&thread, NULL, spend_in_thread, (void *)spinner("hot", 10, NULL)),
            "pthread_create");
    pthread_join(thread, NULL);
    spend(1, spinner("cold", 20, NULL), SECOND_LOOP);
}

static void run_odd_names(void)
{
    spend(3, spinner("f", 10, NULL), FIRST_LOOP);
    spend(1, spinner("a<b>, ../c\n1 ffffffffffff forged", 20, NULL), SECOND_LOOP);
}

/* The second program has the same process id, and so the same files. */
static void run_exec(void)
{
    spinner("hot", 10, NULL);
    require(execl("/proc/self/exe", "busy", "reused", NULL) == 0, "execl");
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {{"packed", run_packed},     {"reservation", run_in_reservation},
                     {"low", run_low},           {"lowest", run_lowest},
                     {"moved", run_moved},       {"reused", run_reused},
                     {"memfd", run_in_memfd},    {"forked", run_forked},
                     {"threaded", run_threaded}, {"names", run_odd_names},
                     {"exec", run_exec},         {"protected", run_protected},
                     {"replaced", run_replaced}};

    for (size_t i = 0; argc == 2 && i < sizeof scenarios / sizeof *scenarios; i++) {
        if (strcmp(argv[1], scenarios[i].name) == 0) {
            scenarios[i].run();
            return EXIT_SUCCESS;
        }
    }
    return EXIT_FAILURE;
}
