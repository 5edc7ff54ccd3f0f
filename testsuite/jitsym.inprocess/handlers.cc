/* Generated frames with a personality routine: from the builder, or in an FDE of the JIT's own. */
#include "testsuite/jitsym.inprocess/exceptions.h"

#include <cstring>
#include <cxxabi.h>
#include <deque>
#include <typeinfo>
#include <unwind.h>
#include <vector>

extern "C" void __gxx_personality_v0();

/* A function whose call of `callee` has a landing pad, which calls `at_pad` with the exception.
 * With `catches` the pad is a handler for `long`, and else a cleanup. */
static jit_function *with_landing_pad(jit_function *callee, bool catches, jit_function *at_pad)
{
    enum { OMITTED = 0xff, ABSOLUTE = 0, ULEB = 1 };
    struct __attribute__((packed)) lsda {
        uint8_t pad_base = OMITTED, type_encoding = ABSOLUTE, to_types_end = 20;
        uint8_t site_encoding = ULEB, sites_size = 8, start, size, pad, action;
        uint8_t rest_start, rest_size = 64, no_pad = 0, no_action = 0;
        uint8_t type_index = 1, next_action = 0;
        const std::type_info *type = &typeid(long);
    };
    static std::deque<lsda> tables;
    lsda &table = tables.emplace_back();
    struct code code;

    code_begin(&code, "with a pad");
    code_prologue(&code, 1);
    table.start = code.size;
    code_call(&code, callee);
    table.size = code.size - table.start;
    table.action = catches;
    code_epilogue(&code);
    table.pad = table.rest_start = code.size;
    EMIT(&code, "\x48\x89\xc7"); /* mov rdi, rax */
    code_call(&code, at_pad);
    if (!catches) {
        EMIT(&code, "\x48\x89\xc7");
        code_call(&code,
                  reinterpret_cast<jit_function *>(reinterpret_cast<uintptr_t>(_Unwind_Resume)));
    }
    code_epilogue(&code);
    jitsym_personality(code.builder, __gxx_personality_v0, &table);
    return code_install(&code, nullptr);
}

static long take_value(long exception)
{
    long value = *static_cast<long *>(abi::__cxa_begin_catch(reinterpret_cast<void *>(exception)));

    abi::__cxa_end_catch();
    return value;
}

void test_catch()
{
    jit_function *catcher = with_landing_pad(chain_to(thrower), true, take_value);

    require(catcher(40) == 42, "generated code catches the value");
    uint8_t *moved = jit_map(JIT_PAGE);
    memcpy(moved, reinterpret_cast<void *>(catcher), SLOT);
    require_ok(jitsym_move(reinterpret_cast<void *>(catcher), moved));
    require(reinterpret_cast<jit_function *>(moved)(1) == 3, "and after a move");

    try {
        with_landing_pad([](long) -> long { throw "other"; }, true, take_value)(0);
        require(false, "another type passes");
    } catch (const char *) {
    }
}

void test_cleanup()
{
    static int cleanups;
    auto clean_up = [](long exception) {
        cleanups++;
        return exception;
    };

    require(catch_from(with_landing_pad(chain_to(thrower), false, clean_up)) == 2, "the value");
    require(cleanups == 1, "generated code cleans up");
}

static int own_routine_calls;

/* The JIT registers an FDE with a personality routine for its code, as LuaJIT does. */
uint8_t *register_own_fde(uint8_t *start, size_t size, bool has_routine)
{
    _Unwind_Personality_Fn routine = [](int, _Unwind_Action, _Unwind_Exception_Class,
                                        _Unwind_Exception *, _Unwind_Context *) {
        own_routine_calls++;
        return _URC_CONTINUE_UNWIND;
    };
    struct __attribute__((packed, aligned(8))) eh_frame {
        uint32_t cie_length = 28, cie_id = 0;
        uint8_t cie[9] = {1, 'z', 'P', 0, 1, 0x78, 16, 9, 0};
        _Unwind_Personality_Fn routine = nullptr;
        uint8_t rules[7] = {0x0c, 7, 16, 0x90, 1}; /* one word is pushed */
        uint32_t fde_length = 28, cie_pointer = 36;
        uint8_t *start = nullptr;
        uint64_t size = 0, no_rules = 0, end_mark = 0;
    };
    static std::deque<eh_frame> sections;
    eh_frame &section = sections.emplace_back();

    if (has_routine)
        section.routine = routine;
    else
        memcpy(section.cie, "\1zL\0\1\x78\x10\1\xff",
               sizeof section.cie); /* "no LSDA", then nops */
    section.start = start;
    section.size = size;
    __register_frame(&section.fde_length);
    return start;
}

jit_function *add_trace(uint8_t *place, jit_function *callee)
{
    struct code code;

    code_begin(&code, "trace");
    EMIT(&code, "\x50"); /* push rax */
    jitsym_cfa(code.builder, code.size, JITSYM_X86_64_RSP, 16);
    code_call(&code, callee);
    EMIT(&code, "\x59\xc3"); /* pop rcx; ret */
    return code_install(&code, place);
}

void test_own_fde()
{
    uint8_t *memory = register_own_fde(jit_map(JIT_PAGE), JIT_PAGE);
    auto add = [&](size_t offset) { return add_trace(memory + offset); };
    auto runs_own_routine = [](jit_function *function) {
        own_routine_calls = 0;
        return catch_from(function) == 0 && own_routine_calls == 2;
    };

    require_ok(jitsym_configure("gdb"));
    jit_function *early = add(SLOT);
    require_ok(jitsym_configure("gdb,unwind"));
    require(runs_own_routine(early), "for a function from before the output");
    require(runs_own_routine(add(0)), "at the FDE's own start");
    require(runs_own_routine(add(2 * SLOT)), "inside it");
    require(runs_own_routine(add(2 * SLOT)), "for a replacement");
    require(runs_own_routine(add(SLOT)), "for a replacement of the early one");
    require(catch_from(chain_to(thrower)) == 2, "other functions get our rules");
    require_ok(jitsym_remove_range(memory, JIT_PAGE));
    require(runs_own_routine(early), "after the removal");
}

/* In one page, the JIT has FDEs for some functions. They come before or after their neighbours. */
void test_mixed()
{
    uint8_t *memory = jit_map(JIT_PAGE);
    std::vector<jit_function *> functions;

    for (size_t slot : {0, 1, 2, 4, 3, 7, 6, 5}) {
        if (slot % 3 == 1 || slot == 3)
            register_own_fde(memory + slot * SLOT, SLOT);
        functions.push_back(add_trace(memory + slot * SLOT));
    }
    functions.push_back(add_trace(memory + 8 * SLOT));
    functions.push_back(add_trace(memory + 10 * SLOT));
    functions.push_back(add_trace(register_own_fde(memory + 9 * SLOT, SLOT)));
    for (jit_function *function : functions)
        require(catch_from(function) == 0, "a throw through each");
    require(own_routine_calls == 2 * 5, "the JIT's routine ran for its own");
}
