/* Inference does most of the work. This file adds what the code does not show: where a method is
 * entered, and that all of it runs in one frame of a fixed size. */
#include "agents/jvmti/frames.h"

#include "agents/jvmti/interpreter.h"
#include "registrar/support/buffer.h"

#include <jitsym/infer.h>
#include <string.h>

#ifdef __x86_64__

enum {
    WORD = 8,
    JUMP = 0xe9,
    BANG_SIZE = 7,
    MAX_ENTRIES = 3 /* the first byte, the one past the receiver's check, and one for a hot loop */
};

struct frame {
    unsigned base;
    int32_t distance; /* from there to the CFA */
};

static const struct frame frame_pointer = {JITSYM_X86_64_RBP, 2 * WORD};

/* Java code keeps no register for its caller but rbp. The stub that calls it saves the others. */
static void state_call(jitsym_builder *b, uint32_t offset)
{
    jitsym_as_at_entry(b, offset);
    jitsym_undefined(b, offset, JITSYM_X86_64_RBX);
    for (unsigned reg = JITSYM_X86_64_R12; reg <= JITSYM_X86_64_R15; reg++)
        jitsym_undefined(b, offset, reg);
}

static void state_frame(jitsym_builder *b, uint32_t offset, struct frame frame)
{
    state_call(b, offset);
    jitsym_cfa(b, offset, frame.base, frame.distance);
    jitsym_saved(b, offset, JITSYM_X86_64_RBP, -2 * WORD);
}

/* Prologues ------------------------------------------------------------------------------------ */

struct cursor {
    const uint8_t *at, *end;
};

static bool take(struct cursor *c, void *into, size_t size)
{
    if ((size_t)(c->end - c->at) < size)
        return false;
    memcpy(into, c->at, size);
    c->at += size;
    return true;
}

static bool skip(struct cursor *c, const char *bytes)
{
    size_t size = strlen(bytes);

    if ((size_t)(c->end - c->at) < size || memcmp(c->at, bytes, size) != 0)
        return false;
    c->at += size;
    return true;
}

/* The operand of an instruction that has one form for a byte and another for four; else 0. */
static int32_t take_operand(struct cursor *c, const char *short_form, const char *long_form)
{
    uint8_t byte;
    int32_t word;

    if (skip(c, short_form))
        return take(c, &byte, sizeof byte) ? byte : 0;
    return skip(c, long_form) && take(c, &word, sizeof word) && word < INT32_MAX / 2 ? word : 0;
}

/* mov [rsp - distance], eax, which faults if the stack is nearly full. */
static bool skip_bang(struct cursor *c)
{
    return take_operand(c, "\x89\x44\x24", "\x89\x84\x24") < 0;
}

/* push rbp; [mov rbp, rsp;] [sub rsp, size] */
static bool read_push(struct cursor c, struct frame *frame)
{
    if (!skip(&c, "\x55"))
        return false;
    if (skip(&c, "\x48\x8b\xec") || skip(&c, "\x48\x89\xe5"))
        *frame = frame_pointer;
    else
        *frame = (struct frame){JITSYM_X86_64_RSP,
                                2 * WORD + take_operand(&c, "\x48\x83\xec", "\x48\x81\xec")};
    return true;
}

/* sub rsp, size; mov [rsp + size - 8], rbp, in a method that calls no other. */
static bool read_leaf(struct cursor c, struct frame *frame)
{
    int32_t size = take_operand(&c, "\x48\x83\xec", "\x48\x81\xec");

    if (size <= WORD || take_operand(&c, "\x48\x89\x6c\x24", "\x48\x89\xac\x24") != size - WORD)
        return false;
    *frame = (struct frame){JITSYM_X86_64_RSP, size + WORD};
    return true;
}

/* Finds the next prologue. Returns its start or NULL, and moves the cursor past its bangs. */
static const uint8_t *find_prologue(struct cursor *c, struct frame *frame)
{
    for (; c->at < c->end; c->at++) {
        struct cursor rest = *c;
        const uint8_t *start = c->at;
        /* Up to JDK 24, a jump overwrites the start of a method that is replaced. It may still be
         * running, and all that is left of the first bang is the top of its distance. */
        bool is_replaced = *start == JUMP && c->end - start > BANG_SIZE &&
                           start[BANG_SIZE - 2] >= 0xfc && start[BANG_SIZE - 1] == 0xff;

        if (*start != 0x89 && *start != 0x48 && !is_replaced)
            continue;
        if (is_replaced)
            start = rest.at += BANG_SIZE;
        for (struct cursor next = rest; skip_bang(&next);)
            rest = next;
        if (rest.at == c->at ? read_leaf(rest, frame) : read_push(rest, frame)) {
            c->at = rest.at + 1;
            return start;
        }
    }
    return NULL;
}

/* Methods -------------------------------------------------------------------------------------- */

static void note_gap(void *offsets, const jitsym_gap *gap)
{
    jsym_buffer_put(offsets, &gap->offset, sizeof gap->offset);
}

void describe_method_frame(jitsym_builder *b, const uint8_t *code, uint32_t size)
{
    struct cursor c = {code, code + size};
    struct jsym_buffer gaps = {0};
    struct frame body = {0};
    uint32_t entries[MAX_ENTRIES] = {0}, first_prologue = size;
    size_t count = 1;

    for (const uint8_t *start; count < MAX_ENTRIES && (start = find_prologue(&c, &body));) {
        uint32_t offset = (uint32_t)(start - code);
        if (offset < first_prologue)
            first_prologue = offset;
        if (offset)
            entries[count++] = offset;
    }
    for (size_t i = 0; i < count; i++)
        state_call(b, entries[i]);
    jitsym_infer_unwind_from(b, code, size, entries, count, note_gap, &gaps);
    /* No jump leads to exception handlers, or to where the JVM resumes after a null pointer. */
    for (size_t i = 0; i < JSYM_ITEM_COUNT(gaps, uint32_t); i++) {
        uint32_t offset = ((const uint32_t *)gaps.bytes)[i];
        if (offset > first_prologue)
            state_frame(b, offset, body);
    }
    jsym_buffer_free(&gaps);
}

/* Stubs ---------------------------------------------------------------------------------------- */

void describe_stub_frame(jitsym_builder *b, const char *name, const uint8_t *code, uint32_t size)
{
    /* These are not called. The interpreter jumps from bytecode to bytecode, and the other two make
     * up a return address. Their frames hold but for a few instructions at each end. */
    if (strcmp(name, INTERPRETER_NAME) == 0 || strcmp(name, "SafepointBlob") == 0)
        state_frame(b, 0, frame_pointer);
    else if (strcmp(name, "ExceptionBlob") == 0)
        state_frame(b, 0, (struct frame){JITSYM_X86_64_RSP, 2 * WORD});
    else
        jitsym_infer_unwind(b, code, size);
}

#else

void describe_method_frame(jitsym_builder *b, const uint8_t *code, uint32_t size)
{
    (void)b, (void)code, (void)size;
}

void describe_stub_frame(jitsym_builder *b, const char *name, const uint8_t *code, uint32_t size)
{
    (void)b, (void)name, (void)code, (void)size;
}

#endif
