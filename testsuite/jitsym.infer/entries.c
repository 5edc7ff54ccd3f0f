/* entries [control]: a function that jumps to both entries of a trace, each time inside another
 * frame. The control infers the trace's rules as if it were called. */
#include "testsuite/lib/jit.h"

#include <jitsym/infer.h>
#include <jitsym/trace.h>
#include <string.h>

extern const uint8_t head[], resume[], trace[], side_entry[], trace_end[];
__asm__(".intel_syntax noprefix\n"
        "head: push rbx; mov ebx, 1; sub rsp, 16; jmp trace\n"
        "resume: push rbp; mov rbp, rsp; sub rsp, rdi; jmp side_entry\n"
        "trace: push r12; mov r12d, 2; pop r12; add rsp, 16; jmp resume\n"
        "side_entry: push rax; leave; pop rbx; ret\n"
        "trace_end: .att_syntax");

enum { SHORT_JUMP = 2 };

uint8_t *code_start, *code_end;

static void state_frames(jitsym_builder *b, const uint32_t *entries, const void *first_jump)
{
    jitsym_as_at(b, entries[0], first_jump);
    jitsym_cfa(b, entries[1], JITSYM_X86_64_RBP, 24);
    jitsym_saved(b, entries[1], JITSYM_X86_64_RBP, -24);
}

int main(int argc, char **argv)
{
    size_t head_size = (uintptr_t)trace - (uintptr_t)head;
    size_t size = (uintptr_t)trace_end - (uintptr_t)trace;
    uint32_t head_entries[] = {0, (uint32_t)((uintptr_t)resume - (uintptr_t)head)};
    uint32_t entries[] = {0, (uint32_t)((uintptr_t)side_entry - (uintptr_t)trace)};

    (void)argv;
    code_start = memcpy(jit_allocate(head_size + size), head, head_size + size);
    code_end = code_start + head_size + size;

    jitsym_builder *b = jitsym_begin("head");
    jitsym_cfa(b, head_entries[1], JITSYM_X86_64_RSP, 16);
    jitsym_saved(b, head_entries[1], JITSYM_X86_64_RBX, -16);
    jitsym_infer_unwind_from(b, code_start, head_size, head_entries, 2, NULL, NULL);
    require_ok(jitsym_commit(b, code_start, head_size));

    uint8_t *code = code_start + head_size;
    b = jitsym_begin("trace");
    if (argc > 1) {
        jitsym_infer_unwind(b, code, size);
    } else {
        state_frames(b, entries, code_start + head_entries[1] - SHORT_JUMP);
        jitsym_infer_unwind_from(b, code, size, entries, 2, NULL, NULL);
        require_ok(jitsym_check_unwind_from(b, code, size, entries, 2, NULL));
    }
    require_ok(jitsym_commit(b, code, size));
    checkpoint();
    ((jit_function *)code_start)(64);
    return 0;
}
