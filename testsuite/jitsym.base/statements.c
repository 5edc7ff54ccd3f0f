/* The functions of statements.src: code with no source, lines that begin with an inlined call, and
 * lines that mix. Each counts its progress in rdi. They run twice, the second time from a merged
 * symfile. */
#include "testsuite/lib/jit.h"

#include <jitsym/pieces.h>
#include <jitsym/variables.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define INCREMENT "\x48\xff\xc7" /* inc rdi */
#define RESULT "\x48\x89\xf8"    /* mov rax, rdi */

enum { GAPS = 1, LATE = 8, CALLS = 13, NEAR_BODY = 24, DEEP_BODY = 28, SPLIT = 31 };
enum { SCHEDULED = 36, FAR_BODY = 2, NESTED_CALL = 6 };

static char home[4096], far[4096];

static long leaf(long x)
{
    return x;
}

static void emit_line(struct code *code, const char *file, uint32_t line)
{
    code_line(code, file, line);
    EMIT(code, INCREMENT);
}

static jit_function *jit_gaps(void)
{
    struct code body, *code = &body;

    code_begin(code, "gaps");
    code_line(code, home, GAPS);
    code_prologue(code, 0x11);
    emit_line(code, home, GAPS + 1);
    emit_line(code, home, 0);
    code_call(code, leaf);
    EMIT(code, "\x48\x89\xc7"); /* mov rdi, rax */
    emit_line(code, home, GAPS + 2);
    emit_line(code, home, 0);
    emit_line(code, home, GAPS + 2);
    code_line(code, home, GAPS + 3);
    EMIT(code, "\xeb\x00"); /* jmp to the slow path */
    uint32_t back = code->size;
    emit_line(code, home, GAPS + 4);
    code_line(code, home, 0);
    EMIT(code, RESULT);
    code_epilogue(code);
    code->bytes[back - 1] = (uint8_t)(code->size - back);
    emit_line(code, home, 0);
    code_emit(code, (uint8_t[]){0xeb, (uint8_t)(back - code->size - 2)}, 2);
    return code_install(code, NULL);
}

static jit_function *jit_late(const char *name, bool says_line_zero)
{
    struct code body, *code = &body;

    code_begin(code, name);
    if (says_line_zero)
        code_line(code, home, 0);
    code_prologue(code, 0x22);
    emit_line(code, home, LATE + 1);
    emit_line(code, home, LATE + 2);
    EMIT(code, RESULT);
    code_epilogue(code);
    return code_install(code, NULL);
}

static jit_function *install_in_two(struct code *code, uint32_t hot_size)
{
    uint8_t *place = memcpy(jit_allocate(code->size), code->bytes, code->size);
    jitsym_piece pieces[] = {{place, hot_size}, {place + hot_size, code->size - hot_size}};

    require_ok(jitsym_commit_pieces(code->builder, pieces, 2));
    return (jit_function *)(uintptr_t)place;
}

static jit_function *jit_split(void)
{
    struct code body, *code = &body;

    code_begin(code, "split");
    jitsym_declared_at(code->builder, home, SPLIT);
    EMIT(code, RESULT);
    code_line(code, home, SPLIT + 1);
    EMIT(code, "\xeb\x01"); /* jmp to the second piece */
    code_line(code, home, SPLIT + 2);
    EMIT(code, "\xc3");
    uint32_t hot_size = code->size;
    code_line(code, home, 0);
    EMIT(code, "\x90\xeb\xfc"); /* nop; jmp back */
    return install_in_two(code, hot_size);
}

/* Part of the third line runs first. The statements come out of order. */
static jit_function *jit_scheduled(void)
{
    struct code body, *code = &body;

    code_begin(code, "scheduled");
    jitsym_builder *b = code->builder;
    emit_line(code, home, SCHEDULED + 3);
    uint32_t first = code->size;
    emit_line(code, home, SCHEDULED + 1);
    jitsym_statement(b, code->size, home, SCHEDULED + 2, 0);
    jitsym_statement(b, code->size, home, SCHEDULED + 3, 0);
    emit_line(code, home, SCHEDULED + 3);
    emit_line(code, home, SCHEDULED + 1);
    uint32_t hot_size = code->size;
    emit_line(code, home, SCHEDULED + 5);
    jitsym_statement(b, code->size, home, SCHEDULED + 4, 0);
    emit_line(code, home, SCHEDULED + 4);
    jitsym_statement(b, code->size, home, SCHEDULED + 5, 0);
    code_line(code, home, SCHEDULED + 5);
    EMIT(code, RESULT "\xc3");
    jitsym_statement(b, first, home, SCHEDULED + 1, 0);
    jitsym_as_at_entry(b, 0);
    return install_in_two(code, hot_size);
}

static jitsym_scope enter_call(struct code *code, jitsym_scope parent, const char *name,
                               const char *file, uint32_t line)
{
    jitsym_scope call = jitsym_inlined_call(code->builder, parent, name, file, line, 0);

    jitsym_enter_scope(code->builder, code->size, call);
    return call;
}

static void emit_own_line(struct code *code, uint32_t line)
{
    jitsym_enter_scope(code->builder, code->size, JITSYM_FUNCTION_SCOPE);
    emit_line(code, home, line);
}

static jit_function *jit_calls(void)
{
    const jitsym_scope top = JITSYM_FUNCTION_SCOPE;
    struct code body, *code = &body;

    code_begin(code, "calls");
    code_line(code, home, CALLS);
    code_prologue(code, 0x33);
    emit_own_line(code, CALLS + 1);
    enter_call(code, top, "near", home, CALLS + 2);
    emit_line(code, home, NEAR_BODY);
    jitsym_scope far_call = enter_call(code, top, "far", home, CALLS + 3);
    emit_line(code, far, FAR_BODY);
    EMIT(code, "\xeb\x00"); /* jmp to the rest of that call */
    uint32_t back = code->size;
    enter_call(code, top, "near", home, CALLS + 4);
    emit_line(code, home, NEAR_BODY);
    emit_own_line(code, CALLS + 4);
    emit_own_line(code, CALLS + 5);
    enter_call(code, top, "near", home, CALLS + 5);
    emit_line(code, home, NEAR_BODY);
    jitsym_scope nested = enter_call(code, top, "nested", home, CALLS + 6);
    enter_call(code, nested, "deep", far, NESTED_CALL);
    emit_line(code, home, DEEP_BODY);
    jitsym_enter_scope(code->builder, code->size, nested);
    emit_line(code, far, NESTED_CALL + 1);
    emit_own_line(code, CALLS + 7);
    EMIT(code, RESULT);
    code_epilogue(code);

    code->bytes[back - 1] = (uint8_t)(code->size - back);
    jitsym_enter_scope(code->builder, code->size, jitsym_block(code->builder, far_call));
    code_line(code, far, FAR_BODY);
    code_emit(code, (uint8_t[]){0xeb, (uint8_t)(back - code->size - 2)}, 2);
    return code_install(code, NULL);
}

int main(void)
{
    snprintf(home, sizeof home, "%s/../jitsym.base/statements.src", getenv("TEST_LIB_DIR"));
    snprintf(far, sizeof far, "%s/../jitsym.base/statements-far.src", getenv("TEST_LIB_DIR"));
    jit_function *gaps = jit_gaps();
    jit_function *late = jit_late("late", true);
    jit_function *unstated = jit_late("unstated", false);
    jit_function *calls = jit_calls();
    jit_function *split = jit_split();
    jit_function *scheduled = jit_scheduled();
    long total = 0;

    for (int pass = 0; pass < 2; pass++) {
        total += gaps(0);     /* main: gaps */
        total += late(0);     /* main: late */
        total += unstated(0); /* main: unstated */
        total += calls(0);    /* main: calls */
        total += split(0);
        scheduled(0);
        jit_fillers(WARM_UP_FILLERS);
    }
    require_ok(jitsym_remove((void *)calls));
    checkpoint();
    printf("total %ld\n", total);
    return 0;
}
