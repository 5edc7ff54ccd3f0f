/* Runs hot_cold, whose cold piece lies "near" (above the hot one, and merged with it) or "far"
 * (below it, in another symfile, and with variables). With "apart", the pieces are registered as
 * two functions instead. */
#include "testsuite/lib/jit.h"

#include <jitsym/pieces.h>
#include <jitsym/variables.h>
#include <stdio.h>
#include <string.h>

enum { ENTRY = 1, TEST, COLD_FIRST, COLD_CALL, COLD_LAST, RETURN };

static uint8_t *hot;
static uint8_t *cold;

static long leaf(long x)
{
    return x * 2;
}

static void line(struct code *code, uint32_t number)
{
    code_line(code, "pieces.src", number);
}

/* Ends a jump of which the opcode has been emitted. */
static void emit_target(struct code *code, const uint8_t *code_start, const uint8_t *target)
{
    int32_t distance = (int32_t)(target - (code_start + code->size + sizeof distance));
    code_emit(code, &distance, sizeof distance);
}

/* `junk` lives throughout, and `rare` only in a block of the cold piece. */
static void describe_variables(jitsym_builder *b, uint32_t body, uint32_t cold_start)
{
    jitsym_types *types = jitsym_types_create();
    jitsym_type *word = jitsym_signed_type(types, "word", 8);
    jitsym_scope block = jitsym_block(b, JITSYM_FUNCTION_SCOPE);

    jitsym_returns(b, word);
    jitsym_in_register(b, body, jitsym_local(b, JITSYM_FUNCTION_SCOPE, "junk", word),
                       JITSYM_X86_64_RBX);
    jitsym_enter_scope(b, cold_start + 3, block);
    jitsym_constant(b, cold_start + 3, jitsym_local(b, block, "rare", word), 7);
    jitsym_types_release(types);
}

static void compile(bool apart, bool with_variables)
{
    struct code code;

    code_begin(&code, "hot_cold");
    line(&code, ENTRY);
    code_prologue(&code, 1);
    uint32_t body = code.size;
    line(&code, TEST);
    EMIT(&code, "\x48\x89\xf8\x48\x85\xff\x0f\x8f"); /* mov rax, rdi; test rdi, rdi; jg */
    emit_target(&code, hot, cold);
    const uint8_t *rejoin = hot + code.size;
    line(&code, RETURN);
    EMIT(&code, "\x48\x83\xc0\x64"); /* add rax, 100 */
    code_epilogue(&code);

    uint32_t hot_size = code.size;
    line(&code, COLD_FIRST);
    EMIT(&code, "\x48\xff\xc7"); /* inc rdi */
    line(&code, COLD_CALL);
    code_call(&code, leaf);
    line(&code, COLD_LAST);
    EMIT(&code, "\x48\x83\xf8\x0a\x0f\x8e"); /* cmp rax, 10; jle */
    emit_target(&code, cold - hot_size, rejoin);
    EMIT(&code, "\x31\xc0"); /* xor eax, eax */
    code_epilogue(&code);

    if (with_variables)
        describe_variables(code.builder, body, hot_size);
    jitsym_piece pieces[] = {{hot, hot_size}, {cold, code.size - hot_size}};
    memcpy(hot, code.bytes, pieces[0].size);
    memcpy(cold, code.bytes + hot_size, pieces[1].size);
    require_ok(jitsym_commit_pieces(code.builder, pieces, 2));
    for (int i = 0; apart && i < 2; i++)
        require_ok(jitsym_add("hot_cold", pieces[i].code, pieces[i].size));
}

int main(int argc, char **argv)
{
    require(argc == 2, "one argument");
    bool far = strcmp(argv[1], "far") == 0;
    uint8_t *lower = jit_allocate(JIT_MAX_CODE);
    jit_fillers(far ? 48 : 2);
    uint8_t *upper = jit_allocate(JIT_MAX_CODE);
    hot = far ? upper : lower;
    cold = far ? lower : upper;
    compile(strcmp(argv[1], "apart") == 0, far);
    jit_fillers(WARM_UP_FILLERS);

    long total = ((jit_function *)hot)(1);
    total += ((jit_function *)hot)(20);
    require_ok(jitsym_remove(hot));
    checkpoint();
    printf("total %ld\n", total);
    return 0;
}
