/* Emits x86-64 code, and describes it to jitsym on the way.
 *
 * Every trace runs in the entry stub's frame, with the slots at rbx and the stub's epilogue at r12.
 * There is no frame pointer, so a debugger cannot guess that frame. */
#include "tracer.h"

#include <jitsym/trace.h>
#include <jitsym/variables.h>
#include <stdio.h>
#include <string.h>

struct compiler {
    jitsym_builder *b;
    uint8_t *code;
    uint32_t size;
    jitsym_type *integer;
};

#define EMIT(c, ...) emit(c, (const uint8_t[]){__VA_ARGS__}, sizeof(const uint8_t[]){__VA_ARGS__})

static void emit(struct compiler *c, const void *bytes, uint32_t size)
{
    memcpy(c->code + c->size, bytes, size);
    c->size += size;
}

/* The code runs just as well without its description. */
void warn_on_error(jitsym_status status)
{
    if (status != JITSYM_OK)
        fprintf(stderr, "tracer: jitsym: %s\n", jitsym_strerror(status));
}

const uint8_t *compile_stub(uint8_t *code)
{
    struct compiler *c = &(struct compiler){.b = jitsym_begin("enter_trace"), .code = code};

    EMIT(c, 0x53); /* push rbx */
    jitsym_cfa(c->b, c->size, JITSYM_X86_64_RSP, 16);
    jitsym_saved(c->b, c->size, JITSYM_X86_64_RBX, -16);
    EMIT(c, 0x41, 0x54); /* push r12 */
    jitsym_cfa(c->b, c->size, JITSYM_X86_64_RSP, 24);
    jitsym_saved(c->b, c->size, JITSYM_X86_64_R12, -24);
    EMIT(c, 0x6a, 0x00); /* push 0, to align the stack for calls */
    jitsym_cfa(c->b, c->size, JITSYM_X86_64_RSP, 32);
    EMIT(c, 0x48, 0x89, 0xfb);             /* mov rbx, rdi */
    EMIT(c, 0x4c, 0x8d, 0x25, 2, 0, 0, 0); /* lea r12, [the end of the jump] */
    const uint8_t *jump = code + c->size;
    EMIT(c, 0xff, 0xe6); /* jmp rsi */

    EMIT(c, 0x59); /* pop rcx */
    jitsym_cfa(c->b, c->size, JITSYM_X86_64_RSP, 24);
    EMIT(c, 0x41, 0x5c); /* pop r12 */
    jitsym_cfa(c->b, c->size, JITSYM_X86_64_RSP, 16);
    jitsym_restored(c->b, c->size, JITSYM_X86_64_R12);
    EMIT(c, 0x5b); /* pop rbx */
    jitsym_as_at_entry(c->b, c->size);
    EMIT(c, 0xc3); /* ret */
    warn_on_error(jitsym_commit(c->b, code, c->size));
    return jump;
}

_Static_assert(SLOT_COUNT * sizeof(tagged) <= 128, "a slot's displacement is one byte");

static uint8_t displacement(unsigned slot)
{
    return (uint8_t)(slot * sizeof(tagged));
}

/* The debugger untags the slot, and so shows the value that the program means. */
static void describe_slot(struct compiler *c, jitsym_variable variable, enum slot slot)
{
    const jitsym_operation untag[] = {
        {JITSYM_OP_REGISTER, JITSYM_X86_64_RBX},
        {JITSYM_OP_CONSTANT, displacement(slot)},
        {JITSYM_OP_ADD, 0},
        {JITSYM_OP_LOAD, sizeof(tagged)},
        {JITSYM_OP_CONSTANT, 1},
        {JITSYM_OP_SHIFT_RIGHT_SIGNED, 0},
    };

    jitsym_computed_value(c->b, c->size, variable, untag, sizeof untag / sizeof *untag);
}

static void enter_inlined_call(struct compiler *c, const struct function *callee, unsigned line)
{
    jitsym_scope call =
        jitsym_inlined_call(c->b, JITSYM_FUNCTION_SCOPE, callee->name, SOURCE_FILE, line, 0);

    jitsym_inlined_declared_at(c->b, call, SOURCE_FILE, callee->line);
    jitsym_enter_scope(c->b, c->size, call);
    describe_slot(c, jitsym_parameter(c->b, call, callee->parameter, c->integer), callee->slot);
}

/* Leaves the trace if the branch at `pc` does not go to `next`, as it did when it was recorded.
 * Until emit_exit, the exit's offset is the end of this jump. */
static void emit_guard(struct compiler *c, struct trace *trace, unsigned pc, unsigned next)
{
    enum { JZ = 0x84, JGE = 0x8d, OPPOSITE = 1, CMP = 0x3b, TEST = 0x85 };
    const struct instruction *branch = &program[pc];
    bool is_less = branch->op == OP_IF_LESS;
    bool was_taken = next != pc + 1;

    EMIT(c, 0x48, 0x8b, 0x43, displacement(branch->b));                 /* mov rax, b */
    EMIT(c, 0x48, is_less ? CMP : TEST, 0x43, displacement(branch->c)); /* cmp or test rax, c */
    EMIT(c, 0x0f, (is_less ? JGE : JZ) ^ (was_taken ? OPPOSITE : 0), 0, 0, 0, 0);
    trace->exits[trace->exit_count++] =
        (struct trace_exit){.offset = c->size, .pc = was_taken ? pc + 1 : branch->a};
}

/* Linking writes a jump over the mov, which has the same size. */
static void emit_exit(struct compiler *c, struct trace_exit *out)
{
    uint32_t pc = out->pc;

    out->offset = c->size;
    EMIT(c, 0xb8); /* mov eax, pc */
    emit(c, &pc, sizeof pc);
    EMIT(c, 0x41, 0xff, 0xe4); /* jmp r12 */
}

static void emit_instruction(struct compiler *c, const struct instruction *instruction,
                             print_function *print)
{
    uint8_t b = displacement(instruction->b);

    switch (instruction->op) {
    case OP_MOVE:
    case OP_ADD:
    case OP_MULTIPLY:
        EMIT(c, 0x48, 0x8b, 0x43, b); /* mov rax, b */
        if (instruction->op == OP_ADD) {
            EMIT(c, 0x48, 0x03, 0x43, displacement(instruction->c)); /* add rax, c */
        } else if (instruction->op == OP_MULTIPLY) {
            EMIT(c, 0x48, 0xd1, 0xf8);                                     /* sar rax, 1 */
            EMIT(c, 0x48, 0x0f, 0xaf, 0x43, displacement(instruction->c)); /* imul rax, c */
        }
        EMIT(c, 0x48, 0x89, 0x43, displacement(instruction->a)); /* mov a, rax */
        break;
    case OP_CALL:
        EMIT(c, 0x48, 0x8b, 0x43, b);                                            /* mov rax, b */
        EMIT(c, 0x48, 0x89, 0x43, displacement(functions[instruction->a].slot)); /* and store it */
        enter_inlined_call(c, &functions[instruction->a], instruction->line);
        break;
    case OP_RETURN:
        jitsym_enter_scope(c->b, c->size, JITSYM_FUNCTION_SCOPE);
        break;
    case OP_PRINT:
        EMIT(c, 0x48, 0x8b, 0x7b, b); /* mov rdi, b */
        EMIT(c, 0x48, 0xd1, 0xff);    /* sar rdi, 1 */
        EMIT(c, 0x48, 0xb8);          /* mov rax, print: absolute, since the trace may move */
        emit(c, &print, sizeof print);
        EMIT(c, 0xff, 0xd0); /* call rax */
        break;
    default:
        break;
    }
}

void compile_trace(struct trace *trace, const struct path *path, const uint8_t *entered_from,
                   print_function *print)
{
    static unsigned serial;
    static jitsym_type *integer;
    char name[32];

    if (!integer)
        integer = jitsym_signed_type(jitsym_types_create(), "integer", sizeof(int64_t));
    snprintf(name, sizeof name, "trace_%u", ++serial);
    struct compiler *c = &(struct compiler){jitsym_begin(name), trace->code, 0, integer};

    /* A trace has no prologue, and only the lines that its path ran through. */
    jitsym_as_at(c->b, 0, entered_from);
    jitsym_exact_lines(c->b);
    describe_slot(c, jitsym_local(c->b, JITSYM_FUNCTION_SCOPE, "total", integer), TOTAL);
    describe_slot(c, jitsym_local(c->b, JITSYM_FUNCTION_SCOPE, "i", integer), I);

    /* If an instruction needs no code, the next one's line replaces its own. */
    for (unsigned i = 0; i < path->length; i++) {
        const struct instruction *instruction = &program[path->pcs[i]];
        jitsym_line(c->b, c->size, SOURCE_FILE, instruction->line, 0);
        if (instruction->op == OP_IF_LESS || instruction->op == OP_IF_AND)
            emit_guard(c, trace, path->pcs[i], path->pcs[i + 1]);
        else
            emit_instruction(c, instruction, print);
    }

    /* The path's end is an exit too. Those of the guards follow, out of line. */
    struct trace_exit *last = &trace->exits[trace->exit_count++];
    last->pc = path->pcs[path->length];
    emit_exit(c, last);
    for (struct trace_exit *out = trace->exits; out < last; out++) {
        uint32_t distance = c->size - out->offset;
        memcpy(c->code + out->offset - sizeof distance, &distance, sizeof distance);
        jitsym_line(c->b, c->size, SOURCE_FILE, program[out->pc].line, 0);
        emit_exit(c, out);
    }
    trace->size = c->size;
    warn_on_error(jitsym_commit(c->b, trace->code, trace->size));
}
