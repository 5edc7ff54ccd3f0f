/* Generates and calls one function for each kind of unwind rule, on any architecture.
 *
 * With the argument "control", each function lacks the rule that it is about. With "configure", the
 * program only asks for the gdb-reader output. */
#include "instructions.h"
#include "testsuite/lib/jit.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef void subject_function(void (*callee)(void), void *second_argument);

static bool is_control;
static jitsym_builder *b;
static uint8_t *start;
static uint32_t at;
static _Alignas(16) char other_stack[1 << 16];

/* Tests read this. */
subject_function *subject;

static void set_line(uint32_t line)
{
    char path[4096];

    snprintf(path, sizeof path, "%s/sample.src", getenv("TEST_LIB_DIR"));
    jitsym_line(b, at, path, line, 0);
}

static void append(const uint8_t *first, const uint8_t *end)
{
    size_t size = (uintptr_t)end - (uintptr_t)first;

    memcpy(start + at, first, size);
    at += (uint32_t)size;
}

/* The assembler sets the bytes aside, and they are copied from there. */
#define ASSEMBLE(text, first, end)                                                     \
    do {                                                                               \
        extern __attribute__((visibility("hidden"))) const uint8_t(first)[], (end)[];  \
        __asm__(".pushsection .text, 1; " #first ": " text "; " #end ": .popsection"); \
        append(first, end);                                                            \
    } while (0)
#define ASSEMBLE_AS(text, number) ASSEMBLE(text, first_##number, end_##number)
#define ASSEMBLE_NUMBERED(text, number) ASSEMBLE_AS(text, number)
#define PUT(text) ASSEMBLE_NUMBERED(text, __COUNTER__)

/* The builder for the rule under test. Every call accepts NULL. */
static jitsym_builder *tested(void)
{
    return is_control ? NULL : b;
}

static void begin(const char *name)
{
    b = jitsym_begin(name);
    start = jit_map(JIT_PAGE);
    at = 0;
    set_line(INNER_LINE);
    PUT(JUMP_TO_NEXT); /* a debugger's prologue analysis gives up here */
}

static void enter(void)
{
    PUT(GROW);
    jitsym_cfa(b, at, SP_NUMBER, 32);
    PUT(SAVE_LINK);
    jitsym_saved(b, at, LINK_NUMBER, -8);
}

static void leave(jitsym_builder *rules)
{
    PUT(RELOAD_LINK);
    PUT(SHRINK);
    jitsym_as_at_entry(rules, at);
    PUT(RETURN);
}

static void save_and_call(void)
{
    enter();
    PUT(STORE(KEPT, SP, 16));
    jitsym_saved(tested(), at, KEPT_NUMBER, -16);
    PUT(CLOBBER(KEPT));
#ifdef SAVE_FLOAT
    PUT(SAVE_FLOAT);
    jitsym_saved(b, at, KEPT_FLOAT_NUMBER, -24);
    PUT(CLOBBER_FLOAT);
#endif
    set_line(INNER_LINE + 1); /* tests break here */
    PUT(CALL_FIRST_ARGUMENT);
    set_line(INNER_LINE + 2);
#ifdef SAVE_FLOAT
    PUT(RELOAD_FLOAT);
    jitsym_restored(b, at, KEPT_FLOAT_NUMBER);
#endif
    PUT(LOAD(KEPT, SP, 16));
    jitsym_restored(b, at, KEPT_NUMBER);
    leave(b);
}

static void return_to_entry_state(void)
{
    enter();
    PUT(RELOAD_LINK);
    PUT(SHRINK);
    jitsym_as_at_entry(tested(), at);
    enter();
    leave(b);
}

static void use_standard_frame(void)
{
    jitsym_frame_prologue(tested(), at);
    PUT(PROLOGUE);
    PUT(SKIP_EPILOGUE_IF_SECOND_ARGUMENT);
    uint32_t epilogue = at;
    PUT(EPILOGUE "; " RETURN);
    jitsym_frame_epilogue(tested(), epilogue, at);
    PUT(CALL_FIRST_ARGUMENT);
    epilogue = at;
    PUT(EPILOGUE "; " RETURN);
    jitsym_frame_epilogue(tested(), epilogue, at);
}

static void hold_in_registers(void)
{
    PUT(MOVE(SCRATCH, KEPT));
    jitsym_held_in(tested(), at, KEPT_NUMBER, SCRATCH_NUMBER);
    PUT(CLOBBER(KEPT));
    PUT(LINK_TO_SPARE);
    jitsym_held_in(tested(), at, LINK_NUMBER, SPARE_NUMBER);
    PUT(CLOBBER_LINK);
    PUT(SPARE_TO_LINK);
    jitsym_restored(b, at, LINK_NUMBER);
    PUT(MOVE(KEPT, SCRATCH));
    jitsym_restored(b, at, KEPT_NUMBER);
    PUT(CLOBBER(SCRATCH));
    PUT(RETURN);
}

static void call_on_other_stack(bool is_fiber)
{
    enter();
    PUT(MOVE(SCRATCH, SP));
    PUT(STORE(SCRATCH, SECOND_ARGUMENT, 8));
    PUT(MOVE(SP, SECOND_ARGUMENT));
    if (is_fiber)
        jitsym_outermost(tested(), at);
    else
        jitsym_cfa_loaded(tested(), at, SP_NUMBER, 8, 32);
    PUT(CALL_FIRST_ARGUMENT);
    PUT(LOAD(SCRATCH, SP, 8));
    PUT(MOVE(SP, SCRATCH));
    jitsym_cfa(b, at, SP_NUMBER, 32);
    jitsym_saved(b, at, LINK_NUMBER, -8);
    leave(b);
}

static void switch_stacks(void)
{
    call_on_other_stack(false);
}

static void start_fiber(void)
{
    call_on_other_stack(true);
}

static void end_with_call(void)
{
    enter();
    PUT(CLOBBER(KEPT));
    jitsym_undefined(tested(), at, KEPT_NUMBER);
    PUT(CALL_FIRST_ARGUMENT);
}

static void leaf(void)
{
}

static void never_returns(void)
{
    puts("done");
    exit(0);
}

static void caller(void (*callee)(void), void *second_argument)
{
    checkpoint();
    subject(callee, second_argument);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*generate)(void);
        void (*callee)(void);
    } subjects[] = {
        {"saved", save_and_call, leaf},         {"as_at_entry", return_to_entry_state, leaf},
        {"standard", use_standard_frame, leaf}, {"early_return", use_standard_frame, NULL},
        {"held", hold_in_registers, leaf},      {"switched", switch_stacks, leaf},
        {"fiber", start_fiber, leaf},           {"final_call", end_with_call, never_returns},
    };
    const char *mode = argc > 1 ? argv[1] : "";

    if (strcmp(mode, "configure") == 0)
        return puts(jitsym_strerror(jitsym_configure("gdb-reader"))) < 0;
    memset(other_stack, 0x11, sizeof other_stack); /* a zero would end a backtrace by itself */
    is_control = strcmp(mode, "control") == 0;
    for (size_t i = 0; i < sizeof subjects / sizeof *subjects; i++) {
        begin(subjects[i].name);
        subjects[i].generate();
        __builtin___clear_cache((char *)start, (char *)start + at);
        require_ok(jitsym_commit(b, start, at));
        subject = (subject_function *)start;
        caller(subjects[i].callee,
               subjects[i].callee ? other_stack + sizeof other_stack - 64 : NULL);
    }
    return 1;
}
