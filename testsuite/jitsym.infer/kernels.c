/* kernels NAME: runs one of these functions with inferred rules. */
#include "testsuite/lib/jit.h"

#include <jitsym/infer.h>
#include <string.h>

extern const uint8_t nested[], escaping[], realigned[], scratch[], kernels_end[];
__asm__(".intel_syntax noprefix\n"
        "nested: push rbx; mov ebx, 1; sub rsp, 16; call 1f; add rsp, 16; pop rbx; ret\n"
        "1: pop qword ptr [rsp+8]; call 2f; push qword ptr [rsp+8]; ret\n"
        "2: pop r8; nop; push r8; ret\n"

        "escaping: push rbx; mov ebx, 1; sub rsp, 16; test edi, edi; jz 1f; call 2f\n"
        "1: add rsp, 16; pop rbx; ret\n"
        "2: pop qword ptr [rsp+8]; test edi, edi; jnz 1b; push qword ptr [rsp+8]; ret\n"

        "realigned: push rbx; mov ebx, 1; mov rax, rsp; sub rsp, rdi; and rsp, -64\n"
        "mov [rsp+8], rax; xor eax, eax; push rax; call 1f; pop rax; mov rsp, [rsp+8]\n"
        "pop rbx; ret\n"
        "1: ret\n"

        "scratch: mov r11, rsp; and rsp, -64; call 1f; nop; mov rsp, r11; ret\n"
        "1: ret\n"
        "kernels_end: .att_syntax");

uint8_t *code_start, *code_end;

int main(int argc, char **argv)
{
    static const char *const names[] = {"nested", "escaping", "realigned", "scratch"};
    const uint8_t *const starts[] = {nested, escaping, realigned, scratch, kernels_end};

    for (size_t i = 0; argc == 2 && i < sizeof names / sizeof *names; i++) {
        if (strcmp(argv[1], names[i]) != 0)
            continue;
        size_t size = (uintptr_t)starts[i + 1] - (uintptr_t)starts[i];
        code_start = memcpy(jit_allocate(size), starts[i], size);
        code_end = code_start + size;

        jitsym_builder *b = jitsym_begin(names[i]);
        jitsym_infer_unwind(b, code_start, size);
        require_ok(jitsym_commit(b, code_start, size));
        checkpoint();
        ((jit_function *)code_start)(100);
        return 0;
    }
    return 1;
}
