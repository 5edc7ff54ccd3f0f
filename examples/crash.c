/* A SIGSEGV handler that prints a stack of generated and native frames. For x86-64; build it with
 * -fno-omit-frame-pointer -rdynamic. */
#include <execinfo.h>
#include <jitsym/lookup.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MAX_FRAMES = 64, RBP = JITSYM_X86_64_RBP, RSP = JITSYM_X86_64_RSP };

/* The handler ---------------------------------------------------------------------------------- */

static void *stack;
static size_t stack_size;

/* printf is not async-signal-safe. */
static void print(const char *text)
{
    if (write(STDERR_FILENO, text, strlen(text)) < 0)
        _exit(EXIT_FAILURE);
}

static void print_number(const char *before, unsigned number)
{
    char digits[16] = "";
    char *first = digits + sizeof digits - 1;

    do
        *--first = (char)('0' + number % 10);
    while (number /= 10);
    print(before);
    print(first);
}

static void print_generated(const jitsym_location *location)
{
    for (; location; location = location->inlined_into) {
        print(location->name);
        if (location->file) {
            print(" at ");
            print(location->file);
            print_number(":", location->line);
        }
        print(location->inlined_into ? ", inlined into " : "\n");
    }
}

/* jitsym knows only generated code. A native frame starts with its caller's rbp and pc. */
static bool step_over_native(jitsym_frame *frame)
{
    const uintptr_t *saved = (const uintptr_t *)frame->registers[RBP];

    if ((uintptr_t)saved < frame->registers[RSP] ||
        (uintptr_t)saved - (uintptr_t)stack > stack_size - 2 * sizeof *saved)
        return false;
    frame->registers[RBP] = saved[0];
    frame->pc = (const char *)saved[1] - 1;
    frame->registers[RSP] = (uintptr_t)(saved + 2);
    return true;
}

static void on_crash(int signal_number, siginfo_t *info, void *context)
{
    jitsym_frame frame = {.struct_size = sizeof frame, .stack = stack, .stack_size = stack_size};
    jitsym_location location = {.struct_size = sizeof location};
    char storage[1024];
    bool more = jitsym_frame_from_context(&frame, context) == JITSYM_OK;

    (void)signal_number, (void)info;
    print("Segmentation fault\n");
    for (unsigned depth = 0; more && depth < MAX_FRAMES; depth++) {
        print_number("#", depth);
        print(" ");
        if (jitsym_lookup(frame.pc, &location, storage, sizeof storage) == JITSYM_OK) {
            print_generated(&location);
            more = jitsym_step(&frame) == JITSYM_OK;
        } else {
            backtrace_symbols_fd(&(void *){(void *)frame.pc}, 1, STDERR_FILENO);
            more = step_over_native(&frame);
        }
    }
    /* With SA_RESETHAND, the fault now happens again and ends the process. */
}

static void check(jitsym_status status)
{
    if (status != JITSYM_OK) {
        fprintf(stderr, "jitsym: %s\n", jitsym_strerror(status));
        exit(EXIT_FAILURE);
    }
}

static void install_handler(void)
{
    struct sigaction action = {.sa_sigaction = on_crash, .sa_flags = SA_SIGINFO | SA_RESETHAND};
    pthread_attr_t attributes;

    check(jitsym_enable_lookup());
    if (pthread_getattr_np(pthread_self(), &attributes) != 0)
        exit(EXIT_FAILURE);
    pthread_attr_getstack(&attributes, &stack, &stack_size);
    pthread_attr_destroy(&attributes);
    sigaction(SIGSEGV, &action, NULL);
}

/* The program that crashes --------------------------------------------------------------------- */

static long (*load)(const long *item);

long for_each_item(void);

__attribute__((noinline)) long for_each_item(void)
{
    return load(NULL) + 1;
}

/* Makes a function of a two-byte `body`, with no frame pointer. */
static uintptr_t generate(jitsym_builder *b, uint32_t line, const char *body)
{
    /* push rbp; xor ebp, ebp; the body; pop rbp; ret */
    const unsigned char bytes[] = {0x55, 0x31, 0xed, body[0], body[1], 0x5d, 0xc3};
    int access = PROT_READ | PROT_WRITE | PROT_EXEC;
    void *code = mmap(NULL, sizeof bytes, access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (code == MAP_FAILED) {
        perror("mmap");
        exit(EXIT_FAILURE);
    }
    memcpy(code, bytes, sizeof bytes);
    jitsym_line(b, 0, "cart.js", line, 0);
    jitsym_cfa(b, 1, RSP, 16);
    jitsym_saved(b, 1, RBP, -16);
    jitsym_cfa(b, 6, RSP, 8);
    jitsym_restored(b, 6, RBP);
    check(jitsym_commit(b, code, sizeof bytes));
    return (uintptr_t)code;
}

int main(void)
{
    install_handler();
    load =
        (long (*)(const long *))generate(jitsym_begin("load"), 12, "\x8b\x07"); /* mov eax, [rdi] */
    uintptr_t total = generate(jitsym_begin("total"), 3, "\xff\xd7");           /* call rdi */
    return ((long (*)(long (*)(void)))total)(for_each_item) != 0;
}
