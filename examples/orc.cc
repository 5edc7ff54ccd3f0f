/* jitsym in a JIT built on LLVM: orc [--lines-only] FILE.ll
 *
 * Compiles the module and prints what its `int entry(void)` returns. */
#include "orc_jit.h"

#include <jitsym/llvm.h>
#include <jitsym/stats.h>

#include <cstring>

int main(int argc, char **argv)
{
    bool lines_only = argc == 3 && std::strcmp(argv[1], "--lines-only") == 0;
    LLVMMemoryBufferRef text;
    char *message;

    if (argc != 2 + lines_only)
        die("usage: orc [--lines-only] FILE.ll");
    if (LLVMCreateMemoryBufferWithContentsOfFile(argv[argc - 1], &text, &message))
        die(message);

    jitsym::LLVMListener listener(lines_only ? JITSYM_OBJECT_LINES_ONLY : 0);
    {
        OrcJit jit(listener);
        OrcJit::Function *entry = jit.compile(text, "entry");
        if (listener.status() != JITSYM_OK)
            die(jitsym_strerror(listener.status()));
        std::printf("entry returned %d\n", entry());
    }

    jitsym_stats stats = {};
    stats.struct_size = sizeof stats;
    jitsym_get_stats(&stats);
    std::printf("%llu functions were registered, and %llu are left\n",
                static_cast<unsigned long long>(stats.total_functions),
                static_cast<unsigned long long>(stats.live_functions));
}
