/* A runtime that tells nobody of its code. The tests write its perf maps, so the code is at a fixed
 * address. With the argument "wait" it first waits for a debugger, and with "exec" it ends by
 * starting again. */
#include "testsuite/lib/jit.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* command.tcl has these too. */
#define ARENA ((uint8_t *)0x200000000)
enum {
    OUTER = 0,
    INNER = 0x40,
    OBSCURE = 0x80,
    FATAL = 0xc0,
    DOWN = 0x100,
    UP = 0x140,
    ROUNDS = 100
};

/* push rbp; push 1, four times; xor ebp, ebp; mov rax, rdi; mov rdi, rsi; call rax;
 * add rsp, 32; pop rbp; ret */
#define CALL_FIRST_WITH_SECOND                                                     \
    "\x55\x6a\x01\x6a\x01\x6a\x01\x6a\x01\x31\xed\x48\x89\xf8\x48\x89\xf7\xff\xd0" \
    "\x48\x83\xc4\x20\x5d\xc3"

/* xor rsp, rdi; nop; ret. The argument is 0, but no analysis can know that. */
#define LOSE_STACK_POINTER "\x48\x31\xfc\x90\xc3"

/* push 1; push 1; push 1; call rdi, which must not return */
#define END_IN_A_CALL "\x6a\x01\x6a\x01\x6a\x01\xff\xd7"

/* push rbp; mov rbp, rsp; mov rsp, rcx; call rdx; leave; ret. Then the same with r8 and rdi. */
#define CALL_THIRD_ON_FOURTH "\x55\x48\x89\xe5\x48\x89\xcc\xff\xd2\xc9\xc3"
#define CALL_FIRST_ON_FIFTH "\x55\x48\x89\xe5\x4c\x89\xc4\xff\xd7\xc9\xc3"

#define PUT(offset, code) memcpy(ARENA + (offset), code, sizeof(code) - 1)

typedef void generated(uintptr_t, uintptr_t);

/* It is entered by a jump, so only its .eh_frame has the right frame. */
__asm__(".text\n"
        ".type enter_builtin, @function\n"
        "enter_builtin: .cfi_startproc\n"
        "  push $1; push $1; .cfi_def_cfa_offset 24\n"
        "  jmp builtin\n"
        "  .cfi_endproc\n"
        ".size enter_builtin, . - enter_builtin\n"
        ".type builtin, @function\n"
        "builtin: .cfi_startproc; .cfi_def_cfa_offset 24\n"
        "  push $1; .cfi_def_cfa_offset 32\n"
        "  call *%rdi\n"
        "  jmp *%rax\n"
        "  .cfi_endproc\n"
        ".size builtin, . - builtin\n"
        /* And this one has none, like V8's builtins. */
        ".type bare_builtin, @function\n"
        "bare_builtin: push $1; push $1; push $1\n"
        "  call *%rdi\n"
        "  add $24, %rsp\n"
        "  ret\n"
        ".size bare_builtin, . - bare_builtin\n");
void enter_builtin(void (*callee)(void));
void bare_builtin(void (*callee)(void));

static char **arguments;

static void leaf(void)
{
}

static void on_signal(int number)
{
    (void)number;
}

static void call(size_t offset, uintptr_t first, uintptr_t second)
{
    ((generated *)(uintptr_t)(ARENA + offset))(first, second);
}

static void on_high_stack(void)
{
}

/* As in Erlang, generated code has a stack below that of the C code which it calls. */
static void switch_stacks(void)
{
    typedef void switcher(uint8_t *, void (*)(void), uint8_t *, uint8_t *, uint8_t *);
    uint8_t *high = __builtin_frame_address(0);

    ((switcher *)(uintptr_t)(ARENA + DOWN))(ARENA + UP, on_high_stack, ARENA + OUTER,
                                            ARENA + JIT_PAGE, high - JIT_PAGE);
}

static void last(void)
{
    if (arguments[1] && strcmp(arguments[1], "exec") == 0)
        execl(arguments[0], arguments[0], (char *)NULL);
    _exit(3);
}

static void in_builtin(void)
{
    call(FATAL, (uintptr_t)last, 0);
}

static void in_copy(void)
{
    enter_builtin(in_builtin);
}

/* As V8 does, it maps a builtin a second time, and calls that. */
static void in_bare_builtin(void)
{
    extern const char __executable_start[];
    size_t offset = (uintptr_t)bare_builtin - (uintptr_t)__executable_start;
    uint8_t *copy = mmap(NULL, offset + JIT_PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE,
                         open("/proc/self/exe", O_RDONLY | O_CLOEXEC), 0);

    require(copy != MAP_FAILED, "mmap");
    ((generated *)(uintptr_t)(copy + offset))((uintptr_t)in_copy, 0);
}

int main(int argc, char **argv)
{
    arguments = argv;
    require(mmap(ARENA, JIT_PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == ARENA,
            "mmap");
    signal(SIGUSR1, on_signal);
    PUT(OUTER, CALL_FIRST_WITH_SECOND);
    PUT(INNER, CALL_FIRST_WITH_SECOND);
    PUT(OBSCURE, LOSE_STACK_POINTER);
    PUT(FATAL, END_IN_A_CALL);
    PUT(DOWN, CALL_THIRD_ON_FOURTH);
    PUT(UP, CALL_FIRST_ON_FIFTH);
    keep_waiting = argc > 1 && strcmp(argv[1], "wait") == 0;
    call(OUTER, (uintptr_t)(ARENA + INNER), (uintptr_t)wait_for_debugger);
    checkpoint();
    for (int round = 0; round < ROUNDS; round++)
        call(OUTER, (uintptr_t)(ARENA + INNER), (uintptr_t)leaf);
    switch_stacks();
    call(OBSCURE, 0, 0);
    bare_builtin(in_bare_builtin);
}
