#include "agents/jvmti/positions.h"

#include <jitsym/variables.h>
#include <jvmticmlr.h>
#include <stdlib.h>

/* An inlined call must have a position, even in a caller with no source, like a lambda's class. */
#define NO_SOURCE "<unknown>"

/* The compiled method, or a call that is inlined into it. */
struct call {
    const struct method *method;
    jint bytecode_index; /* in the caller */
    jitsym_scope scope;
    struct call *first_callee, *sibling;
};

static struct call *find_callee(jitsym_builder *b, struct methods *methods, struct call *caller,
                                jint bytecode_index, jmethodID id)
{
    struct call *call = caller->first_callee;

    while (call && (call->method->id != id || call->bytecode_index != bytecode_index))
        call = call->sibling;
    if (call)
        return call;

    const struct method *method = find_method(methods, id);
    if (!method || !(call = malloc(sizeof *call)))
        return NULL;
    uint32_t line = line_of(caller->method, bytecode_index);
    jitsym_scope scope =
        jitsym_inlined_call(b, caller->scope, method->name, line ? caller->method->file : NO_SOURCE,
                            line ? line : 1, 0);
    *call = (struct call){method, bytecode_index, scope, NULL, caller->first_callee};
    return caller->first_callee = call;
}

static void free_callees(struct call *caller)
{
    while (caller->first_callee) {
        struct call *call = caller->first_callee;
        caller->first_callee = call->sibling;
        free_callees(call);
        free(call);
    }
}

/* The stack has the innermost method first. */
static void describe_stack(jitsym_builder *b, struct methods *methods, struct call *call,
                           uint32_t offset, const PCStackInfo *stack)
{
    jint level = stack->numstackframes - 1;

    for (unsigned depth = 1; level > 0 && depth < JITSYM_MAX_NESTING; level--, depth++) {
        struct call *callee =
            find_callee(b, methods, call, stack->bcis[level], stack->methods[level - 1]);
        if (!callee)
            break;
        call = callee;
    }
    jitsym_enter_scope(b, offset, call->scope);
    jitsym_line(b, offset, call->method->file, line_of(call->method, stack->bcis[level]), 0);
}

static const jvmtiCompiledMethodLoadInlineRecord *
find_inline_record(const jvmtiCompiledMethodLoadRecordHeader *header)
{
    while (header && header->kind != JVMTI_CMLR_INLINE_INFO)
        header = header->next;
    return (const jvmtiCompiledMethodLoadInlineRecord *)header;
}

void describe_positions(jitsym_builder *b, struct methods *methods, const struct method *compiled,
                        const void *code, uint32_t size, const void *compile_info)
{
    const jvmtiCompiledMethodLoadInlineRecord *record = find_inline_record(compile_info);
    struct call root = {.method = compiled, .scope = JITSYM_FUNCTION_SCOPE};
    uint32_t first_line = line_of(compiled, 0), offset = 0;

    if (first_line)
        jitsym_declared_at(b, compiled->file, first_line);
    /* Each stack is that of the code that ends at its address, as a call does at its return. */
    for (jint i = 0; record && i < record->numpcs; i++) {
        const PCStackInfo *stack = &record->pcinfo[i];
        uintptr_t end = (uintptr_t)stack->pc - (uintptr_t)code;
        if (end <= offset || end > size || stack->numstackframes < 1)
            continue;
        describe_stack(b, methods, &root, offset, stack);
        offset = (uint32_t)end;
    }
    jitsym_enter_scope(b, offset, JITSYM_FUNCTION_SCOPE);
    jitsym_line(b, offset, NULL, 0, 0);
    free_callees(&root);
}
