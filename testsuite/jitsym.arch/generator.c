#include "generator.h"

#include "instructions.h"
#include "testsuite/jitsym.objects/loader.h"
#include "testsuite/lib/jit.h"

#include <dlfcn.h>
#include <jitsym/pieces.h>
#include <jitsym/variables.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static enum variant variant;
static struct subject *made;
static jitsym_builder *b;
static char source[4096];
static uint8_t *start;
static uint32_t at;
static uint32_t cold_offset; /* 0: there is one piece so far */

/* Returns a stack pointer. GDB follows a switch only to a lower address, and qemu 10 puts the real
 * stack below the program's data. */
static void *other_stack(void)
{
    enum { LOW_ADDRESS = 1 << 30, SIZE = 1 << 16 };
    static char *stack;

    if (!stack)
        stack = mmap((void *)LOW_ADDRESS, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
                     -1, 0);
    require(stack != MAP_FAILED, "memory for a stack");
    memset(stack, 0x11, SIZE); /* a zero would end a backtrace by itself */
    return stack + SIZE - 64;
}

static void set_line(uint32_t line)
{
    jitsym_line(b, at, source, line, 0);
}

static void append(const uint8_t *first, const uint8_t *end)
{
    size_t size = (uintptr_t)end - (uintptr_t)first;
    uint8_t *place = start + at + (cold_offset ? PIECE_GAP : 0);

    memcpy(place, first, size);
    for (size_t i = 0; i < size; i += INSTRUCTION_SIZE(first + i, size))
        made->instructions[made->instruction_count++] = place + i;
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
    return variant == WITHOUT_ITS_RULE ? NULL : b;
}

static void begin(const char *name)
{
    snprintf(source, sizeof source, "%s/sample.src", getenv("TEST_LIB_DIR"));
    b = jitsym_begin(name);
    start = jit_map(JIT_PAGE);
    at = cold_offset = 0;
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

/* From here on, the code is that of an inlined call, and each variable is 1. */
static void describe_variables(void)
{
    jitsym_types *types = jitsym_types_create();
    jitsym_type *word = jitsym_signed_type(types, "word", 8);
    jitsym_scope call = jitsym_inlined_call(b, JITSYM_FUNCTION_SCOPE, "inlined", source, 2, 0);

    PUT(STORE(KEPT, SP, 0));
    jitsym_on_stack(b, at, jitsym_local(b, JITSYM_FUNCTION_SCOPE, "on_stack", word), -32);
    jitsym_in_memory(b, at, jitsym_local(b, JITSYM_FUNCTION_SCOPE, "off_sp", word), SP_NUMBER, 0);
    jitsym_enter_scope(b, at, call);
    jitsym_in_register(b, at, jitsym_parameter(b, call, "kept", word), KEPT_NUMBER);
#ifdef SAVE_FLOAT
    jitsym_in_register(b, at, jitsym_local(b, call, "real", jitsym_float_type(types, "f64", 8)),
                       KEPT_FLOAT_NUMBER);
#endif
    jitsym_types_release(types);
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
    if (variant == WITH_VARIABLES)
        describe_variables();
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

/* The frame is made in one piece, and used and left in the other. Each counts down from the second
 * argument, on a line of its own. */
static void call_from_cold_piece(void)
{
    enter();
    PUT(STORE(KEPT, SP, 16));
    jitsym_saved(b, at, KEPT_NUMBER, -16);
    PUT(CLOBBER(KEPT));
    set_line(INNER_LINE + 1);
    PUT(COUNT_DOWN);
    PUT(JUMP_OVER_GAP);
    cold_offset = at;
    set_line(INNER_LINE + 2);
    PUT(COUNT_DOWN);
    PUT(CALL_FIRST_ARGUMENT);
    PUT(LOAD(KEPT, SP, 16));
    jitsym_restored(b, at, KEPT_NUMBER);
    leave(b);
}

static void sign_return_address(void)
{
    PUT(SIGN_LINK);
    enter();
    PUT(CALL_FIRST_ARGUMENT);
    PUT(RELOAD_LINK);
    PUT(SHRINK);
    jitsym_as_at_entry(b, at);
    PUT(AUTHENTICATE_LINK);
    PUT(RETURN);
}

/* The library has to be preloaded. */
static void infer_rules(const char *name)
{
    void (*infer)(jitsym_builder *, const void *, size_t) =
        dlsym(RTLD_DEFAULT, "jitsym_infer_unwind");

    require(infer, "libjitsym-infer is loaded");
    jitsym_discard(b);
    b = jitsym_begin(name);
    infer(b, start, at);
}

static void commit(void)
{
    uint8_t *gap = start + cold_offset;
    jitsym_piece pieces[] = {{start, cold_offset}, {gap + PIECE_GAP, at - cold_offset}};

    __builtin___clear_cache((char *)start, (char *)start + JIT_PAGE);
    if (cold_offset) {
        require_ok(jitsym_add("between", gap, PIECE_GAP));
        require_ok(jitsym_commit_pieces(b, pieces, 2));
    } else {
        require_ok(jitsym_commit(b, start, at));
    }
}

void load_subject(struct subject *result, const char *path)
{
    jitsym_status (*add)(const void *, size_t, const jitsym_object_options *, jitsym_group_id *) =
        dlsym(RTLD_DEFAULT, "jitsym_add_object_with");
    static struct loaded object;
    uint8_t *code = new_arena();
    size_t size = 0;

    require(add, "libjitsym-object is loaded");
    load(&object, path, code);
    __builtin___clear_cache((char *)code, (char *)code + JIT_PAGE);
    require_ok(add(object.image, object.size, &object.options, NULL));
    for (size_t i = 0; i < object.options.section_count; i++)
        size += object.addresses[i] ? object.sections[i].sh_size : 0;
    *result = (struct subject){.call = (subject_function *)code};
    for (size_t i = 0; i < size; i += INSTRUCTION_SIZE(code + i, size))
        result->instructions[result->instruction_count++] = code + i;
}

void generate_subject(struct subject *result, const char *name, enum variant wanted)
{
    const struct {
        const char *name;
        void (*generate)(void);
        void *argument;
    } kinds[] = {
        {"saved", save_and_call, NULL},
        {"as_at_entry", return_to_entry_state, NULL},
        {"standard", use_standard_frame, (void *)1},
        {"early_return", use_standard_frame, NULL},
        {"held", hold_in_registers, NULL},
        {"switched", switch_stacks, other_stack()},
        {"fiber", start_fiber, other_stack()},
        {"final_call", end_with_call, NULL},
        {"pieces", call_from_cold_piece, (void *)1},
        {"signed", sign_return_address, NULL},
    };
    size_t kind = 0;

    while (strcmp(kinds[kind].name, name) != 0)
        require(++kind < sizeof kinds / sizeof *kinds, "a subject of that name");
    variant = wanted;
    made = result;
    made->instruction_count = 0;
    begin(name);
    kinds[kind].generate();
    if (variant == WITH_INFERRED_RULES)
        infer_rules(name);
    commit();
    made->call = (subject_function *)start;
    made->argument = kinds[kind].argument;
}
