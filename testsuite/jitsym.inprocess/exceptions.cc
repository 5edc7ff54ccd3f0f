/* Unwinds through generated frames in the way that its argument names, and prints "ok". With the
 * further argument "crowded", so many functions come first that libunwind gets runs of pages. */
extern "C" {
#include "testsuite/lib/jit.h"
#include "testsuite/unit/support/random.h"
void __register_frame(void *fde);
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
#include <pthread.h>
#include <string>
#include <thread>
#include <unistd.h>
#include <unwind.h>
#include <vector>

namespace
{

enum { SLOT = 128, SLOTS = 12000, THROWERS = 2 };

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

bool unwinder_knows(const uint8_t *code)
{
    return _Unwind_FindEnclosingFunction(const_cast<uint8_t *>(code) + 8) != nullptr;
}

/* One of the functions that only LLVM's libunwind has, or null. */
template <typename Function> Function *from_libunwind(const char *name)
{
    return reinterpret_cast<Function *>(dlsym(RTLD_DEFAULT, name));
}

void make_crowd()
{
    enum { CROWD = 300 };
    uint8_t *memory = jit_map(CROWD * SLOT);

    for (size_t i = 0; i < CROWD; i++)
        jit_sample("crowd", OUTER_LINE, thrower, memory + i * SLOT);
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
    enum { CHAIN_INSTRUCTIONS = 36 };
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

    /* No stack pointer is then at the start of a page, where libunwind's runs are one byte late. */
    uintptr_t stack = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
    asm volatile("" : : "r"(alloca(stack % JIT_PAGE + JIT_PAGE / 4)));
    asm volatile("pushf; orl $0x100, (%%rsp); popf" ::: "memory", "cc");
    outer(0);
    asm volatile("pushf; andl $~0x100, (%%rsp); popf" ::: "memory", "cc");
    require(traps == CHAIN_INSTRUCTIONS, "the traps came");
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

/* Runs of pages split and join, and a function that no run can describe lies among them. */
void test_runs()
{
    enum { PAGES = 5, WINDOW = 1 << 20 };
    static size_t ranges;
    uint8_t *memory = jit_map(2 * WINDOW);
    memory += -reinterpret_cast<uintptr_t>(memory) % WINDOW;
    auto added_ranges = [] {
        static size_t at_first;
        ranges = 0;
        from_libunwind<void(void (*)())>("unw_iterate_dwarf_unwind_cache")([] { ranges++; });
        at_first = at_first ? at_first : ranges;
        return ranges - at_first;
    };
    auto add = [&](size_t offset) { return jit_sample("f", OUTER_LINE, thrower, memory + offset); };

    added_ranges();
    jit_function *low = add(0);
    jit_function *high = add(4 * JIT_PAGE + SLOT);
    require(added_ranges() == 2 && !unwinder_knows(memory + 2 * JIT_PAGE), "two runs");
    for (size_t offset = SLOT; offset + SLOT < 4 * JIT_PAGE; offset += SLOT + 1)
        require(catch_from(add(offset)) == 1, "a throw from a growing run");
    require(added_ranges() == 1, "one run");

    jit_function *own = hold_rbx(thrower, memory + 4 * JIT_PAGE - 12);
    require(catch_from(own) == 0, "a throw from an FDE of its own, across two pages");

    require_ok(jitsym_remove_range(memory + SLOT, 3 * JIT_PAGE));
    require(!unwinder_knows(memory + 2 * JIT_PAGE), "the run has split");
    require(catch_from(low) == 1 && catch_from(own) == 0, "throws on both sides");

    /* The page is still in a run, but the code has no rules any more. */
    jit_function *gone = jit_sample("gone", OUTER_LINE, take_backtrace, memory + SLOT);
    require_ok(jitsym_remove(memory + SLOT));
    gone(0);
    require(trace.size() <= 3 && catch_from(high) == 1, "a backtrace ends at removed code");
    require_ok(jitsym_remove_range(memory, PAGES * JIT_PAGE));
    require(added_ranges() == 0, "nothing is left");
}

/* Functions that get FDEs of their own from libunwind even in a crowd. */
void test_misfits()
{
    enum { WINDOW = 1 << 20, LARGE = 20000, ROWS = 66000, ROWS_EACH = 1000 };
    uint8_t *memory = jit_map(3 * WINDOW);
    uint8_t *edge = memory + WINDOW + -reinterpret_cast<uintptr_t>(memory) % WINDOW;
    struct code code;

    require(catch_from(jit_sample("across", OUTER_LINE, thrower, edge - 32)) == 1, "at an edge");
    code_begin(&code, "large");
    code_sample(&code, OUTER_LINE, thrower);
    memcpy(edge + SLOT, code.bytes, code.size);
    require_ok(jitsym_commit(code.builder, edge + SLOT, LARGE));
    require(catch_from(reinterpret_cast<jit_function *>(edge + SLOT)) == 1, "a large function");

    for (int32_t row = 0; row < ROWS; row += ROWS_EACH) {
        jitsym_builder *b = jitsym_begin("many frames");
        for (int32_t i = 0; i < ROWS_EACH; i++)
            jitsym_cfa(b, i, JITSYM_X86_64_RSP, 1000 + row + i);
        require_ok(jitsym_commit(b, memory + row, ROWS_EACH));
    }
    code_begin(&code, "new frame");
    EMIT(&code, "\x48\x83\xec\x78"); /* sub rsp, 120 */
    jitsym_cfa(code.builder, code.size, JITSYM_X86_64_RSP, 128);
    code_call(&code, thrower);
    require(catch_from(code_install(&code, memory + ROWS)) == 0, "once the rows have run out");
}

/* The functions that stay are spread among those that come and go, so their tables are edited,
 * split and resized under the throwing threads. */
void test_churn()
{
    enum { EVERY = 500, CHANGES = 40000, THROWS = 2000 };
    uint8_t *memory = jit_map(size_t{SLOTS} * SLOT);
    std::vector<jit_function *> stable;
    std::vector<bool> live(SLOTS);
    std::vector<std::thread> threads;
    std::atomic<bool> done{false};
    std::atomic<long> throws{0};
    uint64_t seed = 1;

    for (size_t slot = 0; slot < SLOTS; slot += EVERY)
        stable.push_back(jit_sample("stable", OUTER_LINE, thrower, memory + slot * SLOT));
    for (int i = 0; i < THROWERS; i++)
        threads.emplace_back([&] {
            while (!done)
                require(catch_from(stable[throws++ % stable.size()]) == 1, "a throw under churn");
        });
    for (long change = 0; change < CHANGES || throws < THROWS; change++) {
        size_t slot = change < SLOTS ? change * 7 % SLOTS : random_below(&seed, SLOTS);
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
    bool knows_whole_pages = from_libunwind<void()>("unw_step");
    for (size_t slot = 0; slot < SLOTS; slot++) {
        uint8_t *code = memory + slot * SLOT;
        if (live[slot])
            require(catch_from(reinterpret_cast<jit_function *>(code)) == 1, "the live are known");
        else if (slot % EVERY && !knows_whole_pages)
            require(!unwinder_knows(code), "the removed are not");
    }
    for (size_t slot = 0; slot < SLOTS; slot += EVERY)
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
                 {"runs", test_runs},
                 {"misfits", test_misfits},
                 {"churn", test_churn}};

    if (argc == 3)
        make_crowd();
    for (const auto &test : tests) {
        if (argc >= 2 && test.name == argv[1]) {
            test.run();
            puts("ok");
            return 0;
        }
    }
    return 2;
}
