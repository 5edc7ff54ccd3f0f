/* The functions of program.src, with a variable of each type and in each kind of place.
 *
 *     scopes          runs work(10), then work(20), and removes it
 *     scopes merge    the same, but each call of leaf registers enough to cause merges
 *     scopes thread   the same, from another thread
 *     scopes evict    work is merged first, and then each call of leaf removes a neighbour
 *     scopes append   work goes into a hole of a symfile that has some of its types already
 *     scopes bare     describes no scopes: the control
 */
#include "testsuite/lib/jit.h"
#include "testsuite/lib/jit_list.h"

#include <jitsym/variables.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct node {
    int32_t key;
    uint8_t color;
    bool is_leaf;
    double weight;
    uint16_t counts[3];
    uint64_t value;
    struct node *next;
    void *extra;
};

static struct {
    jitsym_types *set;
    jitsym_type *int64, *real, *node, *node_pointer, *value;
} types;

static char source[4096];
static const char *mode = "";
static jit_function *neighbours[2];
static struct node *latest; /* which each call of leaf changes */

static bool mode_is(const char *name)
{
    return strcmp(mode, name) == 0;
}

static void make_types(void)
{
    jitsym_types *set = types.set = jitsym_types_create();
    jitsym_type *color = jitsym_enum_type(set, "color", jitsym_unsigned_type(set, "uint8", 1));

    types.int64 = jitsym_signed_type(set, "int64", 8);
    types.real = jitsym_float_type(set, "real", 8);
    types.value = jitsym_named_type(set, "Tagged", jitsym_unsigned_type(set, "uint64", 8));
    types.node = jitsym_struct_type(set, "Node", sizeof(struct node));
    types.node_pointer = jitsym_pointer_type(set, types.node);
    require_ok(jitsym_add_enumerator(color, "RED", 1));
    require_ok(jitsym_add_enumerator(color, "BLACK", 200));
#define MEMBER(name, type) \
    require_ok(jitsym_add_member(types.node, #name, type, offsetof(struct node, name)))
    MEMBER(key, jitsym_signed_type(set, "int32", 4));
    MEMBER(color, color);
    MEMBER(is_leaf, jitsym_bool_type(set, "boolean", 1));
    MEMBER(weight, types.real);
    MEMBER(counts, jitsym_array_type(set, jitsym_unsigned_type(set, "uint16", 2), 3));
    MEMBER(value, types.value);
    MEMBER(next, types.node_pointer);
    MEMBER(extra, jitsym_pointer_type(set, NULL));
}

static long leaf(long x);

static jitsym_scope inline_call(jitsym_builder *b, jitsym_scope parent, const char *name,
                                uint32_t line, uint32_t declared_line)
{
    jitsym_scope call = jitsym_inlined_call(b, parent, name, source, line, 0);

    jitsym_inlined_declared_at(b, call, source, declared_line);
    return call;
}

/* Leaves twice `total` in rax. */
static void emit_twice(struct code *code, jitsym_builder *b)
{
    jitsym_scope twice = inline_call(b, JITSYM_FUNCTION_SCOPE, "twice", 6, 12);
    jitsym_scope add = inline_call(b, twice, "add", 14, 17);
    jitsym_variable w = jitsym_local(b, twice, "w", types.int64);

    jitsym_enter_scope(b, code->size, twice);
    jitsym_in_register(b, 0, jitsym_parameter(b, twice, "v", types.int64), JITSYM_X86_64_RCX);
    code_line(code, source, 13);
    EMIT(code, "\x48\x89\xc8"); /* mov rax, rcx */
    jitsym_in_register(b, code->size, w, JITSYM_X86_64_RAX);
    code_line(code, source, 14);
    EMIT(code, "\x48\x89\xca"); /* mov rdx, rcx */
    jitsym_enter_scope(b, code->size, add);
    jitsym_in_register(b, 0, jitsym_parameter(b, add, "a", types.int64), JITSYM_X86_64_RAX);
    jitsym_in_register(b, 0, jitsym_parameter(b, add, "b", types.int64), JITSYM_X86_64_RDX);
    code_line(code, source, 18);
    EMIT(code, "\x48\x01\xc2"); /* add rdx, rax */
    jitsym_enter_scope(b, code->size, twice);
    code_line(code, source, 14);
    EMIT(code, "\x48\x89\xd0"); /* mov rax, rdx */
    jitsym_enter_scope(b, code->size, JITSYM_FUNCTION_SCOPE);
}

static jit_function *jit_work(void *place)
{
    const jitsym_scope top = JITSYM_FUNCTION_SCOPE;
    struct code body, *code = &body;
    uint64_t half;

    code_begin(code, "work");
    jitsym_builder *b = mode_is("bare") ? NULL : code->builder;
    jitsym_variable n = jitsym_parameter(b, top, "n", types.int64);
    jitsym_variable object = jitsym_parameter(b, top, "object", types.node_pointer);
    jitsym_variable total = jitsym_local(b, top, "total", types.int64);
    jitsym_variable tagged = jitsym_local(b, top, "tagged", types.value);
    jitsym_variable real = jitsym_local(b, top, "ratio", types.real);
    jitsym_local(b, top, "unused", types.int64);
    if (mode_is("evict") || mode_is("merge"))
        jitsym_constant(b, 0, jitsym_local(b, top, "known", types.node_pointer), (uintptr_t)latest);
    jitsym_returns(b, types.int64);

    code_line(code, source, 1);
    code_prologue(code, 0);
    EMIT(code, "\x48\x89\xfb\x49\x89\xf4"); /* mov rbx, rdi; mov r12, rsi */
    jitsym_in_register(b, code->size, n, JITSYM_X86_64_RBX);
    jitsym_in_register(b, code->size, object, JITSYM_X86_64_R12);
    jitsym_in_memory(b, code->size, tagged, JITSYM_X86_64_R12, offsetof(struct node, value));
    memcpy(&half, &(double){0.5}, sizeof half);
    jitsym_constant(b, code->size, real, half);

    code_line(code, source, 2);
    EMIT(code, "\x48\x8d\x43\x01"); /* lea rax, [rbx + 1] */
    jitsym_in_register(b, code->size, total, JITSYM_X86_64_RAX);

    jitsym_scope block = jitsym_block(b, top);
    jitsym_enter_scope(b, code->size, block);
    jitsym_constant(b, 0, jitsym_local(b, block, "total", types.int64), 7);
    code_line(code, source, 4);
    EMIT(code, "\x48\x89\x04\x24"); /* mov [rsp], rax */
    jitsym_on_stack(b, code->size, total, -64);
    jitsym_enter_scope(b, code->size, top);

    code_line(code, source, 6);
    EMIT(code, "\x48\x8b\x0c\x24"); /* mov rcx, [rsp] */
    emit_twice(code, b);
    code_line(code, source, 6);
    EMIT(code, "\x48\x01\x04\x24\xf2\x48\x0f\x2a\xcb"); /* add [rsp], rax; cvtsi2sd xmm1, rbx */
    jitsym_in_register(b, code->size, real, JITSYM_X86_64_XMM0 + 1);

    code_line(code, source, 7);
    EMIT(code, "\x48\x8b\x3c\x24"); /* mov rdi, [rsp] */
    jitsym_dead(b, code->size, real);
    code_call(code, leaf);
    code_line(code, source, 8);
    EMIT(code, "\x48\xff\x04\x24"); /* inc qword [rsp] */
    code_line(code, source, 9);
    EMIT(code, "\x48\x8b\x04\x24"); /* mov rax, [rsp] */
    code_epilogue(code);
    return code_install(code, place);
}

/* No code of its own matters: it has scopes that are empty, or in two stretches. */
static jit_function *jit_other(int number)
{
    struct code code;
    char name[32];

    snprintf(name, sizeof name, "other_%d", number);
    code_begin(&code, name);
    code_line(&code, "other.src", 2);
    jitsym_builder *b = code.builder;
    jitsym_scope call = jitsym_inlined_call(b, 0, number ? "helper" : "doomed", "other.src", 3, 0);
    jitsym_scope block = jitsym_block(b, call);
    jitsym_local(b, jitsym_block(b, 0), "codeless", types.int64);
    jitsym_enter_scope(b, 3, block);
    jitsym_enter_scope(b, 2, 0);
    jitsym_enter_scope(b, 1, call);
    for (int i = 0; i < 2 - number % 3; i++)
        jitsym_on_stack(b, 2, jitsym_local(b, 0, i ? "p" : "q", types.node), -64);
    EMIT(&code, "\x90\x90\x90\xc3");
    return code_install(&code, NULL);
}

static void jit_others(int count)
{
    enum { LIFETIME = 24 }; /* long enough to be merged, and so erased in place */
    static jit_function *doomed;
    static int number;

    for (; count--; number++) {
        jit_function *other = jit_other(number);
        jit_filler(NULL);
        if (number % LIFETIME)
            continue;
        if (doomed)
            require_ok(jitsym_remove((void *)doomed));
        doomed = other;
    }
}

static void *cause_merges(void *unused)
{
    jit_others(WARM_UP_FILLERS);
    return unused;
}

static long leaf(long x)
{
    static int calls;
    pthread_t thread;

    if (mode_is("merge"))
        cause_merges(NULL);
    if (mode_is("thread"))
        require(!pthread_create(&thread, NULL, cause_merges, NULL) && !pthread_join(thread, NULL),
                "a thread");
    if (mode_is("evict"))
        require_ok(jitsym_remove((void *)neighbours[calls++]));
    wait_for_debugger();
    latest->key--;
    return x;
}

/* Filling part of it makes the library write that symfile again, with room to append. */
static void *hole_among_others(void)
{
    jit_others(1);
    uint8_t *hole = jit_allocate(FILLER_SIZE + JIT_MAX_CODE);
    jit_others(WARM_UP_FILLERS);
    jit_filler(hole);
    return hole + FILLER_SIZE;
}

/* Both go into the symfile of the function before them. */
static void add_neighbours(const void *function)
{
    neighbours[0] = jit_filler(NULL);
    neighbours[1] = jit_filler(NULL);
    jit_fillers(WARM_UP_FILLERS);
    require(list_group_size(function) == list_group_size((void *)neighbours[1]) &&
                list_group_size(function) > 2,
            "neighbours");
}

/* A breakpoint that is set from here on does not keep `work` from merging. */
static void compiled(void)
{
}

int main(int argc, char **argv)
{
    typedef long work_function(long, struct node *);
    struct node last = {.key = -2, .color = 200};
    struct node first = {1, 1, true, 2.5, {4, 5, 6}, 42 << 1 | 1, &last, NULL};

    mode = argc > 1 ? argv[1] : "";
    keep_waiting = argc > 2;
    snprintf(source, sizeof source, "%s/../jitsym.variables/program.src", getenv("TEST_LIB_DIR"));
    latest = &last;
    make_types();
    jit_others(WARM_UP_FILLERS);
    void *work = (void *)jit_work(mode_is("append") ? hole_among_others() : NULL);
    if (mode_is("evict"))
        add_neighbours(work);
    compiled();
    long one = ((work_function *)work)(10, &first);
    long two = ((work_function *)work)(20, &first);
    checkpoint();
    require_ok(jitsym_remove(work));
    jitsym_types_release(types.set);
    jit_fillers(WARM_UP_FILLERS); /* merges, after the set has been released */
    checkpoint();
    printf("%ld %ld\n", one, two);
    return 0;
}
