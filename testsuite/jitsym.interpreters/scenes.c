/* Stacks with guest frames. At each, it prints a title and a backtrace, and calls checkpoint.
 * With an argument, it describes no interpreter. scenes.tcl has what is expected. */
#include "vm.h"

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

enum { STACK_SIZE = 1 << 17, LARGEST_PAGE = 1 << 16 };

static jitsym_interpreter *plain, *packed;
static const char *title;

static const struct guest outer = {"outer", "app.lua", 12, NULL};
static const struct guest middle = {"middle", "app.lua", 7, &outer};
static const struct guest inner = {"inner", "lib.lua", 3, &middle};

OWN_FRAME void report(void)
{
    dprintf(STDOUT_FILENO, "== %s\n", title);
    jitsym_print_backtrace(NULL, STDOUT_FILENO);
    checkpoint();
    NO_TAIL_CALL();
}

OWN_FRAME void run(const jitsym_interpreter *interpreter, const void *current, const void *bound,
                   void (*action)(void))
{
    jitsym_activation activation;

    JITSYM_BEGIN_ACTIVATION(&activation, interpreter, bound);
    jitsym_set_guest_frame(&activation, current);
    action();
    jitsym_end_activation(&activation);
}

static void show(const char *name, const jitsym_interpreter *interpreter, const void *current)
{
    title = name;
    run(interpreter, current, NULL, report);
    NO_TAIL_CALL();
}

/* Activations ---------------------------------------------------------------------------------- */

OWN_FRAME void reenter(void)
{
    run(plain, &inner, &middle, report);
    NO_TAIL_CALL();
}

OWN_FRAME void run_nothing(void)
{
    jitsym_activation activation;

    title = "just begun";
    JITSYM_BEGIN_ACTIVATION(&activation, plain, &inner);
    report();
    title = "ended";
    jitsym_set_guest_frame(&activation, &outer);
    jitsym_end_activation(&activation);
    report();
    NO_TAIL_CALL();
}

OWN_FRAME void run_realigned(size_t size)
{
    _Alignas(64) char large[JITSYM_MAX_ACTIVATION_DEPTH / 2];
    jitsym_activation activation;

    __asm__ volatile("" : : "r"(large), "r"(__builtin_alloca(size)) : "memory");
    JITSYM_BEGIN_ACTIVATION(&activation, plain, NULL);
    jitsym_set_guest_frame(&activation, &outer);
    report();
    jitsym_end_activation(&activation);
}

OWN_FRAME void run_by_cfa(void)
{
    jitsym_activation activation;
#if defined __clang__ && defined __aarch64__
    const void *cfa = __builtin_sponentry();
#else
    const void *cfa = __builtin_dwarf_cfa();
#endif

    jitsym_begin_activation(&activation, plain, NULL, cfa, __builtin_return_address(0));
    jitsym_set_guest_frame(&activation, &outer);
    report();
    jitsym_end_activation(&activation);
}

static void show_activations(void)
{
    title = "nested";
    run(plain, &middle, NULL, reenter);
    run_nothing();
    title = "realigned";
    run_realigned(2 * JITSYM_MAX_ACTIVATION_DEPTH + strlen(title));
    title = "by CFA";
    run_by_cfa();
}

/* What longjmp leaves -------------------------------------------------------------------------- */

static jmp_buf escape;
static const volatile jitsym_activation *left;
static uintptr_t left_seal;

/* The activation is in the middle of the frame, where a later call leaves it alone. */
OWN_FRAME void run_or_leave(bool leaves)
{
    struct {
        char below[1024];
        jitsym_activation activation;
        char above[1024];
    } locals;

    if (leaves) {
        JITSYM_BEGIN_ACTIVATION(&locals.activation, plain, NULL);
        jitsym_set_guest_frame(&locals.activation, &inner);
        left = &locals.activation;
        left_seal = left->seal;
        longjmp(escape, 1);
    }
    report();
    require(left->seal == left_seal && (uintptr_t)left - (uintptr_t)&locals < sizeof locals,
            "the old activation is in this frame");
}

OWN_FRAME void call_lower(size_t distance, bool leaves)
{
    __asm__ volatile("" : : "r"(__builtin_alloca(distance)) : "memory");
    run_or_leave(leaves);
    NO_TAIL_CALL();
}

static void show_leftovers(void)
{
    static volatile size_t distance = 16;

    title = "longjmp, then another depth";
    if (!setjmp(escape))
        call_lower(distance, true);
    call_lower(8 * distance, false);

    title = "longjmp, then another call";
    if (!setjmp(escape))
        run_or_leave(true);
    run_or_leave(false);
    NO_TAIL_CALL();
}

/* Other stacks --------------------------------------------------------------------------------- */

OWN_FRAME void *in_thread(void *unused)
{
    show("thread", plain, &middle);
    return unused;
}

OWN_FRAME void start_thread(void)
{
    pthread_t thread;

    require(!pthread_create(&thread, NULL, in_thread, NULL) && !pthread_join(thread, NULL),
            "a thread");
}

OWN_FRAME void in_fiber(void)
{
    show("fiber", plain, &middle);
}

OWN_FRAME void start_fiber(void)
{
    static char stack[STACK_SIZE];
    static ucontext_t fiber, back;

    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    fiber.uc_link = &back;
    makecontext(&fiber, in_fiber, 0);
    swapcontext(&back, &fiber);
}

OWN_FRAME void in_handler(int number)
{
    (void)number;
    reenter();
    NO_TAIL_CALL();
}

OWN_FRAME void start_handler(void)
{
    static char stack[STACK_SIZE];

    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    sigaction(SIGURG, &(struct sigaction){.sa_handler = in_handler, .sa_flags = SA_ONSTACK}, NULL);
    title = "signal";
    (void)raise(SIGURG);
}

/* Layouts and damage --------------------------------------------------------------------------- */

struct __attribute__((packed, aligned(8))) packed_guest {
    uint8_t name_length;
    const char *text; /* the name, and then the file */
    uint16_t file_length;
    int32_t code;
};

/* With a code of -7, the line takes every operation to reach 1234. */
static const jitsym_guest_layout packed_layout = {
    .struct_size = sizeof packed_layout,
    .name = EXPRESSION(FIELD(struct packed_guest, text)),
    .name_length = EXPRESSION(FIELD(struct packed_guest, name_length)),
    .file = EXPRESSION(FIELD(struct packed_guest, text), FIELD(struct packed_guest, name_length),
                       {JITSYM_OP_ADD, 0}),
    .file_length = EXPRESSION(FIELD(struct packed_guest, file_length)),
    .line = EXPRESSION(FIELD(struct packed_guest, code), WITH(32, SHIFT_LEFT),
                       WITH(32, SHIFT_RIGHT_SIGNED), WITH(-400, MULTIPLY), WITH(1, SHIFT_RIGHT),
                       WITH(0x4ff, AND), WITH(0x0b, OR), WITH(0x181, XOR), WITH(296, SUBTRACT)),
    .caller = EXPRESSION({JITSYM_OP_GUEST_FRAME, 0}, WITH(64, SHIFT_LEFT), {JITSYM_OP_CONSTANT, -1},
                         WITH(64, SHIFT_RIGHT), {JITSYM_OP_OR, 0}),
};

static void show_layouts(void)
{
    static char long_name[2 * JITSYM_MAX_GUEST_TEXT];
    const struct guest no_line = {"no_line", "app.lua", 0, NULL};
    const struct guest large_line = {"large_line", "app.lua", UINT32_MAX, &no_line};
    const struct guest skipped = {NULL, "app.lua", 1, &large_line};

    show("unknown parts", plain, &(struct guest){"no_file", NULL, 5, &skipped});
    show("packed", packed, &(struct packed_guest){4, "nameapp.rbjunk", 6, -7});
    memset(long_name, 'x', sizeof long_name);
    show("long name", plain, &(struct guest){long_name, "app.lua", 1, &outer});
    show("control characters", plain, &(struct guest){"a\033[2J%s", "b\033.lua", 1, &outer});
}

static void show_damage(void)
{
    char *pages =
        mmap(NULL, 2 * LARGEST_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *hole = pages + LARGEST_PAGE;
    struct guest circle = {"circle", "app.lua", 1, &circle};

    require(pages != MAP_FAILED && !munmap(hole, LARGEST_PAGE), "a hole");
    memcpy(hole - sizeof "last", "last", sizeof "last");
    show("name before a hole", plain, &(struct guest){hole - sizeof "last", hole, 1, &outer});
    hole[-1] = '!';
    show("name into a hole", plain, &(struct guest){hole - sizeof "last", "app.lua", 1, &outer});
    show("bad caller", plain, &(struct guest){"top", "app.lua", 1, (void *)hole});
    show("bad frame", plain, (void *)-3);
    show("circle", plain, &(struct guest){"top", "app.lua", 1, &circle});
    show("bad interpreter", (void *)(hole - 16), &inner);
    show("no interpreter", (void *)pages, &inner);

    /* The magic and the version are right, and all else is wrong. */
    memset(pages, 1, LARGEST_PAGE);
    if (plain)
        memcpy(pages, plain, 16);
    show("bad layout", (void *)pages, &inner);
}

int main(int argc, char **argv)
{
    (void)argv;
    require_ok(jitsym_enable_lookup());
    if (argc == 1) {
        plain = describe(&guest_layout);
        packed = describe(&packed_layout);
    }
    show_activations();
    show_leftovers();
    run(plain, &inner, NULL, start_thread);
    run(plain, &inner, NULL, start_fiber);
    run(plain, &middle, NULL, start_handler);
    show_layouts();
    show_damage();
    show("beyond ASCII", plain, &(struct guest){"caf\xc3\xa9\xff", "app.lua", 1, NULL});
    jitsym_release_interpreter(plain);
    jitsym_release_interpreter(packed);
    show("released", NULL, &inner);
    return 0;
}
