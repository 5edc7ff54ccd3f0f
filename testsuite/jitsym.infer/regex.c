/* regex FILE: infers rules for the code that the system's PCRE2 generates, and matches. The file
 * has a line with the pattern and one with the subject. */
#include "testsuite/jitsym.infer/pcre2_code.h"
#include "testsuite/lib/jit.h"

#include <jitsym/infer.h>
#include <stdio.h>
#include <string.h>

uint8_t *code_start, *code_end;

static void print_gap(void *context, const jitsym_gap *gap)
{
    (void)context;
    printf("gap of %u bytes at %u: %s\n", gap->size, gap->offset, jitsym_gap_text(gap->reason));
}

int main(int argc, char **argv)
{
    int error;
    size_t offset, size;
    char text[256], subject[256];
    FILE *file = argc == 2 ? fopen(argv[1], "r") : NULL;

    require(file && fscanf(file, "%255[^\n] %255[^\n]", text, subject) == 2, "reading the input");
    fclose(file);
    pcre2_code *pattern =
        pcre2_compile((PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED, 0, &error, &offset, NULL);
    require(pattern && !pcre2_jit_compile(pattern, PCRE2_JIT_COMPLETE), "compiling the pattern");
    pcre2_pattern_info(pattern, PCRE2_INFO_JITSIZE, &size);
    code_start = code_of(pattern, 0);
    code_end = code_start + size;

    jitsym_builder *b = jitsym_begin("regex");
    jitsym_infer_unwind_with_gaps(b, code_start, size, print_gap, NULL);
    require_ok(jitsym_commit(b, code_start, size));
    checkpoint();
    pcre2_match_data *match = pcre2_match_data_create_from_pattern(pattern, NULL);
    pcre2_jit_match(pattern, (PCRE2_SPTR)subject, strlen(subject), 0, 0, match, NULL);
    pcre2_match_data_free(match);
    pcre2_code_free(pattern);
    return 0;
}
