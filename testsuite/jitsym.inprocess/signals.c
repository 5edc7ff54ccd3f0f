/* Looks up and unwinds from signal handlers, in the way that its argument names. */
#include "testsuite/lib/jit.h"
#include "testsuite/unit/support/random.h"

#include <jitsym/lookup.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { SLOTS = 4096, SLOT = 32, STAYS = 16, SAMPLES = 500 };

/* Nothing is mapped here. */
static const char *const slots = (const char *)0x200000000000;

static jit_function *outer, *inner;
static _Thread_local bool in_library;
static atomic_long samples_in_library, samples_in_code, passing_found;
static atomic_bool done;

/* What call_outer leaves for the generated code to preserve. */
enum { RBX_VALUE = 0x1111, RBP_VALUE = 0x2222, R12_VALUE = 0x3333 };
extern const char after_call[];
static uintptr_t stack_at_call;

static void verify(bool condition, const char *what)
{
    if (!condition)
        _exit(write(STDERR_FILENO, what, strlen(what)) ? 1 : 2);
}

__attribute__((noinline)) static void call_outer(void)
{
    __asm__ volatile("push %%rbp; push %%rbp\n"
                     "mov %%rsp, %0; mov %2, %%ebx; mov %3, %%ebp; mov %4, %%r12d\n"
                     "xor %%edi, %%edi\n"
                     "call *%1\n"
                     "after_call: pop %%rbp; pop %%rbp"
                     : "=m"(stack_at_call)
                     : "m"(outer), "i"(RBX_VALUE), "i"(RBP_VALUE), "i"(R12_VALUE)
                     : "rax", "rbx", "rdi", "r12", "memory", "cc");
}

static void install_chain(void)
{
    struct code leaf;

    code_begin(&leaf, "leaf");
    code_line(&leaf, "other.src", 1);
    code_prologue(&leaf, 7);
    code_epilogue(&leaf);
    inner = jit_sample("inner", INNER_LINE, code_install(&leaf, NULL), NULL);
    outer = jit_sample("outer", OUTER_LINE, inner, NULL);
}

/* A function's name, file and line all follow from its version, so a torn one shows. */
static void add(unsigned slot, unsigned version)
{
    char name[16], file[32];

    snprintf(name, sizeof name, "%c%u", 'a' + version % 26, slot);
    snprintf(file, sizeof file, "/%s", name);
    jitsym_builder *b = jitsym_begin(name);
    jitsym_line(b, 0, file, version + 1, slot);
    jitsym_cfa(b, 1, JITSYM_X86_64_RSP, 16 + 8 * (int32_t)slot);
    require_ok(jitsym_commit(b, slots + slot * SLOT, SLOT));
}

static void look_at(unsigned slot)
{
    jitsym_location at = {.struct_size = sizeof at};
    char storage[64];

    if (jitsym_lookup(slots + slot * SLOT + SLOT / 2, &at, storage, sizeof storage)) {
        verify(slot % STAYS, "a function that stays was not found");
        return;
    }
    verify(at.code == slots + slot * SLOT && at.size == SLOT && at.column == slot &&
               at.name[0] == (char)('a' + (at.line - 1) % 26) && !strcmp(at.file + 1, at.name),
           "a torn description");
    passing_found += slot % STAYS != 0;
}

static void unwind_from(void *context)
{
    static const char *const names[] = {"leaf", "inner", "outer"};
    jitsym_frame frame = {.struct_size = sizeof frame};
    jitsym_location at = {.struct_size = sizeof at};
    char storage[16];
    unsigned level = 0;

    verify(!jitsym_frame_from_context(&frame, context), "no frame");
    if (jitsym_lookup(frame.pc, &at, storage, sizeof storage))
        return;
    while (level < 2 && strcmp(at.name, names[level]) != 0)
        level++;
    for (; level < 3; level++)
        verify(!jitsym_lookup(frame.pc, &at, storage, sizeof storage) &&
                   !strcmp(at.name, names[level]) && !jitsym_step(&frame),
               "a wrong generated frame");
    verify(frame.pc == after_call - 1 && frame.registers[JITSYM_X86_64_RSP] == stack_at_call &&
               frame.registers[JITSYM_X86_64_RBX] == RBX_VALUE &&
               frame.registers[JITSYM_X86_64_RBP] == RBP_VALUE &&
               frame.registers[JITSYM_X86_64_R12] == R12_VALUE,
           "a wrong native caller");
    verify(jitsym_step(&frame) == JITSYM_ERROR_NOT_GENERATED_CODE, "a step over native code");
    samples_in_code++;
}

static void handle(int number, void (*handler)(int, siginfo_t *, void *))
{
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | SA_RESTART};
    require(sigaction(number, &action, NULL) == 0, "sigaction");
}

/* SIGPROF at 1 kHz, in a thread that runs generated code and in two that make changes ---------- */

static void on_sample(int number, siginfo_t *info, void *context)
{
    static _Thread_local uint64_t seed;

    (void)number, (void)info;
    unwind_from(context);
    for (int i = 0; i < 200; i++)
        look_at((unsigned)random_below(&seed, SLOTS));
    samples_in_library += in_library;
}

/* Not ITIMER_PROF, which ticks no faster than the kernel does. */
static timer_t sample_this_thread(void)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGPROF};
    struct itimerspec period = {{0, 1000000}, {0, 1000000}};
    timer_t timer;

    event._sigev_un._tid = gettid();
    require(!timer_create(CLOCK_MONOTONIC, &event, &timer) &&
                !timer_settime(timer, 0, &period, NULL),
            "a timer");
    return timer;
}

static void *churn(void *first_seed)
{
    uint64_t seed = (uintptr_t)first_seed;
    timer_t timer = sample_this_thread();

    for (unsigned version = 0; !done; version++) {
        unsigned slot = (unsigned)random_below(&seed, SLOTS);
        if (slot % STAYS == 0)
            continue;
        in_library = true;
        if (one_in(&seed, 16))
            require_ok(jitsym_remove_range(slots + slot * SLOT, (STAYS - slot % STAYS) * SLOT));
        else
            add(slot, version);
        in_library = false;
    }
    timer_delete(timer);
    return NULL;
}

static void test_sampling(void)
{
    pthread_t threads[2];

    handle(SIGPROF, on_sample);
    for (uintptr_t i = 0; i < 2; i++)
        require(!pthread_create(&threads[i], NULL, churn, (void *)(i << 40)), "a thread");
    timer_t timer = sample_this_thread();
    while (samples_in_code < SAMPLES || samples_in_library < SAMPLES || passing_found < SAMPLES)
        call_outer();
    timer_delete(timer);
    done = true;
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
}

/* A signal after every instruction ------------------------------------------------------------- */

static void on_trap(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    unwind_from(context);
    for (unsigned slot = STAYS; slot <= 2 * STAYS; slot += STAYS / 2)
        look_at(slot);
    samples_in_library++;
}

static void flip_trap_flag(void)
{
    __asm__ volatile("sub $128, %%rsp; pushf; xorl $0x100, (%%rsp); popf; add $128, %%rsp" ::
                         : "memory", "cc");
}

static void test_stepping(void)
{
    enum { CHAIN_INSTRUCTIONS = 48 };

    handle(SIGTRAP, on_trap);
    flip_trap_flag();
    call_outer();
    for (unsigned slot = STAYS + 1; slot < 2 * STAYS; slot++) /* enough to split a node */
        for (unsigned copy = 0; copy < 2; copy++)
            add(slot - copy * STAYS, 1);
    add(STAYS + STAYS / 2, 2);
    look_at(STAYS);
    require_ok(jitsym_move(slots + SLOT, slots + SLOTS * SLOT));
    require_ok(jitsym_remove_range(slots + (STAYS + 1) * SLOT, (STAYS - 1) * SLOT));
    flip_trap_flag();
    require(samples_in_code == CHAIN_INSTRUCTIONS && passing_found, "the traps came");
}

int main(int argc, char **argv)
{
    require(argc >= 2, "an argument");
    install_chain();
    if (argc == 2)
        require_ok(jitsym_enable_lookup());
    for (unsigned slot = 0; slot < SLOTS; slot += STAYS)
        add(slot, 0);
    if (strcmp(argv[1], "sampling") == 0)
        test_sampling();
    else
        test_stepping();
    puts("ok");
    return 0;
}
