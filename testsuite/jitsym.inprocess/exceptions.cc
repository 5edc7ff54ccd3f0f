/* Unwinds through generated frames in the way that its argument names, and prints "ok". */
extern "C" {
#include "testsuite/lib/jit.h"
#include "testsuite/unit/support/random.h"
void __register_frame(void *fde);
}

#include <atomic>
#include <cstdio>
#include <cstring>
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

/* Each kind of rule is in force at a call, or has been and was taken back. */
void test_rules()
{
    enum { RSP = JITSYM_X86_64_RSP, RBX = JITSYM_X86_64_RBX, R12 = JITSYM_X86_64_R12 };
    struct code code;

    code_begin(&code, "loaded");
    EMIT(&code, "\x48\x89\xe0\x48\x83\xec\x40\x50"); /* mov rax, rsp; sub rsp, 64; push rax */
    jitsym_cfa_loaded(code.builder, code.size, RSP, 0, 8);
    code_call(&code, thrower);
    jit_function *callee = code_install(&code, nullptr);

    code_begin(&code, "held");
    EMIT(&code, "\x41\x54\x49\x89\xdc\x31\xdb"); /* push r12; mov r12, rbx; xor ebx, ebx */
    jitsym_cfa(code.builder, code.size, RSP, 16);
    jitsym_saved(code.builder, code.size, R12, -16);
    jitsym_held_in(code.builder, code.size, RBX, R12);
    code_call(&code, callee);
    callee = code_install(&code, nullptr);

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

__attribute__((noinline)) void test_backtrace()
{
    chain_to(take_backtrace)(0);
    /* take_backtrace, inner, outer, this function, its caller; a sanitizer may add one. */
    for (size_t i = 4; i < 6 && i < trace.size(); i++)
        if (trace[i] == __builtin_return_address(0))
            return;
    require(false, "the backtrace reaches main");
}

long wait_for_cancellation(long)
{
    for (;;)
        pause();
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
    auto run = [](void *function) -> void * {
        guard above_generated_frames;
        return reinterpret_cast<void *>(reinterpret_cast<jit_function *>(function)(0));
    };
    pthread_t thread;
    void *result;

    pthread_create(&thread, nullptr, run,
                   reinterpret_cast<void *>(chain_to(wait_for_cancellation)));
    pthread_cancel(thread);
    pthread_join(thread, &result);
    require(result == PTHREAD_CANCELED && destroyed, "the destructor ran");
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
    for (size_t slot = 0; slot < SLOTS; slot++)
        if (slot % EVERY)
            require(unwinder_knows(memory + slot * SLOT) == live[slot], "just the live are known");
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
    } tests[] = {{"throw", test_throw},         {"changes", test_changes},
                 {"rules", test_rules},         {"neighbour", test_neighbour},
                 {"backtrace", test_backtrace}, {"cancel", test_cancel},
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
