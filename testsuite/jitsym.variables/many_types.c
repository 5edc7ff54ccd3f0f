/* Functions whose parameter reaches many types. The last of each batch runs, and calls `leaf`.
 * Usage: many_types reuse | merge | arenas. The last two wait for a debugger in between. */
#include "testsuite/lib/early_merges.h"
#include "testsuite/lib/jit.h"

#include <jitsym/variables.h>
#include <stdio.h>
#include <string.h>

struct node {
    struct node *next;
    long value, extra;
};

struct chain {
    jitsym_types *types;
    jitsym_type *word, *first, *pointer;
};

static long leaf(long x)
{
    return x;
}

static struct chain make_chain(const char *prefix)
{
    struct chain chain = {.types = jitsym_types_create()};
    char name[32];

    chain.pointer = chain.word = jitsym_signed_type(chain.types, "word", 8);
    for (int i = 60; i--;) {
        snprintf(name, sizeof name, "%s_%d", prefix, i);
        chain.first = jitsym_struct_type(chain.types, name, sizeof(struct node));
        require_ok(jitsym_add_member(chain.first, "next", chain.pointer, 0));
        require_ok(jitsym_add_member(chain.first, "value", chain.word, 8));
        chain.pointer = jitsym_pointer_type(chain.types, chain.first);
    }
    return chain;
}

/* With no type, the function has no variable. */
static jit_function *compile(jitsym_type *type, const char *file, void *place)
{
    static int count;
    struct code code;
    char name[32];

    snprintf(name, sizeof name, "typed_%d", count++);
    code_begin(&code, name);
    code_line(&code, file, 1);
    if (type)
        jitsym_in_register(code.builder, 0,
                           jitsym_parameter(code.builder, JITSYM_FUNCTION_SCOPE, "object", type),
                           JITSYM_X86_64_RBX);
    code_prologue(&code, 1);
    EMIT(&code, "\x48\x89\xfb"); /* mov rbx, rdi */
    code_call(&code, leaf);
    code_epilogue(&code);
    return code_install(&code, place);
}

static void run(jit_function *function)
{
    static struct node second = {NULL, 2, 20}, first = {&second, 1, 10};
    function((long)&first);
}

/* Leaves symfiles to be used again, with the chain's types in them. */
static void compile_batch(const struct chain *chain)
{
    for (int i = 0; i < 70; i++)
        compile(chain->pointer, "a/longer/path/sample.src", NULL);
}

static void reuse(const struct chain *chain)
{
    struct chain other = make_chain("other");
    char long_path[300] = "";

    merge_early();
    compile_batch(chain);
    run(compile(chain->pointer, "b/c.src", NULL));
    compile_batch(chain);
    run(compile(chain->pointer, memset(long_path, '/', sizeof long_path - 2), NULL));
    compile_batch(chain);
    run(compile(other.pointer, "b/c.src", NULL));
    compile_batch(chain);
    run(compile(jitsym_named_type(chain->types, "handle", chain->pointer), "b/c.src", NULL));
    compile_batch(chain);
    require_ok(jitsym_add_member(chain->first, "extra", chain->word, 16));
    run(compile(chain->pointer, "b/c.src", NULL));
    compile_batch(chain);
    run(compile(NULL, "b/c.src", NULL));
}

int main(int argc, char **argv)
{
    enum { SLOT = 128, ARENAS = 100, ARENA_SLOTS = 200, MERGING = 16384 + 100 };
    struct chain chain = make_chain("node");

    require(argc == 2, "one argument");
    if (strcmp(argv[1], "reuse") == 0) {
        reuse(&chain);
        return 0;
    }
    bool has_arenas = strcmp(argv[1], "arenas") == 0;
    uint8_t *code = jit_map((size_t)SLOT * ARENAS * ARENA_SLOTS);
    jit_function *older = NULL;
    keep_waiting = true;
    for (size_t i = 0; i < MERGING + 20; i++) {
        size_t slot = has_arenas ? i % ARENAS * ARENA_SLOTS + i / ARENAS : i;
        jit_function *function = compile(chain.pointer, "b/c.src", code + SLOT * slot);
        older = i == 16000 ? function : older;
        if (i == MERGING)
            wait_for_debugger();
        if (i == MERGING || i == MERGING + 19)
            run(older);
    }
    return 0;
}
