/* The code and the description of restless.c's functions. */
#include "testsuite/jitsym.random/restless.h"

#include <jitsym/variables.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

static jitsym_type *int64, *pair_type, *count_type;

void create_types(void)
{
    jitsym_types *types = jitsym_types_create();
    /* At each change of symbols GDB parses this name again for `watch -location`, as C. */
    int64 = jitsym_signed_type(types, "long", 8);
    pair_type = jitsym_struct_type(types, "Pair", 16);
    jitsym_add_member(pair_type, "total", int64, 0);
    jitsym_add_member(pair_type, "n", int64, 8);
    count_type = jitsym_enum_type(types, "Count", int64);
    jitsym_add_enumerator(count_type, "ZERO", 0);
    jitsym_add_enumerator(count_type, "ONE", 1);
    jitsym_add_enumerator(count_type, "TWO", 2);
    jitsym_add_enumerator(count_type, "THREE", 3);
}

struct emitter {
    jitsym_builder *b;
    uint8_t *code;
    uint32_t size, frame;
    unsigned index;
};

/* Appends an opcode, which has no zero byte, and an operand of `width` bytes. */
static void emit(struct emitter *e, const char *opcode, uint64_t operand, size_t width)
{
    for (; *opcode; opcode++)
        e->code[e->size++] = (uint8_t)*opcode;
    memcpy(e->code + e->size, &operand, width);
    e->size += width;
}

static void emit_call(struct emitter *e, uintptr_t target)
{
    emit(e, "\x48\xb8", target, 8); /* mov rax, target */
    emit(e, "\xff\xd0", 0, 0);      /* call rax */
}

/* No two compilations have their instructions in the same places. */
static void emit_padding(struct emitter *e)
{
    for (unsigned i = below(3); i > 0; i--) {
        if (below(2))
            emit(e, "\x90", 0, 0); /* nop */
        else
            emit(e, "\xb9", below(2) ? 0xcccccccc : below(1000), 4); /* mov ecx, anything */
    }
}

static void emit_trace(struct emitter *e, unsigned statement)
{
    uintptr_t from_fs = (uintptr_t)&self - (uintptr_t)pthread_self();

    emit(e, "\x64\x48\x8b\x04\x25", from_fs, 4);                /* mov rax, self */
    emit(e, "\x8b\x08", 0, 0);                                  /* mov ecx, [rax] */
    emit(e, "\xc7\x44\xc8\x08", e->index | statement << 16, 4); /* mov [rax + 8 * rcx + 8], ... */
    emit(e, "\x89\x5c\xc8\x0c", 0, 0);                          /* mov [rax + 8 * rcx + 12], ebx */
    emit(e, "\xff", 0, 1);                                      /* inc dword [rax] */
}

static const struct {
    const char *push, *pop;
    unsigned number;
} saved[] = {{"\x53", "\x5b", JITSYM_X86_64_RBX},
             {"\x55", "\x5d", JITSYM_X86_64_RBP},
             {"\x41\x54", "\x41\x5c", JITSYM_X86_64_R12}};

/* The frame's size varies and rbp holds rubbish, so only this function's own rules unwind it. */
static void emit_prologue(struct emitter *e)
{
    jitsym_variable n = jitsym_parameter(e->b, JITSYM_FUNCTION_SCOPE, "n", int64);

    jitsym_in_register(e->b, 0, n, JITSYM_X86_64_RDI);
    for (int i = 0; i < 3; i++) {
        emit(e, saved[i].push, 0, 0);
        jitsym_cfa(e->b, e->size, JITSYM_X86_64_RSP, 16 + 8 * i);
        jitsym_saved(e->b, e->size, saved[i].number, -16 - 8 * i);
    }
    emit(e, "\x48\x83\xec", e->frame, 1); /* sub rsp, frame */
    jitsym_cfa(e->b, e->size, JITSYM_X86_64_RSP, 32 + (int32_t)e->frame);
    emit(e, "\x48\x89\xfb", 0, 0); /* mov rbx, rdi */
    jitsym_in_register(e->b, e->size, n, JITSYM_X86_64_RBX);
    emit(e, "\xbd", 0xbad, 4);             /* mov ebp, rubbish */
    emit(e, "\x48\x89\x1c\x24", 0, 0);     /* mov [rsp], rbx: total, which is also pair.total */
    emit(e, "\x48\x89\x5c\x24\x08", 0, 0); /* mov [rsp + 8], rbx: pair.n */
    int32_t place = -32 - (int32_t)e->frame;
    jitsym_on_stack(e->b, e->size, jitsym_local(e->b, 0, "total", int64), place);
    jitsym_on_stack(e->b, e->size, jitsym_local(e->b, 0, "pair", pair_type), place);
    jitsym_on_stack(e->b, e->size, jitsym_local(e->b, 0, "count", count_type), place + 8);
}

static void emit_epilogue(struct emitter *e)
{
    emit(e, "\x48\x8b\x04\x24", 0, 0);    /* mov rax, [rsp] */
    emit(e, "\x48\x83\xc4", e->frame, 1); /* add rsp, frame */
    jitsym_cfa(e->b, e->size, JITSYM_X86_64_RSP, 32);
    for (int i = 2; i >= 0; i--) {
        emit(e, saved[i].pop, 0, 0);
        jitsym_cfa(e->b, e->size, JITSYM_X86_64_RSP, 8 + 8 * i);
        jitsym_restored(e->b, e->size, saved[i].number);
    }
    emit(e, "\xc3", 0, 0); /* ret */
}

static void emit_work(struct emitter *e, const struct statement *s)
{
    if (s->kind == HOOK || s->kind == INLINED) {
        emit_call(e, (uintptr_t)hook);
    } else if (s->kind == PICK) {
        emit_call(e, (uintptr_t)pick);
        emit(e, "\x49\x89\xc4", 0, 0); /* mov r12, rax */
    } else if (s->kind == CALL) {
        emit(e, "\x89\xdf\x83\xf7\x03", 0, 0);     /* mov edi, ebx; xor edi, 3 */
        emit(e, "\x41\xff\xd4\x49\x89\xc4", 0, 0); /* call r12; mov r12, rax */
    } else if (s->kind == CHECK) {
        emit(e, "\x4c\x89\xe7\x89\xde\x83\xf6\x03", 0, 0); /* rdi = r12; esi = ebx ^ 3 */
        emit_call(e, (uintptr_t)check);
    }
    /* Last, so that `total` has one value throughout a statement. */
    emit(e, "\x48\x83\x04\x24", s->addend, 1); /* add qword [rsp], addend */
}

static void describe_inlined(struct emitter *e, const char *file, uint32_t first, uint32_t line)
{
    char name[32];

    snprintf(name, sizeof name, "inlined%u", e->index);
    jitsym_scope call = jitsym_inlined_call(e->b, JITSYM_FUNCTION_SCOPE, name, file, line, 0);
    jitsym_enter_scope(e->b, e->size, call);
    jitsym_line(e->b, e->size, file, first + INLINED_LINE, 0);
    jitsym_in_register(e->b, e->size, jitsym_parameter(e->b, call, "n", int64), JITSYM_X86_64_RBX);
}

jitsym_builder *generate(struct function *f, uint8_t *code)
{
    unsigned index = (unsigned)(f - world->function);
    uint32_t first = index / FILES * LINES_EACH + 1;
    char name[32], file[sizeof world->sources + 32];

    snprintf(name, sizeof name, "fn%u", index);
    snprintf(file, sizeof file, "%s/unit%u.js", world->sources, index % FILES);
    struct emitter e = {jitsym_begin(name), code, 0, 16 * (1 + below(7)), index};
    jitsym_declared_at(e.b, file, first);
    jitsym_returns(e.b, int64);
    for (uint32_t i = 0; i < f->count; i++) {
        struct statement *s = &f->statements[i];
        s->start = e.size;
        if (s->kind == INLINED)
            describe_inlined(&e, file, first, first + i);
        else
            jitsym_line(e.b, e.size, file, first + i, 0);
        if (s->kind == ENTER)
            emit_prologue(&e);
        emit_padding(&e);
        emit_trace(&e, i);
        s->traced = e.size;
        if (s->kind == RETURN)
            emit_epilogue(&e);
        else if (s->kind != ENTER)
            emit_work(&e, s);
        if (s->kind == INLINED)
            jitsym_enter_scope(e.b, e.size, JITSYM_FUNCTION_SCOPE);
    }

    f->size = e.size;
    return e.b;
}
