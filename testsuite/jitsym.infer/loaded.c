/* loaded FILE [TRACE JUMP ENTRY...]: infers rules for a file of machine code, and calls it. From
 * the offset TRACE on, it is a second function, and each ENTRY has the frame of the JUMP before it.
 */
#include "testsuite/lib/jit.h"

#include <jitsym/infer.h>
#include <jitsym/trace.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_ENTRIES = 4 };

uint8_t *code_start, *code_end;

static void commit_trace(uint8_t *trace, char **offsets, size_t count)
{
    jitsym_builder *b = jitsym_begin("trace");
    size_t size = (size_t)(code_end - trace);
    uint32_t entries[MAX_ENTRIES];

    require(count <= MAX_ENTRIES, "few entries");
    for (size_t i = 0; i < count; i++) {
        entries[i] = (uint32_t)(code_start + strtol(offsets[2 * i + 1], NULL, 0) - trace);
        jitsym_as_at(b, entries[i], code_start + strtol(offsets[2 * i], NULL, 0));
    }
    if (count) {
        jitsym_infer_unwind_from(b, trace, size, entries, count, NULL, NULL);
        require_ok(jitsym_check_unwind_from(b, trace, size, entries, count, NULL));
    } else {
        jitsym_infer_unwind(b, trace, size);
    }
    require_ok(jitsym_commit(b, trace, size));
}

int main(int argc, char **argv)
{
    FILE *file = argc > 1 ? fopen(argv[1], "rb") : NULL;

    require(file, "the file");
    code_start = jit_map(JIT_PAGE);
    code_end = code_start + fread(code_start, 1, JIT_PAGE, file);
    fclose(file);
    __builtin___clear_cache((char *)code_start, (char *)code_end);

    size_t size = argc > 2 ? strtoul(argv[2], NULL, 0) : (size_t)(code_end - code_start);
    jitsym_builder *b = jitsym_begin("function");
    jitsym_infer_unwind(b, code_start, size);
    require_ok(jitsym_commit(b, code_start, size));
    if (argc > 2)
        commit_trace(code_start + size, argv + 3, (size_t)(argc - 3) / 2);
    checkpoint();
    ((jit_function *)code_start)(64);
    return 0;
}
