#include "bench/standard_function.h"

#include <jitsym/variables.h>
#include <stdio.h>
#include <string.h>

enum { PROLOGUE_BYTES = 6, TEST_BYTES = 5, EPILOGUE_BYTES = 7, CALL_BYTES = 2, NOP = 0x90 };
enum { RBX = JITSYM_X86_64_RBX, RBP = JITSYM_X86_64_RBP, RSP = JITSYM_X86_64_RSP };

struct layout {
    uint32_t first_epilogue;
    uint32_t call;
    uint32_t second_epilogue;
    uint32_t size;
};

static struct layout layout_of(uint32_t number)
{
    struct layout at = {.first_epilogue = PROLOGUE_BYTES + TEST_BYTES + 4 + number % 13};

    at.call = at.first_epilogue + EPILOGUE_BYTES;
    at.second_epilogue = at.call + CALL_BYTES + 4 + number % 17;
    at.size = at.second_epilogue + EPILOGUE_BYTES;
    return at;
}

void standard_emit(uint8_t *code, uint32_t number)
{
    /* push rbx; push rbp; sub rsp, 8; test rdi, rdi; jnz call */
    static const uint8_t start[] = {0x53, 0x55, 0x48, 0x83, 0xec, 8, 0x48, 0x85, 0xff, 0x75};
    /* add rsp, 8; pop rbp; pop rbx; ret */
    static const uint8_t epilogue[EPILOGUE_BYTES] = {0x48, 0x83, 0xc4, 8, 0x5d, 0x5b, 0xc3};
    static const uint8_t call_rdi[CALL_BYTES] = {0xff, 0xd7};
    struct layout at = layout_of(number);

    memset(code, NOP, STANDARD_SLOT_BYTES);
    memcpy(code, start, sizeof start);
    code[sizeof start] = (uint8_t)(at.call - PROLOGUE_BYTES - TEST_BYTES);
    memcpy(code + at.first_epilogue, epilogue, sizeof epilogue);
    memcpy(code + at.call, call_rdi, sizeof call_rdi);
    memcpy(code + at.second_epilogue, epilogue, sizeof epilogue);
}

static const char *name_of(uint32_t number)
{
    static _Thread_local char name[] = "function_0000000";

    for (char *digit = name + sizeof name - 2; *digit != '_'; digit--, number /= 10)
        *digit = (char)('0' + number % 10);
    return name;
}

void standard_name_only(uint32_t number)
{
    __asm__ volatile("" : : "r"(name_of(number)) : "memory");
}

static void describe_epilogue(jitsym_builder *b, uint32_t offset)
{
    jitsym_cfa(b, offset + 4, RSP, 24);
    jitsym_cfa(b, offset + 5, RSP, 16);
    jitsym_restored(b, offset + 5, RBP);
    jitsym_cfa(b, offset + 6, RSP, 8);
    jitsym_restored(b, offset + 6, RBX);
}

static jitsym_type *word_type, *object_type;
static uint32_t stack_variables;

void standard_use_variables(uint32_t struct_count, uint32_t variable_count)
{
    enum { MEMBERS = 8 };
    jitsym_types *types = jitsym_types_create();
    char name[32];

    stack_variables = variable_count - 2;
    object_type = word_type = jitsym_signed_type(types, "word", 8);
    for (uint32_t i = 0; i < struct_count; i++) {
        snprintf(name, sizeof name, "object_%u", i);
        jitsym_type *structure = jitsym_struct_type(types, name, 8 * MEMBERS);
        for (uint32_t member = 0; member < MEMBERS; member++) {
            snprintf(name, sizeof name, "member_%u", member);
            jitsym_add_member(structure, name, member ? word_type : object_type, 8 * member);
        }
        object_type = jitsym_pointer_type(types, structure);
    }
}

static void describe_variables(jitsym_builder *b, struct layout at)
{
    jitsym_variable object = jitsym_parameter(b, JITSYM_FUNCTION_SCOPE, "object", object_type);

    jitsym_in_register(b, 0, object, JITSYM_X86_64_RDI);
    jitsym_dead(b, at.call + CALL_BYTES, object);
    jitsym_in_register(b, 0, jitsym_local(b, JITSYM_FUNCTION_SCOPE, "index", word_type), RBX);
    for (uint32_t i = 0; i < stack_variables; i++) {
        const char name[] = {'s', 'l', 'o', 't', (char)('a' + i % 26), '\0'};
        jitsym_on_stack(b, 0, jitsym_local(b, JITSYM_FUNCTION_SCOPE, name, word_type), -32);
    }
}

jitsym_status standard_register(const void *code, uint32_t number, const char *file)
{
    struct layout at = layout_of(number);
    uint32_t line = number * STANDARD_LINES + 1;
    jitsym_builder *b = jitsym_begin(name_of(number));

    jitsym_declared_at(b, file, line);
    jitsym_line(b, 0, file, line, 0);
    jitsym_cfa(b, 1, RSP, 16);
    jitsym_saved(b, 1, RBX, -16);
    jitsym_cfa(b, 2, RSP, 24);
    jitsym_saved(b, 2, RBP, -24);
    jitsym_cfa(b, PROLOGUE_BYTES, RSP, 32);
    jitsym_line(b, PROLOGUE_BYTES, file, line + 1, 0);

    jitsym_line(b, at.first_epilogue, file, line + 2, 0);
    describe_epilogue(b, at.first_epilogue);

    jitsym_line(b, at.call, file, line + 3, 0);
    jitsym_cfa(b, at.call, RSP, 32);
    jitsym_saved(b, at.call, RBX, -16);
    jitsym_saved(b, at.call, RBP, -24);

    jitsym_line(b, at.second_epilogue, file, line + 4, 0);
    describe_epilogue(b, at.second_epilogue);
    if (word_type)
        describe_variables(b, at);
    return jitsym_commit(b, code, at.size);
}
