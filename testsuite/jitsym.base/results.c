/* Functions to call from a debugger, which say more or less about their results. */
#include "testsuite/lib/jit.h"

#include <jitsym/variables.h>

#define NEGATE "\x48\x89\xf8\x48\xf7\xd8\xc3" /* mov rax, rdi; neg rax; ret */
#define DOUBLE "\xf2\x0f\x58\xc0\xc3"         /* addsd xmm0, xmm0; ret */

static const char text[] = "text";

int main(void)
{
    jitsym_types *types = jitsym_types_create();
    struct code code;

    code_begin(&code, "answer");
    EMIT(&code, "\xb8\x2a\0\0\0\xc3"); /* mov eax, 42; ret */
    jit_function *answer = code_install(&code, NULL);

    code_begin(&code, "negate");
    code_line(&code, "sample.src", OUTER_LINE);
    EMIT(&code, NEGATE);
    code_install(&code, NULL);

    code_begin(&code, "with_variable");
    jitsym_variable x = jitsym_parameter(code.builder, JITSYM_FUNCTION_SCOPE, "x",
                                         jitsym_signed_type(types, "int64", 8));
    jitsym_in_register(code.builder, 0, x, JITSYM_X86_64_RDI);
    EMIT(&code, NEGATE);
    code_install(&code, NULL);

    code_begin(&code, "untyped_twice");
    EMIT(&code, DOUBLE);
    code_install(&code, NULL);

    code_begin(&code, "twice");
    jitsym_returns(code.builder, jitsym_float_type(types, "real", 8));
    EMIT(&code, DOUBLE);
    code_install(&code, NULL);

    code_begin(&code, "procedure");
    jitsym_returns(code.builder, NULL);
    EMIT(&code, NEGATE);
    jit_function *procedure = code_install(&code, NULL);

    jitsym_types_release(types);
    checkpoint();
    jit_fillers(WARM_UP_FILLERS);
    checkpoint();
    answer((long)text);
    procedure(0);
    return 0;
}
