/* jitsym_backtrace and jitsym_print_backtrace, in the situation that the argument names. */
#include "format/arch.h"
#include "testsuite/jitsym.arch/generator.h"
#include "testsuite/lib/jit.h"
#include "testsuite/unit/support/random.h"

#include <dlfcn.h>
#include <errno.h>
#include <jitsym/backtrace.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>
#include <unwind.h>

enum { MOST_FRAMES = 64, ALTERNATE_STACK = 1 << 17, PAGE = 65536 };

struct trace {
    unsigned count, generated;
    uintptr_t pcs[MOST_FRAMES];
};

static struct subject subject;
static const char *plugin_path;
static char alternate_stack[ALTERNATE_STACK];

static int keep_frame(void *data, const jitsym_stack_frame *frame)
{
    struct trace *trace = data;

    if (trace->count < MOST_FRAMES)
        trace->pcs[trace->count] = (uintptr_t)frame->pc;
    trace->count++;
    trace->generated += frame->kind == JITSYM_FRAME_GENERATED;
    return 0;
}

static void handle(int number, void (*handler)(int, siginfo_t *, void *), int flags)
{
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags};

    require(!sigaltstack(&(stack_t){.ss_sp = alternate_stack, .ss_size = ALTERNATE_STACK}, NULL) &&
                !sigaction(number, &action, NULL),
            "a handler");
}

/* Native, generated, then native again: with a frame that is realigned, and one of libc's. */

static void (*innermost)(void);

static int compare(const void *a, const void *b)
{
    innermost();
    return a != b;
}

__attribute__((noinline)) static void sort_in_realigned_frame(void)
{
    static volatile size_t length = 2;
    _Alignas(64) volatile char aligned[64] = {0};
    char items[length];

    memset(items, aligned[0], sizeof items);
    qsort(items, sizeof items, 1, compare);
}

static void *call_through_all(void *unused)
{
    subject.call(sort_in_realigned_frame, subject.argument);
    return unused;
}

/* Against libgcc --------------------------------------------------------------------------------
 */

static _Unwind_Reason_Code keep_libgcc_frame(struct _Unwind_Context *context, void *trace)
{
    int is_exact;
    uintptr_t pc = _Unwind_GetIPInfo(context, &is_exact);

    if (pc)
        keep_frame(trace, &(jitsym_stack_frame){.pc = (const void *)(pc - !is_exact)});
    return _URC_NO_REASON;
}

/* The two calls are at different places in the first frame. */
__attribute__((noinline)) static void compare_with_libgcc(void)
{
    struct trace ours = {0}, theirs = {0};

    errno = EDOM;
    require_ok(jitsym_backtrace(NULL, keep_frame, &ours));
    require(errno == EDOM, "errno is kept");
    _Unwind_Backtrace(keep_libgcc_frame, &theirs);
    require(ours.count == theirs.count && ours.generated == 1 &&
                ours.pcs[0] - (uintptr_t)compare_with_libgcc < 1024 &&
                !memcmp(ours.pcs + 1, theirs.pcs + 1, sizeof ours.pcs - sizeof *ours.pcs),
            "the same frames as libgcc");
}

static void compare_in_handler(int number, siginfo_t *info, void *context)
{
    struct trace all = {0}, interrupted = {0};

    (void)number, (void)info;
    compare_with_libgcc();
    require_ok(jitsym_backtrace(NULL, keep_frame, &all));
    require_ok(jitsym_backtrace(context, keep_frame, &interrupted));
    require(interrupted.count == all.count - 2 &&
                !memcmp(interrupted.pcs, all.pcs + 2, interrupted.count * sizeof *all.pcs),
            "a context leaves out the handler and its return code");
}

static void raise_signal(void)
{
    raise(SIGUSR1);
}

static int stop_at_once(void *count, const jitsym_stack_frame *frame)
{
    return frame && ++*(int *)count;
}

static void test_libgcc(void)
{
    pthread_t thread;
    int count = 0;

    innermost = compare_with_libgcc;
    call_through_all(NULL);
    require(!pthread_create(&thread, NULL, call_through_all, NULL) && !pthread_join(thread, NULL),
            "a thread");
    innermost = raise_signal;
    for (int flags = 0; flags <= SA_ONSTACK; flags += SA_ONSTACK) {
        handle(SIGUSR1, compare_in_handler, flags);
        call_through_all(NULL);
    }
    require(!jitsym_backtrace(NULL, stop_at_once, &count) && count == 1, "a visitor stops it");
}

/* A signal after every instruction ------------------------------------------------------------- */

static uintptr_t root_pc;
static atomic_long walks, whole_walks;

static void walk_to_root(int number, siginfo_t *info, void *context)
{
    struct trace trace = {0};

    (void)number, (void)info;
    whole_walks += !jitsym_backtrace(context, keep_frame, &trace) && trace.count <= MOST_FRAMES &&
                   (!root_pc || trace.pcs[trace.count - 1] == root_pc);
    walks++;
}

#ifdef __x86_64__
/* It falls from one FDE into the next, through each kind of padding. */
void padded(void);
__asm__(".text; padded: .cfi_startproc; xor %eax, %eax; .cfi_endproc;"
        ".nops 1; .nops 2; .nops 3; .nops 4; .nops 5; .nops 6; .nops 7; .nops 8; .nops 11;"
        ".cfi_startproc; ret; .cfi_endproc");

/* Each is bound by its first call. */
static void use_libc(void)
{
    char text[64];
    struct timespec now;
    struct trace trace = {0};

    padded();
    clock_gettime(CLOCK_MONOTONIC, &now);
    snprintf(text, sizeof text, "%g", strtod("1.5", NULL) * (double)now.tv_nsec);
    require_ok(jitsym_backtrace(NULL, keep_frame, &trace));
}

__attribute__((naked)) static void flip_trap_flag(void)
{
    __asm__("pushf; .cfi_adjust_cfa_offset 8; xorl $0x100, (%rsp); popf;"
            ".cfi_adjust_cfa_offset -8; ret");
}

static void test_stepping(void)
{
    struct trace trace = {0};

    require_ok(jitsym_backtrace(NULL, keep_frame, &trace));
    root_pc = trace.pcs[trace.count - 1];
    innermost = use_libc;
    handle(SIGTRAP, walk_to_root, SA_ONSTACK);
    flip_trap_flag();
    call_through_all(NULL);
    flip_trap_flag();
    printf("%ld of %ld\n", whole_walks, walks);
}
#endif

/* While libraries and functions come and go ---------------------------------------------------- */

static atomic_bool is_done;

static void walk_here(void)
{
    struct trace trace = {0};
    require_ok(jitsym_backtrace(NULL, keep_frame, &trace));
}

static void *load_and_unload(void *place)
{
    while (!is_done) {
        void *plugin = dlopen(plugin_path, RTLD_NOW);
        require(plugin, "dlopen");
        ((void (*)(void (*)(void)))dlsym(plugin, "call_from_plugin"))(walk_here);
        dlclose(plugin);
        require_ok(jitsym_add("passing", place, 16));
        require_ok(jitsym_remove(place));
    }
    return NULL;
}

/* The signals also come inside the loader and jitsym, where a lock would hang. */
static void test_loading(void)
{
    pthread_t threads[2];

    handle(SIGUSR1, walk_to_root, SA_RESTART);
    for (uintptr_t i = 0; i < 2; i++)
        require(!pthread_create(&threads[i], NULL, load_and_unload, (void *)(16 + 16 * i)),
                "a thread");
    for (unsigned i = 0; walks < 500; i++) {
        pthread_kill(threads[i % 2], SIGUSR1);
        usleep(200);
    }
    is_done = true;
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    /* A library's start-up code has no rules. */
    require(whole_walks > walks / 2, "most walks are whole");
}

/* Damage --------------------------------------------------------------------------------------- */

/* The start of mcontext_t, which has the general registers. */
enum { CONTEXT_WORDS = sizeof(mcontext_t) > 512 ? 34 : 17 };

static ucontext_t model;
static struct trace model_trace;

static void keep_context(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    memcpy(&model, context, jsym_host_arch->signal_context_pc + 32 * sizeof(uintptr_t));
    require_ok(jitsym_backtrace(context, keep_frame, &model_trace));
}

static uintptr_t plausible_word(uint64_t *random, uintptr_t stack)
{
    switch (random_below(random, 8)) {
    case 0:
        return random_below(random, UINT64_MAX) >> random_below(random, 64);
    case 1:
        return (uintptr_t)qsort + random_below(random, 1 << 19);
    case 2:
    case 3:
    case 4:
        return stack - 64 + random_below(random, PAGE / 8 + 16) * 8;
    default:
        return model_trace.pcs[random_below(random, model_trace.count)] + 1;
    }
}

static void test_damage(void)
{
    char *guarded = mmap(NULL, 3 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uintptr_t *stack = (uintptr_t *)(guarded + PAGE);
    unsigned bad_frames = 0, deep_walks = 0;
    uint64_t random = 1;

    innermost = raise_signal;
    handle(SIGUSR1, keep_context, 0);
    call_through_all(NULL);
    require(!mprotect(stack, PAGE, PROT_READ | PROT_WRITE), "mprotect");
    for (size_t i = 0; i < PAGE / sizeof *stack; i++)
        stack[i] = plausible_word(&random, (uintptr_t)stack);
    for (unsigned round = 0; round < 20000; round++) {
        struct trace trace = {0};
        for (size_t i = 0; i < CONTEXT_WORDS; i++)
            ((uintptr_t *)&model.uc_mcontext)[i] = plausible_word(&random, (uintptr_t)stack);
        jitsym_status status = jitsym_backtrace(&model, keep_frame, &trace);
        require(!status || status == JITSYM_ERROR_BAD_FRAME ||
                    status == JITSYM_ERROR_NO_UNWIND_RULES,
                "a walk ends with a reason");
        bad_frames += status == JITSYM_ERROR_BAD_FRAME;
        deep_walks += trace.count > 3;
    }
    require(bad_frames > 1000 && deep_walks > 100, "the walks go somewhere");
    require(jitsym_backtrace(guarded, keep_frame, NULL) == JITSYM_ERROR_INVALID_ARGUMENT &&
                jitsym_backtrace(NULL, NULL, NULL) == JITSYM_ERROR_INVALID_ARGUMENT,
            "bad arguments are refused");
}

/* Two frames that each name the other as their caller. Their code is never run. */
static void test_circle(void)
{
    static uintptr_t slots[2];
    const struct jsym_arch *arch = jsym_host_arch;
    const char *code = (const char *)PAGE;
    jitsym_builder *b = jitsym_begin("circle");
    struct trace trace = {0};

    jitsym_cfa(b, 0, arch->frame_pointer, 0);
    jitsym_saved(b, 0, arch->return_column, 0);
    require_ok(jitsym_commit(b, code, 16));
    for (size_t i = 0; i < CONTEXT_WORDS; i++)
        ((uintptr_t *)&model.uc_mcontext)[i] = (uintptr_t)slots;
    memcpy((char *)&model + arch->signal_context_pc, &code, sizeof code);
    slots[0] = (uintptr_t)code + 8;
    require(jitsym_backtrace(&model, keep_frame, &trace) == JITSYM_ERROR_BAD_FRAME &&
                trace.count < 8,
            "a circle is noticed");
}

/* Printing ------------------------------------------------------------------------------------- */

static void print_and_exit(int number, siginfo_t *info, void *context)
{
    enum { PROMISED_STACK = 16 * 1024 };
    char *top = __builtin_frame_address(0);
    char *untouched = alternate_stack;

    (void)number, (void)info;
    jitsym_print_backtrace(context, STDOUT_FILENO);
    while (!*untouched)
        untouched++;
    _exit(top - untouched > PROMISED_STACK);
}

static void call_null(void)
{
    void (*volatile nothing)(void) = NULL;
    nothing(); /* NOLINT(clang-analyzer-core.CallAndMessage) */
}

/* A jump to the stub of the PLT that leads to getppid. */
extern const uint8_t jump_to_plt[] __attribute__((visibility("hidden")));

#ifdef __x86_64__
__asm__(".pushsection .text; jump_to_plt: jmp getppid@PLT; .popsection");
enum { STUB_INSTRUCTIONS = 1 };

static uintptr_t plt_stub(void)
{
    int32_t distance;

    memcpy(&distance, jump_to_plt + 1, sizeof distance);
    return (uintptr_t)(jump_to_plt + 1 + sizeof distance + distance);
}
#else
__asm__(".pushsection .text; .balign 4; jump_to_plt: b getppid; .popsection");
enum { STUB_INSTRUCTIONS = 4 };

static uintptr_t plt_stub(void)
{
    uint32_t branch;

    memcpy(&branch, jump_to_plt, sizeof branch);
    return (uintptr_t)(jump_to_plt + ((int32_t)(branch << 6) >> 4));
}
#endif

/* After a call of NULL, the registers are as they would be in the stub. */
static void walk_from_plt(int number, siginfo_t *info, void *context)
{
    struct trace from_null = {0};

    (void)number, (void)info;
    require_ok(jitsym_backtrace(context, keep_frame, &from_null));
    for (uintptr_t i = 0; i < STUB_INSTRUCTIONS; i++) {
        struct trace trace = {0};
        from_null.pcs[0] = plt_stub() + i * sizeof(uint32_t);
        memcpy((char *)context + jsym_host_arch->signal_context_pc, from_null.pcs, sizeof(void *));
        require_ok(jitsym_backtrace(context, keep_frame, &trace));
        require(!memcmp(&trace, &from_null, sizeof trace), "the same callers");
    }
    puts("ok");
    exit(EXIT_SUCCESS);
}

static void test_plt(void)
{
    innermost = call_null;
    handle(SIGSEGV, walk_from_plt, 0);
    call_through_all(NULL);
}

static void overflow_stack(void)
{
    innermost();
}

static void print_here(void)
{
    jitsym_print_backtrace(NULL, STDOUT_FILENO);
}

static void print_with_odd_name(void)
{
    require_ok(jitsym_add("two\n#9 lines\x1b", subject.call, JIT_PAGE / 16));
    print_here();
}

static void print_to_closed_pipe(void)
{
    int ends[2];

    require(!pipe(ends) && !close(ends[0]), "a pipe");
    errno = EDOM;
    require(jitsym_print_backtrace(NULL, ends[1]) == JITSYM_ERROR_OUTPUT_FAILED && errno == EDOM,
            "a failed write is reported");
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*test)(void), (*innermost)(void);
    } situations[] = {
#ifdef __x86_64__
        {"stepping", test_stepping, NULL},
#endif
        {"libgcc", test_libgcc, NULL},
        {"loading", test_loading, NULL},
        {"damage", test_damage, NULL},
        {"circle", test_circle, NULL},
        {"null", NULL, call_null},
        {"overflow", NULL, overflow_stack},
        {"here", NULL, print_here},
        {"odd", NULL, print_with_odd_name},
        {"pipe", NULL, print_to_closed_pipe},
        {"plt", test_plt, NULL}};

    require(argc >= 2, "a situation");
    plugin_path = argv[2];
    generate_subject(&subject, "saved", AS_IT_IS);
    if (!getenv("WITHOUT_LOOKUP"))
        require_ok(jitsym_enable_lookup());
    for (size_t i = 0; i < sizeof situations / sizeof *situations; i++) {
        if (strcmp(argv[1], situations[i].name) != 0)
            continue;
        innermost = situations[i].innermost;
        if (innermost) {
            handle(SIGSEGV, print_and_exit, SA_ONSTACK);
            call_through_all(NULL);
        } else {
            situations[i].test();
        }
        puts("ok");
    }
    return 0;
}
