/* A SIGSEGV handler that prints a stack of generated and native frames. For x86-64 and AArch64. */
#include <jitsym/backtrace.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* With SA_RESETHAND, the fault happens again afterwards and ends the process. */
static void on_crash(int signal_number, siginfo_t *info, void *context)
{
    (void)signal_number, (void)info;
    jitsym_print_backtrace(context, STDERR_FILENO);
}

static jitsym_status install_handler(void)
{
    struct sigaction action = {.sa_sigaction = on_crash, .sa_flags = SA_SIGINFO | SA_RESETHAND};

    sigaction(SIGSEGV, &action, NULL);
    return jitsym_enable_lookup();
}

/* The program that crashes --------------------------------------------------------------------- */

#if defined(__x86_64__)
enum { FP = JITSYM_X86_64_RBP, SP = JITSYM_X86_64_RSP, LINK = JITSYM_X86_64_RETURN_ADDRESS };
#define SAVE "\x55"     /* push rbp */
#define LOAD "\x8b\x07" /* mov eax, [rdi] */
#define CALL "\xff\xd7" /* call rdi */
#define RESTORE "\x5d"  /* pop rbp */
#define RETURN "\xc3"
#elif defined(__aarch64__)
enum { FP = JITSYM_AARCH64_FP, SP = JITSYM_AARCH64_SP, LINK = JITSYM_AARCH64_LR };
#define SAVE "\xfd\x7b\xbf\xa9"    /* stp x29, x30, [sp, #-16]! */
#define LOAD "\x00\x00\x40\xf9"    /* ldr x0, [x0] */
#define CALL "\x00\x00\x3f\xd6"    /* blr x0 */
#define RESTORE "\xfd\x7b\xc1\xa8" /* ldp x29, x30, [sp], #16 */
#define RETURN "\xc0\x03\x5f\xd6"
#endif

static void check(jitsym_status status)
{
    if (status != JITSYM_OK) {
        fprintf(stderr, "jitsym: %s\n", jitsym_strerror(status));
        exit(EXIT_FAILURE);
    }
}

static long (*load)(const long *item);

static long for_each_item(void)
{
    return load(NULL) + 1;
}

#define SIZE(bytes) (sizeof(bytes) - 1)
#define FUNCTION(body) SAVE body RESTORE RETURN, SIZE(SAVE body RESTORE RETURN)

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
    jitsym_as_at_entry(b, size - SIZE(RETURN));
    check(jitsym_commit(b, code, size));
    return (uintptr_t)code;
}

int main(void)
{
    check(install_handler());
    load = (long (*)(const long *))generate(jitsym_begin("load"), 12, FUNCTION(LOAD));
    uintptr_t total = generate(jitsym_begin("total"), 3, FUNCTION(CALL));
    return ((long (*)(long (*)(void)))total)(for_each_item) != 0;
}
