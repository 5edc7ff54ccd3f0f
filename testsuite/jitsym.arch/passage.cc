/* Usage: passage TEST [inferred] SUBJECT...
 * Passes through functions of generator.c from inside the process, and prints "ok". A subject
 * may also be the absolute path of an object, whose function is called "entry". */
extern "C" {
#include "generator.h"
#include "instructions.h"
#include "testsuite/lib/jit.h"
}

#include <csignal>
#include <cstdio>
#include <cstring>
#include <ctime>
#include <execinfo.h>
#include <jitsym/lookup.h>
#include <pthread.h>
#include <unistd.h>
#include <unwind.h>

namespace
{

enum { KEPT_VALUE = 0x1111, MAX_DEPTH = 32 };

const char *name;
subject current;
void *return_address, *stack_at_call;

void expect(bool condition, const char *what)
{
    if (!condition)
        fprintf(stderr, "in %s: ", name);
    require(condition, what);
}

/* Returns whether it has caught something. */
__attribute__((noinline)) bool call(subject_function *function, void (*callee)())
{
    register long kept asm(KEPT) = KEPT_VALUE;
    bool caught = false;

    asm volatile("" : "+r"(kept));
#ifdef KEPT_FLOAT
    register double real asm(KEPT_FLOAT) = 2.5;
    asm volatile("" : FLOAT_CONSTRAINT(real));
#endif
    try {
        function(callee, current.argument);
    } catch (int) {
        caught = true;
    }
    asm volatile("" : "+r"(kept));
    expect(kept == KEPT_VALUE || strcmp(name, "final_call") == 0, "the caller's register");
#ifdef KEPT_FLOAT
    asm volatile("" : FLOAT_CONSTRAINT(real));
    expect(real == 2.5, "the caller's floating-point register");
#endif
    return caught;
}

/* Called in the place of a subject, it finds what unwinding from one must find. */
void note_caller(void (*)(), void *)
{
    return_address = __builtin_return_address(0);
    stack_at_call = __builtin_dwarf_cfa();
}

void nothing()
{
}

void test_throw()
{
    expect(call(current.call, [] { throw 1; }), "the exception is caught");
}

void check_backtrace()
{
    void *trace[MAX_DEPTH];
    bool reached = false;

    for (int i = backtrace(trace, MAX_DEPTH); i--;)
        reached |= trace[i] == return_address;
    expect(reached == (strcmp(name, "fiber") != 0), "the backtrace reaches the caller");
}

void test_backtrace()
{
    call(current.call, check_backtrace);
}

void test_cancel()
{
    static bool destroyed;
    struct guard {
        ~guard()
        {
            destroyed = true;
        }
    };
    auto run = [](void *) -> void * {
        guard above_generated_frame;
        current.call(
            [] {
                for (;;)
                    pause();
            },
            current.argument);
        return nullptr;
    };
    pthread_t thread;

    destroyed = false;
    pthread_create(&thread, nullptr, run, nullptr);
    pthread_cancel(thread);
    pthread_join(thread, nullptr);
    expect(destroyed, "the destructor ran");
}

/* A signal at every instruction ---------------------------------------------------------------- */

constexpr size_t TRAP_SIZE = sizeof ILLEGAL_INSTRUCTION - 1;
uint8_t replaced[sizeof current.instructions / sizeof *current.instructions][TRAP_SIZE];
size_t traps;
void (*at_each_trap)(jitsym_frame *);

void patch(size_t index, const void *bytes)
{
    char *place = reinterpret_cast<char *>(current.instructions[index]);

    memcpy(place, bytes, TRAP_SIZE);
    __builtin___clear_cache(place, place + TRAP_SIZE);
}

void on_trap(int, siginfo_t *info, void *context)
{
    jitsym_frame frame = {};
    size_t index = 0;

    frame.struct_size = sizeof frame;
    require_ok(jitsym_frame_from_context(&frame, context));
    expect(frame.pc == info->si_addr, "the context's pc");
    while (current.instructions[index] != frame.pc)
        expect(++index < current.instruction_count, "a trap of ours");
    patch(index, replaced[index]);
    at_each_trap(&frame);
    traps++;
}

void trap_everywhere(void (*check)(jitsym_frame *))
{
    struct sigaction action = {};

    action.sa_sigaction = on_trap;
    action.sa_flags = SA_SIGINFO;
    require(sigaction(SIGILL, &action, nullptr) == 0, "sigaction");
    for (size_t i = 0; i < current.instruction_count; i++) {
        memcpy(replaced[i], current.instructions[i], TRAP_SIZE);
        patch(i, ILLEGAL_INSTRUCTION);
    }
    at_each_trap = check;
    traps = 0;
    call(note_caller, nullptr); /* from here, for the same stack pointer */
    call(current.call, nothing);
    expect(2 * traps > current.instruction_count, "the traps came");
}

void check_step(jitsym_frame *frame)
{
    jitsym_location at = {};
    char storage[4096];

    at.struct_size = sizeof at;
    require_ok(jitsym_lookup(frame->pc, &at, storage, sizeof storage));
    expect(strcmp(at.name, name) == 0, "the name");
    if (strcmp(name, "pieces") == 0 && at.code != reinterpret_cast<void *>(current.call))
        expect(at.line == INNER_LINE + 2, "the cold piece's line");
    expect(jitsym_step(frame) == JITSYM_OK, "a step");
    expect(frame->pc == static_cast<char *>(return_address) - 1, "the caller's pc");
    expect(frame->registers[SP_NUMBER] == reinterpret_cast<uintptr_t>(stack_at_call) &&
               frame->registers[KEPT_NUMBER] == KEPT_VALUE,
           "the caller's registers");
}

void test_step()
{
    require_ok(jitsym_enable_lookup());
    trap_everywhere(check_step);
}

void test_signal_backtrace()
{
    trap_everywhere([](jitsym_frame *) { check_backtrace(); });
}

/* For profilers -------------------------------------------------------------------------------- */

void test_place()
{
    printf("%d %p\n", getpid(), reinterpret_cast<void *>(current.call));
}

void test_spin()
{
    for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC * 2 / 5;)
        current.call(nothing, reinterpret_cast<void *>(300007));
}

} // namespace

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)();
    } tests[] = {{"throw", test_throw},   {"backtrace", test_backtrace},
                 {"cancel", test_cancel}, {"step", test_step},
                 {"place", test_place},   {"signal", test_signal_backtrace},
                 {"spin", test_spin}};

    require(argc > 2, "a test and a subject");
    bool inferred = strcmp(argv[2], "inferred") == 0;
    for (const auto &test : tests) {
        if (strcmp(test.name, argv[1]) != 0)
            continue;
        for (int i = 2 + inferred; i < argc; i++) {
            name = argv[i];
            if (name[0] == '/') {
                load_subject(&current, name);
                name = "entry";
            } else {
                generate_subject(&current, name, inferred ? WITH_INFERRED_RULES : AS_IT_IS);
            }
            call(note_caller, nullptr);
            test.run();
        }
        return puts("ok") < 0;
    }
    return 2;
}
