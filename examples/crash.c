/* A SIGSEGV handler that prints a stack of generated and native frames. For x86-64 and AArch64;
 * build it with -fno-omit-frame-pointer -rdynamic. */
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

enum { MAX_FRAMES = 64 };

/* A generated function's CFA counts from BASE. On x86-64 it clears the frame pointer, so only its
 * rules lead through it. On AArch64 it needs one: there the frame pointer of a native callee does
 * not tell what the stack pointer was. */
#if defined(__x86_64__)
enum { FP = JITSYM_X86_64_RBP, SP = JITSYM_X86_64_RSP, LINK = JITSYM_X86_64_RETURN_ADDRESS };
enum { BASE = SP };
#define SAVE "\x55"       /* push rbp */
#define SET_FP "\x31\xed" /* xor ebp, ebp */
#define LOAD "\x8b\x07"   /* mov eax, [rdi] */
#define CALL "\xff\xd7"   /* call rdi */
#define RESTORE "\x5d"    /* pop rbp */
#define RETURN "\xc3"
#elif defined(__aarch64__)
enum { FP = JITSYM_AARCH64_FP, SP = JITSYM_AARCH64_SP, LINK = JITSYM_AARCH64_LR };
enum { BASE = FP };
#define SAVE "\xfd\x7b\xbf\xa9"    /* stp x29, x30, [sp, #-16]! */
#define SET_FP "\xfd\x03\x00\x91"  /* mov x29, sp */
#define LOAD "\x00\x00\x40\xf9"    /* ldr x0, [x0] */
#define CALL "\x00\x00\x3f\xd6"    /* blr x0 */
#define RESTORE "\xfd\x7b\xc1\xa8" /* ldp x29, x30, [sp], #16 */
#define RETURN "\xc0\x03\x5f\xd6"
#endif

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

static uintptr_t without_signature(uintptr_t return_address)
{
#ifdef __aarch64__
    register uintptr_t link __asm__("x30") = return_address;
    __asm__("hint 7" : "+r"(link)); /* xpaclri, for code built with -mbranch-protection */
    return_address = link;
#endif
    return return_address;
}

/* jitsym knows only generated code. A native frame pointer leads to the caller's, and its pc. */
static bool step_over_native(jitsym_frame *frame)
{
    const uintptr_t *saved = (const uintptr_t *)frame->registers[FP];

    if ((uintptr_t)saved < frame->registers[SP] ||
        (uintptr_t)saved - (uintptr_t)stack > stack_size - 2 * sizeof *saved)
        return false;
    frame->registers[FP] = saved[0];
    frame->pc = (const char *)without_signature(saved[1]) - 1;
    frame->registers[SP] = (uintptr_t)(saved + 2);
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

#define SIZE(bytes) (sizeof(bytes) - 1)
#define FUNCTION(body) SAVE SET_FP body RESTORE RETURN, SIZE(SAVE SET_FP body RESTORE RETURN)

static uintptr_t generate(jitsym_builder *b, uint32_t line, const char *bytes, uint32_t size)
{
    int access = PROT_READ | PROT_WRITE | PROT_EXEC;
    char *code = mmap(NULL, size, access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (code == MAP_FAILED) {
        perror("mmap");
        exit(EXIT_FAILURE);
    }
    memcpy(code, bytes, size);
    __builtin___clear_cache(code, code + size);
    jitsym_line(b, 0, "cart.js", line, 0);
    jitsym_cfa(b, SIZE(SAVE), SP, 16);
    jitsym_saved(b, SIZE(SAVE), FP, -16);
    jitsym_saved(b, SIZE(SAVE), LINK, -8);
    jitsym_cfa(b, SIZE(SAVE SET_FP), BASE, 16);
    jitsym_as_at_entry(b, size - SIZE(RETURN));
    check(jitsym_commit(b, code, size));
    return (uintptr_t)code;
}

int main(void)
{
    install_handler();
    load = (long (*)(const long *))generate(jitsym_begin("load"), 12, FUNCTION(LOAD));
    uintptr_t total = generate(jitsym_begin("total"), 3, FUNCTION(CALL));
    return ((long (*)(long (*)(void)))total)(for_each_item) != 0;
}
