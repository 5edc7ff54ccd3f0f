/* A client with no frame pointers, for stacks.py. For x86-64.
 *
 *     stacks work SECONDS   spends that long under a few known stacks, sampled at 1 kHz
 *     stacks costs          prints the times that stacks.py compares, in seconds */
#include <jitsym/backtrace.h>
#include <jitsym/profile.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
#include <unwind.h>

#define FRAME __attribute__((noinline)) static

enum { RATE = 1000, ROUNDS = 101, REPEATS = 2000 };

typedef void action(void);

static void (*generated)(action *callee);
static action *innermost;

static void check(jitsym_status status)
{
    if (status) {
        fprintf(stderr, "stacks: %s\n", jitsym_strerror(status));
        exit(EXIT_FAILURE);
    }
}

static double seconds_used(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void generate(void)
{
    /* push rbp; mov ebp, 100000; 1: dec ebp; jnz 1b; call rdi; pop rbp; ret */
    static const char bytes[] = "\x55\xbd\xa0\x86\x01\x00\xff\xcd\x75\xfc\xff\xd7\x5d\xc3";
    size_t size = sizeof bytes - 1;
    char *code =
        mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    jitsym_builder *b = jitsym_begin("generated");

    check(code == MAP_FAILED ? JITSYM_ERROR_NO_MEMORY : JITSYM_OK);
    jitsym_line(b, 0, "/bench/generated.js", 1, 0);
    jitsym_cfa(b, 1, JITSYM_X86_64_RSP, 16);
    jitsym_saved(b, 1, JITSYM_X86_64_RBP, -16);
    jitsym_as_at_entry(b, (uint32_t)size - 1);
    check(jitsym_commit(b, memcpy(code, bytes, size), size));
    generated = (void (*)(action *))code;
}

/* Twenty different native frames, since an unwinder could remember one. */
#define LEVEL(name, callee)                                  \
    FRAME void name(void)                                    \
    {                                                        \
        volatile char locals[64] = {__COUNTER__};            \
        callee();                                            \
        __asm__ volatile("" : : "r"(locals) : "rbx", "r12"); \
    }
#define FIVE_LEVELS(name, callee) \
    LEVEL(name##1, callee)        \
    LEVEL(name##2, name##1) LEVEL(name##3, name##2) LEVEL(name##4, name##3) LEVEL(name, name##4)
/* clang-format off */
FIVE_LEVELS(level_a, innermost)
FIVE_LEVELS(level_b, level_a)
FIVE_LEVELS(level_c, level_b)
FIVE_LEVELS(deep, level_c)

/* The work ------------------------------------------------------------------------------------- */

static uint64_t state = 1;
/* clang-format on */

FRAME void hash(void)
{
    for (int i = 0; i < 30000; i++)
        state = state * UINT64_C(6364136223846793005) + (state >> 29) + 1;
}

static int compare_numbers(const void *a, const void *b)
{
    return (*(const int *)a > *(const int *)b) - (*(const int *)a < *(const int *)b);
}

FRAME void sort(void)
{
    int numbers[200];

    for (int i = 0; i < 200; i++)
        numbers[i] = i * 7919 % 211;
    qsort(numbers, 200, sizeof *numbers, compare_numbers);
}

FRAME void format(void)
{
    char text[32];

    for (int i = 0; i < 100; i++)
        state += (uint64_t)snprintf(text, sizeof text, "%g", (double)state);
}

/* In random order, since a strictly periodic loop can fall into step with the kernel's tick. */
FRAME void mix(void)
{
    static unsigned short seed[3];

    for (int part = 0; part < 3; part++) {
        long choice = nrand48(seed) % 3;
        if (choice == 0)
            generated(hash);
        for (int i = 0; choice == 1 && i < 5; i++)
            sort();
        if (choice == 2)
            format();
    }
}

static void work(void)
{
    innermost = mix;
    for (int i = 0; i < 200; i++)
        deep();
}

/* The costs ------------------------------------------------------------------------------------ */

static int count_ours(void *count, const jitsym_stack_frame *frame)
{
    *(long *)count += frame != NULL;
    return 0;
}

static _Unwind_Reason_Code count_libgccs(struct _Unwind_Context *context, void *count)
{
    *(long *)count += _Unwind_GetIP(context) != 0;
    return _URC_NO_REASON;
}

static void time_frames(void)
{
    long ours = 0, theirs = 0;
    double start = seconds_used();

    for (int i = 0; i < REPEATS; i++)
        check(jitsym_backtrace(NULL, count_ours, &ours));
    double middle = seconds_used();
    for (int i = 0; i < REPEATS; i++)
        _Unwind_Backtrace(count_libgccs, &theirs);
    printf("libgcc %g\n", (seconds_used() - middle) / (double)theirs);
    printf("frame %g\n", (middle - start) / (double)ours);
}

/* With the signal that ITIMER_PROF would send. */
static void time_samples(void)
{
    siginfo_t info = {.si_signo = SIGPROF, .si_code = SI_KERNEL};
    pid_t self = getpid();
    double start = seconds_used();

    for (int i = 0; i < REPEATS; i++)
        syscall(SYS_rt_tgsigqueueinfo, self, self, SIGPROF, &info);
    printf("sample %g\n", (seconds_used() - start) / REPEATS);
}

static void time_samples_under_generated_code(void)
{
    generated(time_samples);
}

static void time_work(const char *label)
{
    double start = seconds_used();

    work();
    printf("%s %g\n", label, seconds_used() - start);
}

static void print_costs(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        check(jitsym_stop_sampling());
        innermost = time_frames;
        deep();
        time_work("alone");
        check(jitsym_start_sampling(RATE));
        time_work("sampled");
        innermost = time_samples_under_generated_code;
        deep();
    }
}

int main(int argc, char **argv)
{
    generate();
    check(jitsym_start_sampling(RATE));
    if (argc < 3)
        print_costs();
    while (argc == 3 && seconds_used() < strtod(argv[2], NULL))
        work();
    return 0;
}
