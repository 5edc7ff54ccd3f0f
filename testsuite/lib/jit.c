#include "testsuite/lib/jit.h"

#include "testsuite/lib/early_merges.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { ARENA_SIZE = 32 * JIT_PAGE, FRAME_SIZE = 64 };

void require(bool condition, const char *what)
{
    if (condition)
        return;
    fprintf(stderr, "test program failed: %s\n", what);
    exit(EXIT_FAILURE);
}

void require_ok(jitsym_status status)
{
    require(status == JITSYM_OK, jitsym_strerror(status));
}

void checkpoint(void)
{
}

volatile bool keep_waiting;

void wait_for_debugger(void)
{
    if (keep_waiting) {
        prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
        puts("ready");
        fflush(stdout);
    }
    while (keep_waiting)
        usleep(1000);
}

uint8_t *jit_map(size_t size)
{
    int access = PROT_READ | PROT_WRITE | PROT_EXEC;
    void *memory = mmap(NULL, size, access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    require(memory != MAP_FAILED, "mmap");
    return memory;
}

uint8_t *jit_allocate(size_t size)
{
    static uint8_t *arena;
    static size_t used;

    if (!arena)
        arena = jit_map(ARENA_SIZE);
    require(size <= ARENA_SIZE - used, "room in the arena");
    used += size;
    return arena + used - size;
}

void code_begin(struct code *code, const char *name)
{
    *code = (struct code){.builder = jitsym_begin(name)};
}

void code_emit(struct code *code, const void *bytes, size_t size)
{
    require(size <= sizeof code->bytes - code->size, "room for an instruction");
    memcpy(code->bytes + code->size, bytes, size);
    code->size += (uint32_t)size;
}

void code_line(struct code *code, const char *file, uint32_t line)
{
    const char *folder = getenv("TEST_LIB_DIR");
    char path[PATH_MAX];

    if (!strchr(file, '/')) {
        snprintf(path, sizeof path, "%s/%s", folder ? folder : "testsuite/lib", file);
        file = path;
    }
    if (!code->size && line)
        jitsym_declared_at(code->builder, file, line);
    jitsym_line(code->builder, code->size, file, line, 0);
}

static const struct saved_register {
    unsigned number;
    int32_t from_cfa;
    const char *push, *pop, *load_immediate;
} saved_registers[] = {{JITSYM_X86_64_RBP, -16, "\x55", "\x5d", "\xbd"},
                       {JITSYM_X86_64_RBX, -24, "\x53", "\x5b", "\xbb"},
                       {JITSYM_X86_64_R12, -32, "\x41\x54", "\x41\x5c", "\x41\xbc"}};

enum { SAVED_COUNT = sizeof saved_registers / sizeof *saved_registers };

static void set_frame_size(struct code *code, int32_t size)
{
    jitsym_cfa(code->builder, code->size, JITSYM_X86_64_RSP, size);
}

void code_prologue(struct code *code, uint8_t junk)
{
    for (int i = 0; i < SAVED_COUNT; i++) {
        const struct saved_register *reg = &saved_registers[i];
        code_emit(code, reg->push, strlen(reg->push));
        set_frame_size(code, -reg->from_cfa);
        jitsym_saved(code->builder, code->size, reg->number, reg->from_cfa);
        code_emit(code, reg->load_immediate, strlen(reg->load_immediate));
        code_emit(code, &(uint32_t){junk}, sizeof(uint32_t));
    }
    EMIT(code, "\x48\x83\xec\x20"); /* sub rsp, 32 */
    set_frame_size(code, FRAME_SIZE);
}

void code_epilogue(struct code *code)
{
    EMIT(code, "\x48\x83\xc4\x20"); /* add rsp, 32 */
    for (int i = SAVED_COUNT; i--;) {
        const struct saved_register *reg = &saved_registers[i];
        set_frame_size(code, -reg->from_cfa);
        code_emit(code, reg->pop, strlen(reg->pop));
        jitsym_restored(code->builder, code->size, reg->number);
    }
    set_frame_size(code, 8);
    EMIT(code, "\xc3"); /* ret */

    set_frame_size(code, FRAME_SIZE);
    for (int i = 0; i < SAVED_COUNT; i++)
        jitsym_saved(code->builder, code->size, saved_registers[i].number,
                     saved_registers[i].from_cfa);
}

void code_call(struct code *code, jit_function *callee)
{
    EMIT(code, "\x48\xb8"); /* mov rax, callee */
    code_emit(code, &callee, sizeof callee);
    EMIT(code, "\xff\xd0"); /* call rax */
}

void code_sample(struct code *code, uint32_t line, jit_function *callee)
{
    code_line(code, "sample.src", line);
    code_prologue(code, (uint8_t)line);
    code_line(code, "sample.src", line + 1);
    EMIT(code, "\x48\x85\xff\x79\x00"); /* test rdi, rdi; jns over the early return */
    uint32_t after_jump = code->size;
    code_line(code, "sample.src", line + 2);
    EMIT(code, "\x31\xc0"); /* xor eax, eax */
    code_epilogue(code);
    code->bytes[after_jump - 1] = (uint8_t)(code->size - after_jump);
    code_line(code, "sample.src", line + 3);
    EMIT(code, "\x48\xff\xc7"); /* inc rdi */
    code_line(code, "sample.src", line + 4);
    code_call(code, callee);
    code_line(code, "sample.src", line + 5);
    EMIT(code, "\x48\x83\xc0\x64"); /* add rax, 100 */
    code_epilogue(code);
}

jit_function *code_install(struct code *code, void *place)
{
    if (!place)
        place = jit_allocate(code->size);
    memcpy(place, code->bytes, code->size);
    require_ok(jitsym_commit(code->builder, place, code->size));
    return (jit_function *)place;
}

jit_function *jit_sample(const char *name, uint32_t line, jit_function *callee, void *place)
{
    struct code code;

    code_begin(&code, name);
    code_sample(&code, line, callee);
    return code_install(&code, place);
}

jit_function *jit_filler(void *place)
{
    static int count;
    struct code code;
    char name[32];

    merge_early();
    snprintf(name, sizeof name, "filler_%d", count++);
    code_begin(&code, name);
    code_line(&code, "other.src", 2);
    EMIT(&code, "\x48\x89\xf8\xc3"); /* mov rax, rdi; ret */
    return code_install(&code, place);
}

void jit_fillers(int count)
{
    while (count--)
        jit_filler(NULL);
}
