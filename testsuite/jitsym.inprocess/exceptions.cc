/* Unwinds through generated frames in the way that its argument names, and prints "ok". */
#include "testsuite/jitsym.inprocess/exceptions.h"

extern "C" {
#include "testsuite/unit/support/random.h"
void cancel_with_cleanup_handler(jit_function *function);
}

#include <algorithm>
#include <atomic>
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <pthread.h>
#include <string>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <unwind.h>
#include <vector>

long thrower(long value)
{
    throw value;
}

jit_function *chain_to(jit_function *callee)
{
    return jit_sample("outer", OUTER_LINE, jit_sample("inner", INNER_LINE, callee, nullptr),
                      nullptr);
}

/* The generated code overwrites these registers, so only its rules can bring them back. */
__attribute__((noinline)) long catch_from(jit_function *function)
{
    register long first asm("rbx") = 1111;
    register long second asm("r12") = 2222;
    long caught = -1;

    asm volatile("" : "+r"(first), "+r"(second));
    try {
        function(0);
    } catch (long value) {
        caught = value;
    }
    asm volatile("" : "+r"(first), "+r"(second));
    require(first == 1111 && second == 2222, "the catcher's registers");
    return caught;
}

namespace
{

enum { THROWERS = 2 };

/* One of the functions that only some unwinders have, or null. */
template <typename Function> Function *from_libunwind(const char *name)
{
    return reinterpret_cast<Function *>(dlsym(RTLD_DEFAULT, name));
}

bool unwinder_knows(const uint8_t *code)
{
    return _Unwind_FindEnclosingFunction(const_cast<uint8_t *>(code) + 8) != nullptr;
}

void test_throw()
{
    require(catch_from(chain_to(thrower)) == 2, "the thrown value");
}

void test_changes()
{
    uint8_t *memory = jit_map(JIT_PAGE);
    uint8_t *moved = memory + 2 * SLOT;

    require_ok(jitsym_configure("gdb"));
    jit_function *function = jit_sample("early", OUTER_LINE, thrower, memory);
    require(!unwinder_knows(memory), "nothing is known before the output is on");
    require_ok(jitsym_configure("gdb,unwind"));
    require(catch_from(function) == 1, "a function from before the output");

    memcpy(moved, memory, SLOT);
    require_ok(jitsym_move(memory, moved));
    require(!unwinder_knows(memory), "the old place is forgotten");
    require(catch_from(reinterpret_cast<jit_function *>(moved)) == 1, "a moved function");
    require(catch_from(jit_sample("over", OUTER_LINE, thrower, moved - 16)) == 1, "a replacement");
    require_ok(jitsym_remove(moved - 16));
    require(!unwinder_knows(moved), "a removed function is forgotten");

    jit_sample("late", OUTER_LINE, thrower, memory);
    require_ok(jitsym_configure("gdb"));
    require(!unwinder_knows(memory), "nothing is known once the output is off");
}

jit_function *hold_rbx(jit_function *callee, void *place)
{
    struct code code;

    code_begin(&code, "held");
    EMIT(&code, "\x41\x54\x49\x89\xdc\x31\xdb"); /* push r12; mov r12, rbx; xor ebx, ebx */
    jitsym_cfa(code.builder, code.size, JITSYM_X86_64_RSP, 16);
    jitsym_saved(code.builder, code.size, JITSYM_X86_64_R12, -16);
    jitsym_held_in(code.builder, code.size, JITSYM_X86_64_RBX, JITSYM_X86_64_R12);
    code_call(&code, callee);
    return code_install(&code, place);
}

/* Each kind of rule is in force at a call, or has been and was taken back. */
void test_rules()
{
    enum { RSP = JITSYM_X86_64_RSP, RBX = JITSYM_X86_64_RBX };
    struct code code;

    code_begin(&code, "loaded");
    EMIT(&code, "\x48\x89\xe0\x48\x83\xec\x40\x50"); /* mov rax, rsp; sub rsp, 64; push rax */
    jitsym_cfa_loaded(code.builder, code.size, RSP, 0, 8);
    code_call(&code, thrower);
    jit_function *callee = code_install(&code, nullptr);

    callee = hold_rbx(callee, nullptr);

    for (bool all_at_once : {false, true}) {
        code_begin(&code, "taken back");
        jitsym_outermost(code.builder, 0);
        EMIT(&code, "\x90"); /* nop */
        if (all_at_once)
            jitsym_as_at_entry(code.builder, code.size);
        else
            jitsym_restored(code.builder, code.size, JITSYM_X86_64_RETURN_ADDRESS);
        EMIT(&code, "\x50"); /* push rax */
        jitsym_cfa(code.builder, code.size, RSP, 16);
        code_call(&code, callee);
        callee = code_install(&code, nullptr);
    }

    /* Far enough apart for each kind of advance. */
    for (uint32_t distance : {0u, 3u, 20u, 200u}) {
        code_begin(&code, "saves xmm");
        jitsym_saved(code.builder, distance, JITSYM_X86_64_XMM0 + 6, -24);
        while (code.size < distance)
            EMIT(&code, "\x90");
        EMIT(&code, "\x55\x48\x89\xe5\x53\x53\x31\xdb"); /* a frame; push rbx twice; clear it */
        jitsym_frame_prologue(code.builder, distance);
        jitsym_saved(code.builder, code.size, JITSYM_X86_64_XMM0 + 15, -2000);
        jitsym_saved(code.builder, code.size, RBX, -24);
        code_call(&code, callee);
        jitsym_as_at_entry(code.builder, code.size); /* so the return address has other rules */
        EMIT(&code, "\xc3");
        callee = code_install(&code, nullptr);
    }
    require(catch_from(callee) == 0, "the thrown value");
}

/* Another JIT registers a page between two of ours. */
void test_neighbour()
{
    uint8_t *memory = jit_map(3 * JIT_PAGE);
    static struct {
        uint32_t cie_length = 12, cie_id = 0;
        uint8_t cie[8] = {1, 0, 1, 0x78, 16};
        uint32_t fde_length = 20, cie_pointer = 20;
        uint8_t *start = nullptr;
        uint64_t size = SLOT, end_mark = 0;
    } section;

    section.start = memory + JIT_PAGE;
    jit_function *below = jit_sample("below", OUTER_LINE, thrower, memory);
    jit_function *above = jit_sample("above", OUTER_LINE, thrower, memory + 2 * JIT_PAGE + SLOT);
    __register_frame(&section.fde_length);
    require(unwinder_knows(section.start), "the neighbour is known");
    require(catch_from(below) == 1 && catch_from(above) == 1, "throws on both sides of it");
}

std::vector<void *> trace;

long take_backtrace(long)
{
    trace.resize(32);
    trace.resize(backtrace(trace.data(), 32));
    return 0;
}

long walk_with_callback(long)
{
    auto note = [](_Unwind_Context *context, void *) {
        trace.push_back(reinterpret_cast<void *>(_Unwind_GetIP(context)));
        return _URC_NO_REASON;
    };
    return _Unwind_Backtrace(note, nullptr);
}

long walk_with_cursor(long)
{
    enum { UNW_REG_IP = -1 };
    uint64_t context[256], cursor[256];
    void *pc;

    from_libunwind<int(void *)>("unw_getcontext")(context);
    from_libunwind<int(void *, void *)>("unw_init_local")(cursor, context);
    do {
        from_libunwind<int(void *, int, void **)>("unw_get_reg")(cursor, UNW_REG_IP, &pc);
        trace.push_back(pc);
    } while (from_libunwind<int(void *)>("unw_step")(cursor) > 0);
    return 0;
}

/* The fast way of the nongnu libunwind, which heaptrack takes. */
long walk_with_cache(long)
{
    trace.resize(32);
    trace.resize(from_libunwind<int(void **, int)>("unw_backtrace")(trace.data(), 32));
    return 0;
}

long walk_with_gperftools(long)
{
    auto get_stack_trace = from_libunwind<int(void **, int, int)>("_Z13GetStackTracePPvii");

    trace.assign(32, nullptr);
    trace.resize(1 + get_stack_trace(trace.data() + 1, 31, 0)); /* it leaves out its caller */
    return 0;
}

template <jit_function walk> __attribute__((noinline)) void test_backtrace()
{
    chain_to(walk)(0);
    /* walk, inner, outer, this function, its caller; a sanitizer may add one. */
    for (size_t i = 4; i < 6 && i < trace.size(); i++)
        if (trace[i] == __builtin_return_address(0))
            return;
    require(false, "the backtrace reaches main");
}

/* backtrace() after every instruction, by the trap flag. */
__attribute__((noinline)) void test_signals()
{
    enum { CHAIN_INSTRUCTIONS = 36, DEPTHS = 32 };
    static void *goal = __builtin_return_address(0);
    static uintptr_t memory = reinterpret_cast<uintptr_t>(jit_map(JIT_PAGE));
    static int traps;
    struct sigaction action = {};

    action.sa_flags = SA_SIGINFO;
    action.sa_sigaction = [](int, siginfo_t *info, void *) {
        if (reinterpret_cast<uintptr_t>(info->si_addr) - memory >= JIT_PAGE)
            return;
        take_backtrace(0);
        require(std::count(trace.begin(), trace.end(), goal) == 1, "the backtrace reaches main");
        traps++;
    };
    sigaction(SIGTRAP, &action, nullptr);
    uint8_t *place = reinterpret_cast<uint8_t *>(memory);
    jit_function *inner = jit_sample(
        "inner", INNER_LINE, [](long) { return 0L; }, place);
    jit_function *outer = jit_sample("outer", OUTER_LINE, inner, place + SLOT);

    /* At several depths, so that the start of a page falls inside the generated frames. */
    uintptr_t stack = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
    asm volatile("" : : "r"(alloca(stack % JIT_PAGE + JIT_PAGE - DEPTHS * 16)));
    for (int depth = 0; depth < DEPTHS; depth++) {
        asm volatile("" : : "r"(alloca(1)));
        asm volatile("pushf; orl $0x100, (%%rsp); popf" ::: "memory", "cc");
        outer(0);
        asm volatile("pushf; andl $~0x100, (%%rsp); popf" ::: "memory", "cc");
    }
    require(traps == DEPTHS * CHAIN_INSTRUCTIONS, "the traps came");
}

bool destroyed;

struct guard {
    ~guard()
    {
        destroyed = true;
    }
};

__attribute__((noinline)) void *call_guarded(void *function)
{
    guard above_generated_frames;
    return reinterpret_cast<void *>(reinterpret_cast<jit_function *>(function)(0));
}

/* What pthread_cancel does, but with the unwinder that the program throws with. */
void test_forced_unwind()
{
    static jmp_buf end;
    static _Unwind_Exception exception;
    static _Unwind_Stop_Fn stop = [](int, _Unwind_Action actions, _Unwind_Exception_Class,
                                     _Unwind_Exception *, _Unwind_Context *, void *) {
        if (destroyed || actions & _UA_END_OF_STACK)
            longjmp(end, 1);
        return _URC_NO_REASON;
    };
    auto force = [](long) -> long { return _Unwind_ForcedUnwind(&exception, stop, nullptr); };

    if (!setjmp(end))
        call_guarded(reinterpret_cast<void *>(chain_to(force)));
    require(destroyed, "the destructor ran");
}

long wait_for_cancellation(long)
{
    for (;;)
        pause();
}

void cancel_in(jit_function *function)
{
    pthread_t thread;
    void *result;

    pthread_create(&thread, nullptr, call_guarded, reinterpret_cast<void *>(function));
    pthread_cancel(thread);
    pthread_join(thread, &result);
    require(result == PTHREAD_CANCELED && destroyed, "the destructor ran");
}

void test_cancel()
{
    cancel_in(chain_to(wait_for_cancellation));
}

void test_cancel_without_jit()
{
    cancel_in(wait_for_cancellation);
}

void test_cancel_c()
{
    cancel_with_cleanup_handler(chain_to(wait_for_cancellation));
}

/* Two functions go, and a longer one lies across the start of the second. */
void test_reuse()
{
    enum { COUNT = 600, ROUNDS = 5000 };
    uint8_t *memory = jit_map(COUNT * SLOT);
    std::vector<jit_function *> longer;

    for (size_t i = 0; i < COUNT; i++)
        jit_sample("short", OUTER_LINE, thrower, memory + i * SLOT);
    for (size_t i = 1; i + 1 < COUNT; i += 3) {
        struct code code;
        require_ok(jitsym_remove_range(memory + i * SLOT, 2 * SLOT));
        code_begin(&code, "longer");
        code_prologue(&code, 1);
        while (code.size < SLOT)
            EMIT(&code, "\x90");
        code_call(&code, thrower);
        code_epilogue(&code);
        longer.push_back(code_install(&code, memory + i * SLOT));
    }
    for (jit_function *function : longer)
        require(catch_from(function) == 0, "a throw through reused memory");
    /* Then in any place and of any length, until the tree has been through every change. */
    uint64_t seed = 1;
    for (int round = 0; round < ROUNDS; round++) {
        uint8_t *start = memory + random_below(&seed, (COUNT - 8) * SLOT);
        size_t size = 16 + random_below(&seed, one_in(&seed, 8) ? 7 * SLOT : SLOT / 2);
        jitsym_builder *b = jitsym_begin("any");
        jitsym_as_at_entry(b, 0);
        require_ok(jitsym_commit(b, start, size));
        require(unwinder_knows(start) && unwinder_knows(start + size - 9), "both ends are known");
    }
    require_ok(jitsym_remove_range(memory, COUNT * SLOT));
    for (size_t i = 0; i < COUNT; i++)
        require(!unwinder_knows(memory + i * SLOT), "nothing is left");
}

/* backtrace() may use another unwinder than the one that the JIT has told. */
__attribute__((noinline)) void test_own_rules_only()
{
    add_trace(register_own_fde(jit_map(JIT_PAGE), SLOT, false), take_backtrace)(0);
    require(std::count(trace.begin(), trace.end(), __builtin_return_address(0)) == 1,
            "the backtrace reaches main");
}

/* Several threads make the first commit at once, in fresh processes. */
void test_start_up()
{
    enum { PROCESSES = 100, THREADS = 4 };

    for (int i = 0, status; i < PROCESSES; i++) {
        if (fork() == 0) {
            uint8_t *memory = jit_map(JIT_PAGE);
            std::vector<std::thread> threads;
            std::atomic<int> ready{0};
            for (int slot = 0; slot < THREADS; slot++)
                threads.emplace_back([&, slot] {
                    for (ready++; ready < THREADS;)
                        std::this_thread::yield();
                    add_trace(memory + slot * SLOT);
                });
            for (std::thread &thread : threads)
                thread.join();
            require_ok(jitsym_remove_range(memory, JIT_PAGE));
            for (int slot = 0; slot < THREADS; slot++)
                require(catch_from(add_trace(memory + slot * SLOT)) == 0, "a throw");
            require(!dlerror(), "no error of the loader is left");
            _exit(0);
        }
        require(wait(&status) > 0 && status == 0, "each process");
    }
}

/* A callback of the loader adds code and throws, while another thread adds scattered code. */
void test_loader_lock()
{
    enum { COUNT = 1000, SPACING = 16 * JIT_PAGE };
    static std::atomic<bool> inside;

    alarm(20);
    chain_to(thrower);
    std::thread loader([] {
        auto callback = [](dl_phdr_info *, size_t, void *) {
            inside = true;
            usleep(200000);
            return int{catch_from(chain_to(thrower)) == 2};
        };
        require(dl_iterate_phdr(callback, nullptr), "a throw under the loader's lock");
    });
    while (!inside)
        std::this_thread::yield();
    uint8_t *memory = jit_map(size_t{COUNT} * SPACING);
    for (size_t i = 0; i < COUNT; i++)
        jit_sample("scattered", OUTER_LINE, thrower, memory + i * SPACING);
    loader.join();
}

/* Prints the return address in the outer of two generated frames, below which it allocates. */
void test_allocate()
{
    static uint8_t *memory = jit_map(JIT_PAGE);
    auto allocate = [](long) -> long {
        void *volatile block = malloc(1);
        free(block);
        return reinterpret_cast<long>(__builtin_return_address(0)) + SLOT - 200;
    };
    jit_function *inner = jit_sample("inner", INNER_LINE, allocate, memory);

    printf("%lx\n", jit_sample("outer", OUTER_LINE, inner, memory + SLOT)(0));
}

/* The functions that stay are spread among those that come and go, so their tables are edited,
 * split and resized under the throwing threads. */
void test_churn()
{
    enum { EVERY = 500, CHANGES = 40000, THROWS = 2000 };
    /* The nongnu libunwind walks past every function for each frame. */
    const size_t slots = from_libunwind<void>("unw_backtrace") ? 1000 : 12000;
    uint8_t *memory = jit_map(slots * SLOT);
    std::vector<jit_function *> stable;
    std::vector<bool> live(slots);
    std::vector<std::thread> threads;
    std::atomic<bool> done{false};
    std::atomic<long> throws{0};
    uint64_t seed = 1;

    for (size_t slot = 0; slot < slots; slot += EVERY)
        stable.push_back(jit_sample("stable", OUTER_LINE, thrower, memory + slot * SLOT));
    for (int i = 0; i < THROWERS; i++)
        threads.emplace_back([&] {
            while (!done)
                require(catch_from(stable[throws++ % stable.size()]) == 1, "a throw under churn");
        });
    for (size_t change = 0; change < CHANGES || throws < THROWS; change++) {
        size_t slot = change < slots ? change * 7 % slots : random_below(&seed, slots);
        if (slot % EVERY == 0)
            continue;
        if (live[slot] && one_in(&seed, 2)) {
            require_ok(jitsym_remove(memory + slot * SLOT));
            live[slot] = false;
        } else {
            jit_sample("passing", INNER_LINE, thrower, memory + slot * SLOT);
            live[slot] = true;
        }
    }
    for (size_t slot = 0; slot < slots; slot++) {
        uint8_t *code = memory + slot * SLOT;
        if (live[slot])
            require(catch_from(reinterpret_cast<jit_function *>(code)) == 1, "the live are known");
        else if (slot % EVERY)
            require(!unwinder_knows(code), "the removed are not");
    }
    for (size_t slot = 0; slot < slots; slot += EVERY)
        require_ok(jitsym_remove_range(memory + (slot + 1) * SLOT, size_t{EVERY - 1} * SLOT));
    done = true;
    for (std::thread &thread : threads)
        thread.join();
}

} // namespace

int main(int argc, char **argv)
{
    static const struct {
        std::string name;
        void (*run)();
    } tests[] = {{"throw", test_throw},
                 {"changes", test_changes},
                 {"rules", test_rules},
                 {"neighbour", test_neighbour},
                 {"backtrace", test_backtrace<take_backtrace>},
                 {"_Unwind_Backtrace", test_backtrace<walk_with_callback>},
                 {"unw_step", test_backtrace<walk_with_cursor>},
                 {"signals", test_signals},
                 {"forced", test_forced_unwind},
                 {"cancel", test_cancel},
                 {"cancel-c", test_cancel_c},
                 {"cancel-without-jit", test_cancel_without_jit},
                 {"unw_backtrace", test_backtrace<walk_with_cache>},
                 {"gperftools", test_backtrace<walk_with_gperftools>},
                 {"allocate", test_allocate},
                 {"reuse", test_reuse},
                 {"catch", test_catch},
                 {"cleanup", test_cleanup},
                 {"own-fde", test_own_fde},
                 {"mixed", test_mixed},
                 {"own-rules-only", test_own_rules_only},
                 {"start-up", test_start_up},
                 {"loader-lock", test_loader_lock},
                 {"churn", test_churn}};

    for (const auto &test : tests) {
        if (argc == 2 && test.name == argv[1]) {
            test.run();
            puts("ok");
            return 0;
        }
    }
    return 2;
}
