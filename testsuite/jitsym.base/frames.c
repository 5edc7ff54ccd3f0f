/* Frames that are hard to unwind. The argument picks one. */
#include "testsuite/lib/jit.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#define UD2 "\x0f\x0b"

static jit_function *subject_code;

static long leaf(long x)
{
    return x;
}

static long never_returns(long x)
{
    exit((int)x);
}

static void handler(int number, siginfo_t *info, void *context)
{
    (void)number;
    (void)info;
    ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP] += sizeof UD2 - 1;
}

/* Faults at its first instruction, where pc - 1 is another function, and just after a push, where
 * pc - 1 has other rules. */
static void emit_faults(struct code *code)
{
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO};

    require(sigaction(SIGILL, &action, NULL) == 0, "sigaction");
    EMIT(code, UD2);
    code_prologue(code, 0x33);
    EMIT(code, UD2);
    code_epilogue(code);
}

static void emit_final_call(struct code *code)
{
    code_line(code, "sample.src", INNER_LINE);
    code_prologue(code, 0x33);
    code_line(code, "sample.src", INNER_LINE + 4);
    code_call(code, never_returns);
}

/* The stack pointer moves by an amount that no rule can state, so the CFA is based on rbx. */
static void emit_aligned_stack(struct code *code)
{
    EMIT(code, "\x53"); /* push rbx */
    jitsym_cfa(code->builder, code->size, JITSYM_X86_64_RSP, 16);
    jitsym_saved(code->builder, code->size, JITSYM_X86_64_RBX, -16);
    EMIT(code, "\x48\x89\xe3"); /* mov rbx, rsp */
    jitsym_cfa(code->builder, code->size, JITSYM_X86_64_RBX, 16);
    EMIT(code, "\x50\x48\x83\xe4\x80"); /* push rax; and rsp, -128 */
    code_call(code, jit_sample("inner", INNER_LINE, leaf, NULL));
    EMIT(code, "\x48\x89\xdc\x5b"); /* mov rsp, rbx; pop rbx */
    jitsym_cfa(code->builder, code->size, JITSYM_X86_64_RSP, 8);
    jitsym_restored(code->builder, code->size, JITSYM_X86_64_RBX);
    EMIT(code, "\xc3"); /* ret */
}

int main(int argc, char **argv)
{
    struct code code;

    require(argc == 2, "one argument");
    jit_fillers(WARM_UP_FILLERS);
    code_begin(&code, "subject");
    if (strcmp(argv[1], "faults") == 0)
        emit_faults(&code);
    else if (strcmp(argv[1], "aligned-stack") == 0)
        emit_aligned_stack(&code);
    else if (strncmp(argv[1], "final-call", strlen("final-call")) == 0)
        emit_final_call(&code);
    else
        code_sample(&code, INNER_LINE, leaf);
    subject_code = code_install(&code, NULL);
    if (strcmp(argv[1], "final-call-then-nothing") != 0)
        jit_filler(NULL);

    jit_function *outer = jit_sample("outer", OUTER_LINE, subject_code, jit_map(JIT_PAGE));
    checkpoint();
    outer(0);
    subject_code(-1);
    return 0;
}
