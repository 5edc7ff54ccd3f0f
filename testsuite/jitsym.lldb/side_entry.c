/* Code that starts inside a standard frame: the cold piece of `framed`, or with "stub", a function
 * of its own that `framed` jumps to. */
#include "testsuite/lib/jit.h"

#include <jitsym/pieces.h>
#include <jitsym/variables.h>
#include <string.h>

static void describe_slot(jitsym_builder *b)
{
    jitsym_types *types = jitsym_types_create();
    jitsym_type *word = jitsym_signed_type(types, "word", 8);

    jitsym_on_stack(b, 0, jitsym_local(b, JITSYM_FUNCTION_SCOPE, "slot", word), -24);
    jitsym_types_release(types);
}

int main(int argc, char **argv)
{
    /* push rbp; mov rbp, rsp; push rdi; jmp over the padding */
    static const uint8_t hot[] = {0x55, 0x48, 0x89, 0xe5, 0x57, 0xeb, 9};
    /* nop; xor eax, eax; leave; ret */
    static const uint8_t cold[] = {0x90, 0x31, 0xc0, 0xc9, 0xc3};
    uint8_t *place = jit_allocate(JIT_MAX_CODE);
    jitsym_piece pieces[] = {{memcpy(place, hot, sizeof hot), sizeof hot},
                             {memcpy(place + 16, cold, sizeof cold), sizeof cold}};
    bool is_stub = argc > 1 && strcmp(argv[1], "stub") == 0;
    uint32_t start = is_stub ? 0 : sizeof hot;
    jitsym_builder *b = jitsym_begin("framed");

    if (is_stub) {
        jitsym_saved(b, 0, JITSYM_X86_64_RBP, -16);
        jitsym_cfa(b, 0, JITSYM_X86_64_RBP, 16);
    } else {
        jitsym_frame_prologue(b, 0);
    }
    jitsym_declared_at(b, "framed.src", 1);
    jitsym_line(b, start + 1, "framed.src", 2, 0);
    jitsym_frame_epilogue(b, start + 3, start + sizeof cold);
    describe_slot(b);
    require_ok(jitsym_commit_pieces(b, pieces + is_stub, 2 - is_stub));
    return (int)((jit_function *)place)(77);
}
